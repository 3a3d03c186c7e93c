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
    pdf = "pdf"
    csv = "csv"
    labels = "labels"


_FORMATS = {
    ".html": Format.html,
    ".htm": Format.html,
    ".pdf": Format.pdf,
    ".csv": Format.csv,
    ".txt": Format.labels,
}
_SUFFIXES = {Format.html: ".html", Format.pdf: ".pdf", Format.csv: ".csv", Format.labels: ".labels"}


def report(
    verdicts: Annotated[
        Path,
        typer.Argument(
            metavar="VERDICTS", exists=True, dir_okay=False, help="A file written by `tracecli scan --out`."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            help="A .html, .pdf, .csv or .txt file, or a folder for labels. Default: beside VERDICTS.",
        ),
    ] = None,
    format: Annotated[
        Format | None, typer.Option("--format", help="Default: by the ending of --out, else html.")
    ] = None,
    case_number: Annotated[str, typer.Option("--case-number", help="Shown at the head of the report.")] = "",
    examiner: Annotated[str, typer.Option("--examiner", help="Who made the examination.")] = "",
    notes: Annotated[str, typer.Option("--notes", help="Your own remarks, of one line or several.")] = "",
    summary_only: Annotated[
        bool, typer.Option("--summary-only", help="List the recordings, but leave out their cards.")
    ] = False,
    no_audio: Annotated[bool, typer.Option("--no-audio", help="Leave out the playable excerpts.")] = False,
    root: RootOption = None,
    model: Annotated[
        str | None, typer.Option("--model", help="Where the scan's model is now, for its error rates.")
    ] = None,
    max_exhibits: Annotated[
        int,
        typer.Option("--max-exhibits", min=0, help="How many recordings get a spectrogram, flagged first."),
    ] = 1000,
) -> None:
    """Turn verdicts into a page to read, a PDF to file, a spreadsheet, or Audacity labels.

    \b
    Examples:
      tracecli report verdicts.jsonl --out report.html
      tracecli report verdicts.jsonl --out report.pdf --case-number 24-117 --summary-only
      tracecli report verdicts.jsonl --out verdicts.csv
      tracecli report verdicts.jsonl --format labels --out labels
    """
    from trace_cli.reporting.case import Case

    format = format or (_FORMATS.get(out.suffix.lower()) if out else Format.html)
    if format is None:
        raise UsageError(
            f"Cannot tell the format of {out}. End it in .html, .pdf, .csv or .txt, or give --format."
        )
    out = out or verdicts.with_suffix(_SUFFIXES[format])
    readable = format in (Format.html, Format.pdf)
    if not readable and (case_number or examiner or notes or summary_only):
        raise UsageError("--case-number, --examiner, --notes and --summary-only are for HTML and PDF.")
    case = Case(verdicts, root)
    for notice in case.notices:
        _warn(notice)

    if readable:
        from tqdm import tqdm

        from trace_cli.reporting.document import Document, Options
        from trace_cli.reporting.page import page

        options = Options(
            case_number=case_number,
            examiner=examiner,
            notes=notes,
            summary_only=summary_only,
            with_audio=format is Format.html and not no_audio,
            max_exhibits=max_exhibits,
            model=model,
        )
        document = Document(
            case, options, lambda rows: tqdm(rows, unit="file", disable=None, leave=False, delay=1), _warn
        )
        if format is Format.html:
            case.write({out: page(document)})
        else:
            from trace_cli.reporting.pdf import pdf

            case.write({out: pdf(document)})
    elif format is Format.csv:
        from trace_cli.reporting.spreadsheet import spreadsheet

        case.write({out: [spreadsheet(case.verdicts)]})
    else:
        from trace_cli.reporting.labels import label_files

        case.write({path: [text] for path, text in label_files(case.verdicts, out).items()})
    typer.echo(f"Wrote {printable(out)}", err=True)


def _warn(message: str) -> None:
    typer.echo(f"Warning: {printable(message)}", err=True)
