"""The record that a scan writes for each recording."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from trace_cli.errors import TraceError

SCHEMA_VERSION = 1
# JSON has no infinity, so a threshold that nothing can reach is written as plus or minus this.
UNREACHABLE = 1e30
EXPIRED = "The signer's certificate has expired, and no trusted time stamp shows that it was valid then."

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
    "parts_disagree",
    "not_speech",
    "outside_passage",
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
    """The vendor, vocoder, architecture or training data. `label` is null where the factor abstains."""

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


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A stretch of one track with one verdict, in seconds from the start of the recording.

    An edge may lie its `uncertainty` earlier or later.
    """

    start: float
    end: float
    start_uncertainty: float | None = None
    end_uncertainty: float | None = None
    track: int = 0
    verdict: Outcome
    reason: Reason | None = None
    source: str | None = None
    score: float | None = None
    log10_lr: float | None = None
    speech_seconds: float


@dataclass(frozen=True, kw_only=True)
class Span:
    """A stretch that may hold speech and could not be judged."""

    start: float
    end: float
    track: int = 0
    reason: Reason


@dataclass(frozen=True, kw_only=True)
class Curve:
    """One track's synthetic score over time: a value for each `step` seconds from `start`.

    A value is null where there was no speech. Speech counts towards a synthetic part while it lies above
    `threshold`, and towards a human one while it lies below.
    """

    track: int = 0
    start: float
    step: float
    threshold: float
    scores: list[float | None]


@dataclass(frozen=True)
class Origin:
    """Where a track is in its file: the nth audio stream and its nth channel, both from 0."""

    stream: int
    channel: int


@dataclass(frozen=True, kw_only=True)
class Audio:
    """What was decoded. `tracks` counts what was judged apart, and `origins` says where each is."""

    seconds: float
    speech_seconds: float
    codec: str
    sample_rate: int
    channels: int
    tracks: int = 1
    origins: list[Origin] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """A C2PA manifest. What it claims, who signed it, and whether each can be believed are kept apart."""

    kind: Literal["c2pa"] = "c2pa"
    declares_synthetic: bool
    declares_capture: bool = False  # that all of it was recorded from life
    claims: list[str] = field(default_factory=list)
    generator: str | None = None
    signer: str | None = None
    signed_at: str | None = None
    intact: bool | None  # the bytes are those that were signed; null if that could not be checked
    trusted: bool | None  # the signer chains to a `--trust` list; null if none was given
    problems: list[str] = field(default_factory=list)

    @staticmethod
    def unread(problem: str, trust: str) -> Credentials:
        trusted = False if trust else None
        return Credentials(declares_synthetic=False, intact=None, trusted=trusted, problems=[problem])


@dataclass(frozen=True, kw_only=True)
class Tag:
    """One item of a container's metadata, such as its encoder."""

    kind: Literal["tag"] = "tag"
    declares_synthetic: bool
    name: str
    value: str


Mark = Credentials | Tag  # what a file says of itself; never part of the verdict


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The setup that gave a verdict."""

    version: str
    model: str
    model_sha256: str
    library_sha256: str
    device: str
    precision: str
    raw_rate: int | None = None
    raw_format: str | None = None
    trust_sha256: str | None = None

    @property
    def setup(self) -> Provenance:
        """What all the records of a scan share."""
        return replace(self, raw_rate=None, raw_format=None)


@dataclass(frozen=True)
class Passage:
    """The part of a recording that was asked for, in seconds. Without an `end`, it runs to the end."""

    start: float
    end: float | None


@dataclass(frozen=True, kw_only=True)
class Verdict(Finding):
    """One recording. `enrolled` names the source that this very file is enrolled under, if any."""

    schema: Literal[1] = 1
    record: Literal["file"] = "file"
    path: str
    sha256: str | None = None
    passage: Passage | None = None  # if there is one, the finding is about it alone
    scorer: str
    assumes_synthetic: bool = False
    enrolled: str | None = None
    segments: list[Segment] = field(default_factory=list)
    unjudged: list[Span] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    audio: Audio | None = None
    marks: list[Mark] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    provenance: Provenance


@dataclass(frozen=True, kw_only=True)
class Running:
    """A stream so far. Once `synthetic`, it stays so, and `since` is about when that speech began."""

    verdict: Literal["synthetic", "human", "inconclusive"]
    since: float | None = None
    false_alarms_per_hour: float | None = None  # of people's speech; null where it has not been measured


@dataclass(frozen=True, kw_only=True)
class Chunk(Finding):
    """One window of a stream, judged alone. `behind_seconds` is how long it waited for its verdict."""

    schema: Literal[1] = 1
    record: Literal["chunk"] = "chunk"
    path: str
    start: float
    end: float
    track: int = 0
    behind_seconds: float = 0.0
    running: Running | None = None


Record = Verdict | Chunk
_FIRST = "schema record path sha256 passage start end track verdict reason message contains_synthetic".split()  # noqa: SIM905


def to_dict(record: Record) -> dict[str, Any]:
    """The record as JSON's own types."""
    values = {**_plain(record), "contains_synthetic": record.contains_synthetic}
    return {**{key: values[key] for key in _FIRST if key in values}, **values}


def to_json(record: Record) -> str:
    """One ASCII line. A byte of a name that is not UTF-8 is written as U+DC00 plus that byte (PEP 383)."""
    return json.dumps(to_dict(record), allow_nan=False)


def from_json(line: str | bytes) -> Record:
    """Raises ValueError for anything but a record of this schema."""
    return _adapter().validate_python(json.loads(line))


def read_verdicts(path: Path | str) -> Iterator[Verdict]:
    """The `file` records of a scan's output. A last line that a killed scan left torn is passed over."""
    with Path(path).open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                record = from_json(line)
            except (ValueError, RecursionError) as error:
                torn = isinstance(error, json.JSONDecodeError) and not line.endswith(b"\n")
                if torn and number > 1:
                    return
                raise TraceError(
                    f"Line {number} of {path} is not a verdict of schema {SCHEMA_VERSION}. "
                    "Give a file written by `tracecli scan --out`."
                ) from error
            if isinstance(record, Verdict):
                yield record


def json_schema() -> dict[str, Any]:
    """The JSON Schema of one line of output."""
    schema = _adapter().json_schema()
    for name, definition in schema["$defs"].items():
        if name in ("Verdict", "Chunk"):
            definition["properties"]["contains_synthetic"] = {"type": "boolean"}
        definition["required"] = list(definition["properties"])  # defaults are always written out
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "tracecli record", **schema}


@cache
def _adapter() -> Any:
    from pydantic import Field, TypeAdapter  # slow to import, and writing does not need it

    return TypeAdapter(Annotated[Record, Field(discriminator="record")])


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {part.name: _plain(getattr(value, part.name)) for part in fields(value)}
    return None if math.isnan(value) else max(-UNREACHABLE, min(UNREACHABLE, float(value)))
