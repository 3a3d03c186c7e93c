"""`tracecli sources`. Only `show` loads a model, and nothing here reads audio."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trace_cli.bundled import model_folder, model_sha256, replaced_models
from trace_cli.cli.options import LibraryOption, ModelOption
from trace_cli.cli.telling import JsonOption, counted, show, show_json, show_table, tell
from trace_cli.corpora.clip import FACTORS
from trace_cli.errors import UsageError
from trace_cli.library.contents import StoredClip
from trace_cli.library.store import Library

if TYPE_CHECKING:
    from trace_cli.reporting.measured import SourceRecord

sources = typer.Typer(rich_markup_mode=None)
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="As `tracecli sources` lists it.")]
_SHORTEST_HASH = 8


@sources.callback(invoke_without_command=True)
def _group(
    context: typer.Context,
    as_json: JsonOption = False,
    model: ModelOption = "default",
    library: LibraryOption = None,
) -> None:
    """List what can be named, and manage the enrolled library.

    \b
    Examples:
      tracecli sources
      tracecli sources show new_tts
      tracecli sources remove new_tts --clip new_tts/odd.wav
      tracecli sources export team.sqlite new_tts --with-audio
      tracecli sources import team.sqlite
    """
    context.obj = {"library": library, "model": model, "json": as_json}
    if context.invoked_subcommand is None:
        list_sources(context)


def _library(context: typer.Context, folder: Path | None) -> Library:
    """Options may come before the subcommand or after it."""
    return Library.at(folder or context.obj["library"])


# Without the variable, which would otherwise outrank a --library given before the subcommand.
Folder = Annotated[
    Path | None, typer.Option("--library", help="Default: $TRACECLI_LIBRARY, or your data folder.")
]
ModelName = Annotated[
    str | None, typer.Option("--model", help="A bundled model (default, lite) or a folder.")
]


@sources.command("list")
def list_sources(
    context: typer.Context, as_json: JsonOption = False, model: ModelName = None, library: Folder = None
) -> None:
    """The model's sources, the enrolled ones, and the model's calibrations."""
    from trace_cli.library.catalogue import catalogue

    store, folder = _library(context, library), model_folder(model or context.obj["model"])
    contents = store.contents()
    entries = catalogue(folder, contents)
    releases = [model_sha256(folder), *replaced_models(folder)] if contents.calibrations else []
    calibrations: list[dict[str, Any]] = [
        {"scorer": c.scorer, "targets": store.targets(c), "dev_sha256": c.dev_sha256}
        for c in contents.calibrations
        if c is contents.calibration(releases, c.scorer)
    ]
    if as_json or context.obj["json"]:
        place = {"library": store.file.parent, "library_sha256": contents.sha256}
        return show_json({**place, "sources": list(map(asdict, entries)), "calibrations": calibrations})
    rows = [
        [e.name, e.origin + " (human)" * e.human, e.clips, e.origins, *(getattr(e, name) for name in FACTORS)]
        for e in entries
    ]
    show_table(["source", "origin", "clips", "places", *FACTORS], rows)
    if scorers := [calibration["scorer"] for calibration in calibrations]:
        tell(f"Calibrated: {', '.join(scorers)}. Scans use {scorers[-1]}.")
    tell(f"Library: {store.file.parent} ({len(contents.sources):,} enrolled, digest {contents.sha256[:12]})")


@sources.command("show")
def show_source(
    context: typer.Context,
    name: NameArgument,
    as_json: JsonOption = False,
    model: ModelName = None,
    library: Folder = None,
) -> None:
    """One source: what defines it, how often it is named rightly and wrongly, and its enrolled clips."""
    from trace_cli.library.catalogue import catalogue

    store, folder = _library(context, library), model_folder(model or context.obj["model"])
    contents = store.contents()
    if not (entries := [entry for entry in catalogue(folder, contents) if entry.name == name]):
        raise UsageError(f"No source is called {name!r}. `tracecli sources` lists them.")
    clips = sorted(contents.clips_of.get(name, []), key=lambda clip: clip.file)
    record = None if all(entry.human for entry in entries) else _record(name, folder, store)
    if as_json or context.obj["json"]:
        listed = {"sources": list(map(asdict, entries)), "clips": list(map(asdict, clips))}
        rates = record and {
            key: asdict(getattr(record, key)) for key in ("named", "misnamed", "given_to_others")
        }
        return show_json({**listed, "rates": rates})
    for e in entries:
        labels = ", ".join(f"{factor} {getattr(e, factor) or 'not known'}" for factor in FACTORS)
        clips_from = counted(e.clips, "clip") + (f" from {counted(e.origins, 'place')}" if e.origins else "")
        show(f"{name}: {e.origin}, {clips_from}, {'human reference' if e.human else labels}")
    for fact in record.facts() if record else ():
        show(f"{fact.label}: {fact.text}")
    if clips:
        rows = [[c.file, f"{c.seconds:.1f} s", "kept" if c.has_audio else "absent", c.sha256] for c in clips]
        show_table(["file", "speech", "audio", "sha256"], rows)


def _record(name: str, folder: Path, library: Library) -> SourceRecord | None:
    """As a report of a scan with this model and library would give it."""
    from trace_cli.library.opening import open_tracing
    from trace_cli.model.folder import Model
    from trace_cli.reporting.rates import validation_of

    model = Model(folder, "cpu")
    with library.reading() as store:
        unmet = store.unprofiled(model.embedding_sha256)
    if unmet:  # embedding them may take minutes, and a download
        tell("No error rates yet: the enrolled clips are new to this model. Scan with it once.")
        return None
    tracing = open_tracing(model, library.file.parent)
    return validation_of(tracing.tracer, tracing.library_sha256).source(name)


@sources.command()
def remove(
    context: typer.Context,
    name: NameArgument,
    clips: Annotated[
        list[str] | None,
        typer.Option("--clip", help="Only this clip: a file, its name or its hash. Repeatable."),
    ] = None,
    library: Folder = None,
) -> None:
    """Erase an enrolled source, or some of its clips, from the library's file."""
    with _library(context, library).writing(create=False) as store:
        contents = store.contents()
        held = contents.clips_of[contents.reference(name).name]
        chosen = {_chosen(held, clip) for clip in clips} if clips else {clip.sha256 for clip in held}
        store.remove_clips(name, chosen)
    rest = f"{len(held) - len(chosen):,} left" if len(chosen) < len(held) else "and the source with them"
    show(f"Erased {counted(len(chosen), 'clip')} of {name}, {rest}.")


def _chosen(held: list[StoredClip], given: str) -> str:
    from trace_cli.audio.hashing import file_sha256
    from trace_cli.audio.members import holder
    from trace_cli.audio.recording import member_sha256

    path = Path(given)
    digest = file_sha256(path) if path.is_file() else member_sha256(path) if holder(path) != path else given
    found = [c.sha256 for c in held if len(digest) >= _SHORTEST_HASH and c.sha256.startswith(digest)]
    found = found or [clip.sha256 for clip in held if clip.file == given]
    if len(found) != 1:
        raise UsageError(
            f"{given} matches {len(found)} clips of that source. Give a hash from `tracecli sources show`."
        )
    return found[0]


@sources.command()
def export(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file to write.")],
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Default: all enrolled.")] = None,
    with_audio: Annotated[
        bool, typer.Option("--with-audio", help="Include the speech, so that any model can use the sources.")
    ] = False,
    library: Folder = None,
) -> None:
    """Write enrolled sources to a file that `import` reads."""
    from trace_cli.library.exchange import export_sources

    written = export_sources(_library(context, library), file, names or (), with_audio)
    audio = (
        "with their speech" if with_audio else "without audio: they serve only the models used on them so far"
    )
    show(f"Exported {counted(len(written.sources), 'source')} to {file}, {audio}.")


@sources.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Written by `tracecli sources export`.")],
    merge: Annotated[bool, typer.Option("--merge", help="Add clips to sources of the same name.")] = False,
    library: Folder = None,
) -> None:
    """Add the sources of an exported file to the library."""
    from trace_cli.library.exchange import import_sources

    contents, added = import_sources(_library(context, library), file, merge)
    show(f"Imported {counted(len(contents.sources), 'source')}, with {counted(added, 'new clip')}.")
    if people := [source.name for source in contents.sources.values() if source.human]:
        tell(f"Human references, which count towards clearing speech like theirs: {', '.join(people)}.")
