"""The report's cards by themselves, for another page to show."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trace_cli.errors import TraceError
from trace_cli.reporting.page import TEMPLATES, environment
from trace_cli.reporting.rates import measured_rates
from trace_cli.verdict import Verdict

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing


def cards(verdicts: Sequence[Verdict], file: Path | None, tracing: "Tracing") -> str:
    """An `<article>` for each record, whatever its verdict, as an HTML fragment with all text escaped.

    `file` holds the bytes that were scanned, under any name: the recording, or the archive whose members the
    records are. It is decoded once more, for spectrograms and excerpts, so call this off an event loop and
    before deleting it. With None, the cards go without those. `tracing` is what judged the records, and gives
    their error rates.

    Put `card_style()` in the page's style sheet. The fragment has no script and makes no request. Its
    Content-Security-Policy needs `img-src data:; media-src data:`.
    """
    from trace_cli.reporting.exhibits import exhibit

    card = environment().get_template("recording.html").module.recording  # type: ignore[attr-defined]
    pieces = []
    for number, verdict in enumerate(verdicts, 1):
        shown, absence = None, None
        try:
            shown = exhibit(verdict, file, with_audio=True) if file and verdict.audio else None
        except TraceError as error:
            absence = str(error)
        rates = measured_rates(verdict.provenance, None, str(tracing.tracer.model.folder))
        pieces.append(card(number, verdict, shown, absence, rates))
    return "".join(pieces)


def card_style() -> str:
    """The CSS that `cards` needs."""
    return (TEMPLATES / "report.css").read_text("utf-8")
