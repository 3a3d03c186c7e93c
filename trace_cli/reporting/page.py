"""The report as one HTML page that needs nothing else."""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from trace_cli.errors import TraceError
from trace_cli.reporting import wording
from trace_cli.reporting.case import Case
from trace_cli.reporting.rates import measured_rates
from trace_cli.reporting.text import printable
from trace_cli.verdict import SYNTHETIC_OUTCOMES, UNREACHABLE, Verdict
from trace_cli.version import __version__

if TYPE_CHECKING:
    from trace_cli.reporting.exhibits import Exhibit

TEMPLATES = Path(__file__).parent / "templates"

Numbered = tuple[int, Verdict]


def page(
    case: Case,
    *,
    model: str | None,
    with_audio: bool,
    max_exhibits: int,
    progress: Callable[[list[Numbered]], Iterable[Numbered]] = iter,
    warn: Callable[[str], None] = lambda _: None,
) -> Iterator[str]:
    """The page in pieces, so that only one recording's pictures and sound are in memory at a time."""
    ranks = {outcome: rank for rank, outcome in enumerate(wording.OUTCOMES)}
    rows = sorted(enumerate(case.verdicts, 1), key=lambda row: ranks[row[1].verdict])
    flagged = [row for row in rows if row[1].contains_synthetic]
    if len(flagged) > max_exhibits > 0:
        warn(f"Only {max_exhibits} of {len(flagged)} flagged files get a spectrogram. See --max-exhibits.")

    def details() -> Iterator[tuple[int, Verdict, "Exhibit | None", str | None]]:
        for position, (number, verdict) in enumerate(progress(flagged)):
            if position >= max_exhibits:
                yield number, verdict, None, f"this report is limited to {max_exhibits:,} of them."
                continue
            shown, absence = _exhibit(case, verdict, with_audio)
            if absence:
                warn(f"No spectrogram or excerpt of {verdict.path}: {absence}")
            yield number, verdict, shown, absence

    setups = dict.fromkeys(verdict.provenance for verdict in case.verdicts)
    script = (TEMPLATES / "report.js").read_text("utf-8")
    return (
        environment()
        .get_template("report.html")
        .generate(
            case=case,
            rows=rows,
            ranks=ranks,
            flagged=flagged,
            details=details(),
            counts=Counter(verdict.verdict for verdict in case.verdicts),
            named=Counter(name for _, verdict in flagged for name in wording.named_sources(verdict)),
            rates={setup: measured_rates(setup, case.run, model) for setup in setups},
            made=datetime.now(UTC).strftime("%Y-%m-%d at %H:%M UTC"),
            version=__version__,
            style=Markup((TEMPLATES / "report.css").read_text("utf-8")),
            script=Markup(script),
            script_digest=hashlib.sha256(script.encode()).digest(),
        )
    )


def _exhibit(case: Case, verdict: Verdict, with_audio: bool) -> tuple["Exhibit | None", str | None]:
    """The exhibit, or why there is none."""
    if verdict.path == "-" or not (verdict.sha256 and verdict.audio):
        return None, "the audio came from a stream, and was not kept."
    if not (path := case.locate(verdict)):
        return None, "the file was not found. If it has moved, give its new place with --root."
    from trace_cli.reporting.exhibits import exhibit  # numpy and PyAV double the start-up time

    try:
        return exhibit(verdict, path, with_audio), None
    except TraceError as error:
        return None, str(error)


def environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        # Escaping leaves alone the characters that reorder or hide text, and bytes that are not UTF-8.
        finalize=lambda value: printable(value) if type(value) is str and not value.isprintable() else value,
    )
    environment.globals.update(
        OUTCOMES=wording.OUTCOMES,
        CHANNELS=wording.CHANNELS,
        FACTORS=wording.FACTORS,
        RATES=wording.RATES,
        SYNTHETIC_OUTCOMES=SYNTHETIC_OUTCOMES,
        UNREACHABLE=UNREACHABLE,
    )
    environment.filters.update(
        clock=wording.clock,
        track_number=wording.track_number,
        percent=wording.percent,
        strength=wording.strength,
        sources=wording.named_sources,
        words=lambda code: (code or "").replace("_", " "),
        thousands="{:,}".format,
        base64=lambda data: base64.b64encode(data).decode(),
    )
    return environment
