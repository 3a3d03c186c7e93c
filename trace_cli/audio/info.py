"""What decoding learns about a recording, and how it fails."""

from dataclasses import dataclass, field
from typing import Any

from trace_cli.errors import TraceError
from trace_cli.verdict import Credentials, Mark, Reason, Tag


class AudioError(TraceError):
    """A recording that cannot be read at all."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return AudioError, (self.reason, str(self))  # so that it can leave a worker process


@dataclass(frozen=True)
class Track:
    """Where a `Window.track` comes from: the nth audio stream and its nth channel, both from 0."""

    stream: int
    channel: int


@dataclass
class AudioInfo:
    """Codec, rate and channels are those of the first audio stream. `damaged` holds (start, end) times."""

    seconds: float = 0.0
    speech_seconds: float = 0.0
    codec: str = ""
    sample_rate: int = 0
    channels: int = 0
    tracks: list[Track] = field(default_factory=list)
    damaged: list[tuple[float, float]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    unread: bool = False  # a whole stream, or a run of bytes, could not be read
    declared_seconds: float | None = None  # the header's claim, known early: for progress only
    demuxed: int = 0  # bytes, likewise

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> AudioInfo:
        """The inverse of `asdict`, after a trip through JSON."""
        tracks = [Track(**track) for track in stored["tracks"]]
        damaged = [(start, end) for start, end in stored["damaged"]]
        marks = [(Tag if mark["kind"] == "tag" else Credentials)(**mark) for mark in stored["marks"]]
        return AudioInfo(**{**stored, "tracks": tracks, "damaged": damaged, "marks": marks})

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def mark_unread(self, message: str) -> None:
        self.unread = True
        self.warn(message)

    def mark_damaged(self, start: float, end: float) -> None:
        if self.damaged and start <= self.damaged[-1][1] + 0.1 and end >= self.damaged[-1][0]:
            earlier = self.damaged.pop()
            start, end = min(start, earlier[0]), max(end, earlier[1])
        self.damaged.append((round(start, 3), round(end, 3)))
