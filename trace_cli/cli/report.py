"""`tracecli report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trace_cli.cli.options import RootOption
from trace_cli.errors import UsageError
from trace_cli.reporting.text import printable


class Format(StrEnum):
    html = "html"
    csv = "csv"
    labels = "labels"


_FORMATS = {".html": Format.html, ".htm": Format.html, ".csv": Format.csv, ".txt": Format.labels}
_SUFFIXES = {Format.html: ".html", Format.csv: ".csv", Format.labels: ".labels"}


def report(
    verdicts: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A file written by `tracecli scan --out`.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", help="A .html, .csv or .txt file, or a folder for labels. Default: beside VERDICTS."
        ),
    ] = None,
    format: Annotated[
        Format | None, typer.Option("--format", help="Default: by the ending of --out, else html.")
    ] = None,
    no_audio: Annotated[bool, typer.Option("--no-audio", help="Leave out the playable excerpts.")] = False,
    root: RootOption = None,
    model: Annotated[
        str | None, typer.Option("--model", help="Where the scan's model is now, for its error rates.")
    ] = None,
    max_exhibits: Annotated[
        int,
        typer.Option("--max-exhibits", min=0, help="How many flagged files get a spectrogram and excerpts."),
    ] = 500,
) -> None:
    """Turn verdicts into a page to read and print, a spreadsheet, or Audacity labels.

    \b
    Examples:
      tracecli report verdicts.jsonl --out report.html
      tracecli report verdicts.jsonl --out verdicts.csv
      tracecli report verdicts.jsonl --format labels --out labels
    """
    from trace_cli.reporting.case import Case

    format = format or (_FORMATS.get(out.suffix.lower()) if out else Format.html)
    if format is None:
        raise UsageError(f"Cannot tell the format of {out}. End it in .html, .csv or .txt, or give --format.")
    out = out or verdicts.with_suffix(_SUFFIXES[format])
    case = Case(verdicts, root)
    for notice in case.notices:
        _warn(notice)

    if format is Format.html:
        from tqdm import tqdm

        from trace_cli.reporting.page import page

        pieces = page(
            case,
            model=model,
            with_audio=not no_audio,
            max_exhibits=max_exhibits,
            progress=lambda flagged: tqdm(flagged, unit="file", disable=None, leave=False, delay=1),
            warn=_warn,
        )
        case.write({out: pieces})
    elif format is Format.csv:
        from trace_cli.reporting.spreadsheet import spreadsheet

        case.write({out: [spreadsheet(case.verdicts)]})
    else:
        from trace_cli.reporting.labels import label_files

        case.write({path: [text] for path, text in label_files(case.verdicts, out).items()})
    typer.echo(f"Wrote {printable(out)}", err=True)


def _warn(message: str) -> None:
    typer.echo(f"Warning: {printable(message)}", err=True)
