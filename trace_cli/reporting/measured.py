"""Measurements of a model, and how each is put in words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from trace_cli.reporting.blocks import Fact
from trace_cli.reporting.text import counted
from trace_cli.reporting.wording import percent

if TYPE_CHECKING:
    from trace_cli.model.settings import Source

FEWEST_CLIPS = 10  # for a rate to be quoted


@dataclass(frozen=True)
class Rate:
    rate: float | None = None
    low: float | None = None
    high: float | None = None
    clips: int = 0

    @property
    def usable(self) -> bool:
        return self.rate is not None and self.clips >= FEWEST_CLIPS

    def __str__(self) -> str:
        if self.rate is None:
            return "not measured"
        if not self.usable:
            return f"too few tests for a rate ({counted(self.clips, 'clip')})"
        share = f"{percent(self.rate) if self.rate else 'none'} of {self.clips:,} test clips"
        if self.low is None or self.high is None:
            return share
        lower = f"{percent(self.low)} to" if self.low >= 0.001 else "up to"
        return f"{share} (the true rate may be {lower} {percent(self.high)})"


@dataclass(frozen=True)
class ChannelRates:
    human_false_alarm: Rate = Rate()
    false_clearance: Rate = Rate()
    false_naming: Rate = Rate()
    known_misnamed: Rate = Rate()
    known_named: Rate = Rate()


@dataclass(frozen=True)
class Crowd:
    """Synthetic scores in rising order. Degraded copies of a clip add scores, but not `clips`."""

    scores: list[float]
    clips: int


@dataclass(frozen=True)
class SourceRecord:
    """What defines a source; how its own held-out clips were named; and how often others took its name."""

    bundled: Source | None
    enrolled_clips: int
    named: Rate
    misnamed: Rate
    given_to_others: Rate

    def facts(self) -> list[Fact]:
        rows = [Fact("Known from", self._known_from())]
        if self.named.rate is None:
            why = "No clips of it were kept for testing." if self.bundled else "It was enrolled by the user."
            rows.append(Fact("Its own speech", f"How often it is named rightly was not measured. {why}"))
        elif not self.named.usable:
            rows.append(Fact("Its own speech", f"Named rightly or wrongly: {self.named}."))
        else:
            rows.append(Fact("Its own speech", f"Named rightly: {self.named}. Misnamed: {self.misnamed}."))
        return [*rows, Fact("Other systems' speech", f"Wrongly given this name: {self.given_to_others}.")]

    def _known_from(self) -> str:
        parts, origins = [], self.bundled and self.bundled.origins
        if self.bundled:
            places = (
                f" from {counted(origins, 'origin')} (people or places that supplied them)" if origins else ""
            )
            parts.append(counted(self.bundled.clips, "clip") + (places or " of unrecorded origin"))
        if self.enrolled_clips:
            parts.append(f"{counted(self.enrolled_clips, 'clip')} enrolled by the user")
        if not parts:
            return "No clips that this model can use."
        narrow = " With so narrow a basis, a match may reflect a voice or a way of recording, not the system."
        return f"{', and '.join(parts)}.{narrow * (origins in (1, 2) or not self.bundled)}"
