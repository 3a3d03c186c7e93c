"""How much a server takes on."""

from dataclasses import dataclass

FRAME_BYTES = 1 << 20  # one message of a call
ID_LENGTH = 256


@dataclass(frozen=True, kw_only=True)
class Limits:
    megabytes: int = 256  # of one upload
    seconds: int = 4 * 3600  # of one upload or call
    idle_seconds: int = 30
    uploads: int = 64  # at once
    calls: int = 100

    @property
    def waiting(self) -> int:
        """Connections with no request in progress. All callers may arrive at once."""
        return max(256, self.uploads + self.calls)

    @property
    def arrival_seconds(self) -> int:
        """An upload that only drips must not keep its place for ever."""
        return 20 * self.idle_seconds
