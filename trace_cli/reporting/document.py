"""A whole report, before it is laid out as HTML or PDF."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from trace_cli.audio.members import SEPARATOR
from trace_cli.reporting import marks, overview
from trace_cli.reporting.blocks import Badge, Card, Fact, Section
from trace_cli.reporting.card import card, verdict_badge
from trace_cli.reporting.case import Case
from trace_cli.reporting.exhibits import Exhibit, exhibit
from trace_cli.reporting.rates import Validation, find_validation
from trace_cli.reporting.strength import Strength
from trace_cli.reporting.wording import OUTCOMES, capitalised, clock, named_sources, reason
from trace_cli.verdict import Provenance, Verdict
from trace_cli.version import __version__

_MOST_WARNINGS = 10


@dataclass(frozen=True, kw_only=True)
class Options:
    """`model` says where the scan's model is now."""

    case_number: str = ""
    examiner: str = ""
    notes: str = ""
    summary_only: bool = False
    with_audio: bool = True
    max_exhibits: int = 1000
    model: str | None = None


@dataclass(frozen=True)
class Row:
    """A recording's line in the list. `number` is its place in the verdicts file."""

    number: int
    name: str
    badge: Badge
    strength: str
    notes: list[str]
    length: str


class Document:
    """Cards are made as they are asked for, so only one recording's pictures and sound need be in memory."""

    def __init__(
        self,
        case: Case,
        options: Options,
        progress: Callable[[list[Row]], Iterable[Row]] = iter,
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.case, self.options, self.warn, self._progress = case, options, warn, progress
        self._validations: dict[tuple[Provenance, str], Validation] = {}
        validations = [self._validation(verdict) for verdict in case.verdicts]
        for missing in dict.fromkeys(each.missing for each in validations if each.missing):
            warn(f"The report gives no error rates: {missing}.")
        ranks = list(OUTCOMES)
        self.rows = sorted(
            (_row(number, verdict) for number, verdict in enumerate(case.verdicts, 1)),
            key=lambda row: ranks.index(self.verdict(row).verdict),
        )
        self.title = "Speech examination report"
        self.reference = f"Case {options.case_number}" if options.case_number else case.path.name
        self.particulars = self._particulars()
        self.summary = overview.summary(case, validations)
        self.legend = overview.legend()
        self.sections: list[Section] = [
            overview.method(),
            overview.error_rates(self._validations),
            overview.record(case),
            *overview.skipped(case),
        ]

    def verdict(self, row: Row) -> Verdict:
        return self.case.verdicts[row.number - 1]

    def cards(self) -> Iterator[Card]:
        """In the order of `rows`, so that the flagged are the first to get a spectrogram."""
        if self.options.summary_only:
            return
        most, tried, absent = self.options.max_exhibits, 0, 0
        made = self._member_exhibits()
        for row in self._progress(self.rows):
            verdict = self.verdict(row)
            tried += verdict.audio is not None
            if tried > most:
                shown = Exhibit(absence=f"this report is limited to {most:,} of them.")
            else:
                shown = made.pop(row.number) if row.number in made else self._exhibit(verdict)
                absent += shown.absence is not None
                if shown.absence and absent <= _MOST_WARNINGS:
                    self.warn(f"No spectrogram or excerpt of {verdict.path}: {shown.absence}")
            yield card(row.number, verdict, self._validation(verdict), shown)
        if absent > _MOST_WARNINGS:
            self.warn(f"In all, the audio of {absent:,} recordings could not be shown. Their cards say why.")
        if tried > most > 0:
            self.warn(f"Only {most:,} of {tried:,} recordings get a spectrogram. See --max-exhibits.")

    def _member_exhibits(self) -> dict[int, Exhibit]:
        """Made first, in the scan's order: a compressed archive is slow to read in any other."""
        chosen = [row for row in self.rows if self.verdict(row).audio][: self.options.max_exhibits]
        members = sorted((r for r in chosen if SEPARATOR in self.verdict(r).path), key=lambda r: r.number)
        return {row.number: self._exhibit(self.verdict(row)) for row in self._progress(members)}

    def _exhibit(self, verdict: Verdict) -> Exhibit:
        return exhibit(verdict, self.case.locate(verdict), self.options.with_audio)

    def _validation(self, verdict: Verdict) -> Validation:
        key = verdict.provenance.setup, verdict.scorer
        if key not in self._validations:
            self._validations[key] = find_validation(*key, self.case.run, self.options.model)
        return self._validations[key]

    def _particulars(self) -> list[Fact]:
        options, made = self.options, datetime.now(UTC).strftime("%Y-%m-%d at %H:%M UTC")
        notes = [line.expandtabs() for line in options.notes.splitlines() if line.strip()]
        facts = [
            Fact("Case number", options.case_number),
            Fact("Examiner", options.examiner),
            Fact("Made", f"{made} by tracecli {__version__}, from {self.case.path.name}"),
            Fact("Form", "Summary only: each recording's card is left out." * options.summary_only),
            *(Fact("" if line else "Notes", note) for line, note in enumerate(notes)),
        ]
        return [fact for fact in facts if fact.text]


def _row(number: int, verdict: Verdict) -> Row:
    strength = Strength.of(verdict)
    detail = ", ".join(named_sources(verdict))
    if verdict.verdict == "inconclusive":
        detail = capitalised(reason(verdict))
    notes = [detail or verdict.message, marks.headline(verdict), *verdict.warnings]
    return Row(
        number,
        verdict.path,
        verdict_badge(verdict),
        capitalised(strength.phrase) if strength else "",
        [note for note in notes if note],
        clock(verdict.audio.seconds) if verdict.audio else "",
    )
