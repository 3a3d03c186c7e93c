"""What is asked of a decoding process, and what comes back."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from trace_cli.audio.activity import Samples
from trace_cli.audio.info import AudioInfo
from trace_cli.audio.members import split_member
from trace_cli.audio.windows import Window
from trace_cli.verdict import Reason

STANDARD_INPUT = "-"


@dataclass(eq=False, kw_only=True)
class Reading:
    """How a recording's bytes are to be read, and which passage of it is wanted."""

    path: str = ""  # as records show it; its extension may name a headerless format
    raw_format: str | None = None
    raw_rate: int | None = None
    start: float = 0.0
    end: float | None = None
    longest: float | None = None  # seconds, past which its windows are refused


@dataclass(eq=False, kw_only=True)
class Job(Reading):
    """One path to account for, with its audio or with the reason why it was skipped."""

    location: str = ""  # where to read it, whatever the reader's working directory
    member: str = ""  # what to read within the archive at `location`
    size: int = 0
    certain: bool = True  # false where only its content can say whether it is audio
    skipped: str | None = None
    known: str | None = None  # a hash at which there is no need to decode it
    expected: str | None = None  # a hash without which it must not be decoded
    wanted: Literal["windows", "blocks", "members", "nothing"] = "windows"
    until: int | None = None  # the position in the first stream at which blocks may stop
    trust: str = ""  # the certificates, in PEM, that vouch for signers
    live: bool = False
    stream: Iterable[bytes] | None = None  # in place of `location`; unless `live`, read as a whole file


class Member(NamedTuple):
    """One item in the list of an archive. `certain` and `skipped` are as in a `Job`."""

    name: str
    size: int = 0
    certain: bool = True
    skipped: str | None = None


@dataclass(frozen=True)
class Block:
    """`samples` is [time, channels]. It follows the stream's previous block, unless a gap was skipped."""

    stream: int
    position: int
    samples: Samples


@dataclass(frozen=True)
class Piece:
    """A window of a job. It completes `share` of the file, and could first be judged at `due`."""

    job: Job
    window: Window
    sha256: str | None
    share: float
    due: float


@dataclass(frozen=True)
class Ending:
    """The last word on a job: what was decoded, or an error's reason, or that there was nothing to do."""

    job: Job
    sha256: str | None = None
    info: AudioInfo | None = None
    reason: Reason | None = None
    message: str | None = None
    skipped: str | None = None
    unchanged: bool = False
    members: Sequence[Sequence[Any]] = ()  # the fields of each `Member`


def file_job(path: str, location: Path, certain: bool = True) -> Job:
    """The one way to open evidence by its path, which may be that of an archive's member."""
    location, member = split_member(location)
    try:
        size = 0 if member else location.stat().st_size
    except OSError:
        size = 0  # the decoder reports the cause
    return Job(
        path=path,
        location=os.path.realpath(location),
        member=member,
        size=size,
        certain=certain,
    )
