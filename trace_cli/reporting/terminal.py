"""Verdicts as a table on a terminal, row by row as they come, and their summary."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from trace_cli.reporting import marks
from trace_cli.reporting.strength import SCALE, Strength, scale_in_words
from trace_cli.reporting.text import counted, printable
from trace_cli.reporting.wording import give_or_take, track_number
from trace_cli.verdict import SYNTHETIC_OUTCOMES, Chunk, Outcome, Record, Segment, Verdict

_STYLES: dict[Outcome, str] = {
    "known_source": "red",
    "unknown_source": "red",
    "resynthesised": "red",
    "mixed": "red",
    "human": "green",
    "inconclusive": "yellow",
    "no_speech": "dim",
    "error": "magenta",
}
_VERDICT_WIDTH = max(map(len, _STYLES))
_STRENGTH_WIDTH = max(map(len, SCALE))
_SPAN_WIDTH = len("  10:00–10:00 track 1")
_MOST_SEGMENTS = 8


class VerdictTable:
    """Columns are fixed beforehand, so that no row has to be kept."""

    def __init__(self, width: int, paths: Iterable[str]) -> None:
        longest_path = max((cell_len(printable(path)) for path in paths), default=0)
        self._path_width = max(_SPAN_WIDTH, min(longest_path, width * 2 // 5))

    def header(self) -> Text:
        return self._line("file", Text("verdict"), "strength", "details", style="bold")

    def rows(self, record: Record) -> list[Text]:
        name = _span(record, record.track > 0) if isinstance(record, Chunk) else record.path
        rows = [self._row(name, record.verdict, Strength.of(record), _details(record))]
        if isinstance(record, Verdict):
            parts = record.segments if record.verdict == "mixed" else []
            if len(parts) > _MOST_SEGMENTS:
                parts = [part for part in parts if part.verdict not in ("human", "inconclusive")]
            several = bool(record.audio and record.audio.tracks > 1)
            for part in parts[:_MOST_SEGMENTS]:
                strength = None if part.log10_lr is None else Strength(part.log10_lr)
                doubt = max(part.start_uncertainty or 0, part.end_uncertainty or 0)
                details = _joined(part.source, f"times {give_or_take(doubt)}" if doubt else None)
                rows.append(self._row(f"  {_span(part, several)}", part.verdict, strength, details))
            if len(parts) > _MOST_SEGMENTS:
                rows.append(Text(f"  and {len(parts) - _MOST_SEGMENTS} more synthetic segments", "dim"))
            if headline := marks.headline(record):
                rows.append(Text(f"  {printable(headline)}", "cyan"))
            rows += [Text(f"  {printable(warning)}", "yellow") for warning in record.warnings]
        return rows

    def _row(self, name: str, outcome: Outcome, strength: Strength | None, details: str) -> Text:
        """A strength is for the verdict beside it, unless the details say what else it is for."""
        implied = "machine" if outcome in SYNTHETIC_OUTCOMES else "person" if outcome == "human" else None
        if strength and strength.favours not in (None, implied):
            details = _joined(f"towards a {strength.favours}", details)
        return self._line(name, Text(outcome, _STYLES[outcome]), strength.word if strength else "", details)

    def _line(self, name: str, verdict: Text, strength: str, details: str, style: str = "") -> Text:
        name = printable(name)
        if cell_len(name) > self._path_width:  # the end of a path tells files apart
            name = "…" + set_cell_size(name[::-1], self._path_width - 1)[::-1]
        verdict.align("left", _VERDICT_WIDTH)
        rest = f"  {strength:{_STRENGTH_WIDTH}}  {printable(details)}".rstrip()
        return Text.assemble(set_cell_size(name, self._path_width), "  ", verdict, rest, style=style)

    @staticmethod
    def legend() -> Text:
        return Text(f"Strength is a likelihood ratio: {scale_in_words()}.", "dim")


@dataclass
class Summary:
    verdicts: Counter[Outcome] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    reused: int = 0
    skipped: int = 0
    declaring: int = 0
    declaring_unflagged: int = 0

    def add(self, verdict: Verdict, reused: bool) -> None:
        self.verdicts[verdict.verdict] += 1
        self.sources.update([verdict.source] if verdict.source else [])
        self.seconds += verdict.audio.seconds if verdict.audio else 0.0
        self.reused += reused
        if marks.declares_synthetic(verdict):
            self.declaring += 1
            self.declaring_unflagged += not verdict.contains_synthetic

    def lines(self, elapsed: float) -> list[str]:
        total = self.verdicts.total()
        counts = ", ".join(f"{self.verdicts[name]} {name}" for name in _STYLES if self.verdicts[name])
        lines = [
            f"{counted(total, 'recording')} ({_clock(self.seconds)} of audio) in {elapsed:.1f} s: {counts}."
        ] * bool(total)
        if self.sources:
            named = ", ".join(f"{name} ({count})" for name, count in self.sources.most_common(8))
            lines.append(f"Sources: {named}{', …' if len(self.sources) > 8 else '.'}")
        if self.declaring:
            lines.append(marks.tally(self.declaring, self.declaring_unflagged))
        if self.reused:
            lines.append(f"Reused {counted(self.reused, 'record')} of an earlier scan.")
        if self.skipped:
            lines.append(f"Skipped {counted(self.skipped, 'path')} with no audio.")
        return lines


def _details(record: Record) -> str:
    if record.verdict == "resynthesised":
        return f"{record.source}; the voice and words may be a person's"
    if record.verdict in ("known_source", "unknown_source"):
        factors = ", ".join(
            f"{name} {factor.label}" for name, factor in record.factors.items() if factor.label
        )
        return f"{record.source} ({factors})" if record.source and factors else record.source or factors
    if record.verdict == "inconclusive" and record.reason:
        return record.reason.replace("_", " ")
    return record.message or ""


def _joined(*details: str | None) -> str:
    return "; ".join(filter(None, details))


def _span(part: Segment | Chunk, with_track: bool) -> str:
    return f"{_clock(part.start)}–{_clock(part.end)}" + f" track {track_number(part.track)}" * with_track


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
