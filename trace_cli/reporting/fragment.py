"""One of the report's cards by itself, for another page to show."""

from pathlib import Path
from typing import TYPE_CHECKING

from trace_cli.reporting.card import card
from trace_cli.reporting.exhibits import Exhibit, exhibit
from trace_cli.reporting.page import environment
from trace_cli.reporting.rates import validation_of
from trace_cli.verdict import Verdict

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing


def card_html(verdict: Verdict, file: Path | None, tracing: Tracing) -> str:
    """A record's `<article>`, whatever its verdict, as an HTML fragment with all text escaped.

    `file` holds the bytes that were scanned, under any name. It is decoded once more, for a spectrogram and
    excerpts, so call this off an event loop and before deleting it. With None, the card goes without those.
    `tracing` is what judged the record, and gives its error rates.

    Put `page.card_style()` in the page's style sheet. The fragment has no script and makes no request. Its
    Content-Security-Policy needs `img-src data:; media-src data:`.
    """
    validation = validation_of(tracing.tracer, tracing.library_sha256)
    shown = card(1, verdict, validation, exhibit(verdict, file, with_audio=True) if file else Exhibit())
    return environment().get_template("fragment.html").render(shown=shown)
