"""The report's cards by themselves, for another page to show."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trace_cli.audio.members import SEPARATOR, joined
from trace_cli.reporting.card import card
from trace_cli.reporting.exhibits import Exhibit, exhibit
from trace_cli.reporting.page import card_style, environment
from trace_cli.reporting.rates import validation_of
from trace_cli.verdict import Verdict

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing

__all__ = ["card_style", "cards"]


def cards(verdicts: Sequence[Verdict], file: Path | None, tracing: "Tracing") -> str:
    """An `<article>` for each record, whatever its verdict, as an HTML fragment with all text escaped.

    `file` holds the bytes that were scanned, under any name: the recording, or the archive whose members the
    records are. It is decoded once more, for spectrograms and excerpts, so call this off an event loop and
    before deleting it. With None, the cards go without those. `tracing` is what judged the records, and gives
    their error rates.

    Put `card_style()` in the page's style sheet. The fragment has no script and makes no request. Its
    Content-Security-Policy needs `img-src data:; media-src data:`.
    """
    validation = validation_of(tracing.tracer, tracing.library_sha256)
    made = (
        card(number, verdict, validation, _exhibit(verdict, file))
        for number, verdict in enumerate(verdicts, 1)
    )
    return environment().get_template("fragment.html").render(cards=made)


def _exhibit(verdict: Verdict, file: Path | None) -> Exhibit:
    member = verdict.path.partition(SEPARATOR)[2]
    return exhibit(verdict, Path(joined(str(file), member)), with_audio=True) if file else Exhibit()
