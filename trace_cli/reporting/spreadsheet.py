"""Verdicts as CSV that a spreadsheet opens as plain text and numbers."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from trace_cli.reporting.marks import declares_synthetic, in_brief
from trace_cli.reporting.strength import Strength
from trace_cli.reporting.text import printable
from trace_cli.reporting.wording import named_sources
from trace_cli.verdict import Credentials, Verdict


def spreadsheet(verdicts: Iterable[Verdict]) -> str:
    return as_csv([_row(verdict) for verdict in verdicts])


def as_csv(rows: Sequence[Mapping[str, object]], marked: bool = True) -> str:
    """A column for every key of any row. Unless `marked`, Excel reads UTF-8 as the local code page."""
    text = io.StringIO()
    text.write("\ufeff" * marked)
    # Text is always quoted, so that a semicolon cannot start a cell where it is the list separator.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    if columns := list(dict.fromkeys(name for row in rows for name in row)):
        writer.writerow(columns)
    for row in rows:
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in map(row.get, columns))
    return text.getvalue()


def _inert(value: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    value = printable(value)
    return f"'{value}" if value.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else value


def _row(verdict: Verdict) -> dict[str, object]:
    flagged, audio = verdict.contains_synthetic, verdict.audio
    factors = {name: factor.label for name, factor in verdict.factors.items() if flagged}
    strength = Strength.of(verdict)
    signed = next((mark for mark in verdict.marks if isinstance(mark, Credentials)), None)
    return {
        "path": verdict.path,
        "verdict": verdict.verdict,
        "contains_synthetic": _truth(flagged),
        "source": " | ".join(named_sources(verdict)),
        "score": verdict.score if flagged else None,
        "threshold": verdict.threshold if flagged else None,
        "log10_lr": verdict.synthetic and verdict.synthetic.log10_lr,
        "architecture": factors.get("architecture"),
        "dataset": factors.get("dataset"),
        "reason": verdict.reason,
        "message": verdict.message,
        "seconds": audio and audio.seconds,
        "speech_seconds": audio and audio.speech_seconds,
        "codec": audio and audio.codec,
        "sample_rate": audio and audio.sample_rate,
        "channels": audio and audio.channels,
        "channel": verdict.channel,
        "warnings": " | ".join(verdict.warnings),
        "sha256": verdict.sha256,
        "scorer": verdict.scorer,
        "model": verdict.provenance.model,
        "model_sha256": verdict.provenance.model_sha256,
        # New columns come last, so that none ever moves.
        "vendor": factors.get("vendor"),
        "vocoder": factors.get("vocoder"),
        "strength": strength and strength.phrase,
        "declares_synthetic": _truth(declares_synthetic(verdict)),
        "marks": " | ".join(map(in_brief, verdict.marks)),
        "c2pa_claims": signed and " | ".join(signed.claims),
        "c2pa_signer": signed and signed.signer,
        "c2pa_intact": signed and _truth(signed.intact),
        "c2pa_trusted": signed and _truth(signed.trusted),
        "passage_start": verdict.passage and verdict.passage.start,
        "passage_end": verdict.passage and verdict.passage.end,
    }


def _truth(value: bool | None) -> str | None:
    return None if value is None else str(value).lower()
