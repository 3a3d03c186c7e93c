"""The record that a scan writes for each recording."""

from dataclasses import dataclass, field
from typing import Literal

SCHEMA_VERSION = 1

Outcome = Literal[
    "known_source", "unknown_source", "resynthesised", "human", "mixed", "inconclusive", "no_speech", "error"
]
SYNTHETIC_OUTCOMES: frozenset[Outcome] = frozenset(
    {"known_source", "unknown_source", "resynthesised", "mixed"}
)

Reason = Literal[
    "too_short",
    "too_degraded",
    "between_thresholds",
    "partly_judged",
    "not_found",
    "unreadable",
    "empty_file",
    "not_audio",
    "no_audio_track",
    "damaged",
    "over_limit",
    "decoder_failed",
    "changed_while_read",
]


@dataclass(frozen=True)
class Candidate:
    """A synthetic source that the speech resembles, and how many clips define that source."""

    source: str
    score: float
    origin: Literal["bundled", "enrolled"]
    clips: int


@dataclass(frozen=True)
class Synthetic:
    """Machine against person: synthetic at or above `threshold`, human at or below `human_threshold`."""

    score: float
    threshold: float
    human_threshold: float
    log10_lr: float


@dataclass(frozen=True)
class Factor:
    """The architecture or training data. `label` is null where the factor abstains."""

    label: str | None
    best_guess: str
    score: float
    threshold: float


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What one stretch of speech is judged to be."""

    verdict: Outcome
    reason: Reason | None = None
    message: str | None = None
    source: str | None = None
    score: float | None = None
    threshold: float | None = None
    candidates: list[Candidate] = field(default_factory=list)
    synthetic: Synthetic | None = None
    factors: dict[str, Factor] = field(default_factory=dict)
    gate: dict[str, float] | None = None
    channel: Literal["wideband", "narrowband", "noisy"] | None = None

    @property
    def contains_synthetic(self) -> bool:
        return self.verdict in SYNTHETIC_OUTCOMES
