"""What a scan reports as it goes, besides records."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from trace_cli.audio.messages import Job
from trace_cli.verdict import Chunk, Provenance, Verdict

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing

BEHIND_SECONDS = 4.0  # a chunk that waits longer than this is late


@dataclass(frozen=True)
class Ready:
    """The model and the library are loaded."""

    tracing: Tracing
    provenance: Provenance


@dataclass(frozen=True)
class Advance:
    """So many more bytes of input are dealt with."""

    size: int


@dataclass(frozen=True)
class Done:
    """A job is over. With neither a verdict nor a reason to skip it, its hash was the known one."""

    job: Job
    verdict: Verdict | None
    skipped: str | None = None
    reused: bool = False


Event = Ready | Advance | Chunk | Done


def content_key(verdict: Verdict | None) -> int:
    """The same for two records of one path if the second adds nothing."""
    return hash(verdict and (verdict.sha256, verdict.verdict, verdict.reason, verdict.provenance))
