"""`tracecli enroll`."""

import json
import shlex
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, LibraryOption, ModelOption, PrecisionOption
from trace_cli.cli.telling import clip_progress, conclude, counted, show
from trace_cli.errors import UsageError

if TYPE_CHECKING:
    from trace_cli.library.enrolment import Enrolment


def enroll(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="Clips of one source, or their folder or archive.")
    ],
    name: Annotated[str | None, typer.Option("--name", help="Default: the clips' folder.")] = None,
    architecture: Annotated[
        str | None, typer.Option("--architecture", help="Any label, new or known.")
    ] = None,
    dataset: Annotated[str | None, typer.Option("--dataset", help="What the system was trained on.")] = None,
    human: Annotated[bool, typer.Option("--human", help="The clips are of real people.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Add to a name even if the clips do not fit it.")
    ] = False,
    group: Annotated[
        int | None, typer.Option("--group", help="FILE is the output of `cluster --out`: enrol this group.")
    ] = None,
    model: ModelOption = "default",
    library: LibraryOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Teach later scans a source, from one clip up.

    Enrolling a name again adds clips to it. The library keeps about 16 s of each clip's speech.

    \b
    Examples:
      tracecli enroll new_tts/*.wav
      tracecli enroll samples --name acme-v2 --architecture vits
      tracecli enroll interviews --human
      tracecli enroll groups.jsonl --group 2 --name campaign-b
    """
    if group is not None:
        if name is None or len(files) > 1:
            raise UsageError("--group takes one file written by `tracecli cluster --out`, and a --name.")
        files = _members(files[0], group)

    from trace_cli.library import enrolment

    loaded = load_model(model, device, precision)
    with clip_progress() as progress:
        done = enrolment.enroll(
            files,
            name,
            architecture=architecture,
            dataset=dataset,
            human=human,
            force=force,
            model=loaded,
            library=library,
            progress=progress,
        )
    _show(done)
    conclude([*_outliers(done), *done.warnings], done.left_out)


def _members(groups: Path, number: int) -> list[Path]:
    try:
        with groups.open("rb") as file:
            members = [Path(row["path"]) for row in map(json.loads, file) if row["group"] == number]
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{groups} was not written by `tracecli cluster --out`.") from error
    if not members:
        raise UsageError(f"{groups} has no group {number}.")
    return members


def _show(done: Enrolment) -> None:
    what = f"{done.name} (human reference)" if done.human else done.name
    show(f"Enrolled {counted(len(done.added), 'new clip')} as {what}, which now has {done.clips:,}.")
    if done.repeated:
        show(f"{counted(len(done.repeated), 'file')} repeated a clip, and counted once.")
    if ranks := list(done.agreement.values()):
        show(
            f"Agreement: a typical clip fits the others better than {median(ranks):.0%} of other systems' "
            f"clips do, and the weakest better than {min(ranks):.0%}."
        )
    if done.expected_named is not None:
        show(
            f"Expect about {done.expected_named:.0%} of recordings like these to be named: that many of the "
            "new clips are, when each is left out in turn."
        )
    if done.clips < 5 and not done.human:
        show("Five or more clips, with different words and voices, are recognised more reliably.")
    elif done.expected_named is not None and done.expected_named < 0.8:
        show("More clips would help, above all longer ones in the voices and channels that you will scan.")
    show(f"Library: {done.library}")


def _outliers(done: Enrolment) -> list[str]:
    return [
        f"{path} does not fit the other clips. To take it out: "
        + shlex.join(["tracecli", "sources", "remove", done.name, "--clip", str(path)])
        for path in done.outliers
    ]
