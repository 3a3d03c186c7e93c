"""`tracecli cluster`."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, LibraryOption, ModelOption, PrecisionOption
from trace_cli.cli.telling import clip_progress, conclude, counted, emit, show, tell
from trace_cli.errors import UsageError
from trace_cli.writing import write_file

if TYPE_CHECKING:
    from trace_cli.linking.clustering import Clustering, Group

_FILES_SHOWN = 10
_OPENING = b'{"schema": 1, "record": "member"'


def cluster(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files, folders or archives.")],
    out: Annotated[
        Path | None, typer.Option("--out", dir_okay=False, help="A JSONL file with each recording's group.")
    ] = None,
    model: ModelOption = "default",
    library: LibraryOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Group recordings by the system that made them, named or not.

    JSON lines go to --out, or else to standard output when that is piped. People are never grouped.

    \b
    Examples:
      tracecli cluster uploads --out groups.jsonl
      tracecli enroll groups.jsonl --group 2 --name campaign-b
    """
    from trace_cli.linking import clustering

    if out:
        _check_replaceable(out)
    loaded = load_model(model, device, precision)
    with clip_progress() as progress:
        done = clustering.cluster(paths, model=loaded, library=library, progress=progress)
    if out:
        write_file(out, _lines(done))
    if out or sys.stdout.isatty():
        _show(done)
    else:
        emit(_lines(done), end="")
    people = sum(member.verdict == "human" for member in done.members)
    alone = sum(member.group is None for member in done.members) - people
    groups = counted(len(done.groups), "group")
    tell(f"{counted(len(done.members), 'file')}: {groups}, {alone:,} alone, {people:,} human.")
    if done.groups:
        command = f"tracecli enroll {shlex.quote(str(out or 'FILE'))} --group N --name NAME"
        tell(f"To enrol a group: {command}" if out else f"To enrol a group, add --out FILE, then: {command}")
    conclude(done.warnings, done.left_out)


def _check_replaceable(out: Path) -> None:
    """Now, and not after hours of listening. Only an earlier clustering is ever overwritten."""
    if not out.parent.is_dir():
        raise UsageError(f"There is no folder {out.parent}. Create it first.")
    if out.is_file():
        with out.open("rb") as file:
            if file.read(len(_OPENING)) not in (b"", _OPENING):
                raise UsageError(f"{out} exists, and is not the output of `cluster`. Give another --out.")


def _lines(done: Clustering) -> str:
    about = {group.number: asdict(group) for group in done.groups}
    records = (
        {"schema": 1, "record": "member", **asdict(member), "about_group": about.get(member.group or 0)}
        for member in done.members
    )
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


def _show(done: Clustering) -> None:
    headings: dict[int | None, str] = {group.number: _heading(group) for group in done.groups}
    listed: dict[str, list[Path]] = {
        heading: [] for heading in (*headings.values(), "Alone", "Human, not grouped")
    }
    for member in done.members:
        rest = "Human, not grouped" if member.verdict == "human" else "Alone"
        listed[headings.get(member.group, rest)].append(member.path)
    for heading, paths in listed.items():
        if paths:
            show(heading)
            for path in paths[:_FILES_SHOWN]:
                show(f"  {path}")
            if paths[_FILES_SHOWN:]:
                show(f"  and {len(paths) - _FILES_SHOWN:,} more")


def _heading(group: Group) -> str:
    from trace_cli.model.settings import NONE_OF_THESE

    parts = [f"Group {group.number}: {counted(group.files, 'file')}, {group.synthetic:,} shown synthetic"]
    parts.append(f"source {group.source or 'not known'}")
    for name, likely in group.factors.items():
        if likely.sure:
            parts.append(f"{name} {likely.guess}")
        elif likely.guess != NONE_OF_THESE:
            parts.append(f"{name} perhaps {likely.guess} ({likely.share:.0%})")
    return "; ".join(parts)
