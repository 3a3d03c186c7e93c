"""The inputs of a scan, as pieces of work."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from trace_cli.audio.finding import MEDIA_SUFFIXES, Skipped, find_recordings

STANDARD_INPUT = "-"
RAW_SUFFIXES = frozenset({".raw", ".pcm", ".s16", ".sln"})

Input = str | os.PathLike[str]


@dataclass(eq=False, kw_only=True)
class Job:
    """One path to account for, with a verdict or with the reason why it was skipped."""

    path: str  # as records show it
    location: str = ""  # where to read it, whatever the reader's working directory
    size: int = 0
    raw_rate: int | None = None
    certain: bool = True  # false where only its content can say whether it is audio
    skipped: str | None = None
    known: str | None = None  # a hash at which there is no need to decode it
    live: bool = False
    stream: BinaryIO | None = None  # read in place of `location`


def plan_jobs(inputs: Iterable[Input], raw_rate: int | None = None) -> Iterator[Job]:
    for found in find_recordings((os.fspath(given) for given in inputs), probe=False):
        path = str(found.path)
        if isinstance(found, Skipped):
            yield Job(path=path, location=os.path.realpath(path), skipped=found.reason)
        elif is_stream(path):
            yield Job(path=path, location=path, raw_rate=raw_rate, live=True)
        else:
            # Reading a container as raw samples would give a verdict on noise.
            suffix = found.path.suffix.lower()
            raw = suffix in RAW_SUFFIXES or (found.certain and suffix not in MEDIA_SUFFIXES)
            yield file_job(path, found.path, raw_rate if raw else None, found.certain)


def file_job(path: str, location: Path, raw_rate: int | None = None, certain: bool = True) -> Job:
    status = _status(location)
    return Job(
        path=path,
        location=os.path.realpath(location),
        size=status.st_size if status else 0,
        raw_rate=raw_rate,
        certain=certain or raw_rate is not None,
    )


def is_stream(given: Input) -> bool:
    if os.fspath(given) == STANDARD_INPUT:
        return True
    status = _status(Path(given))
    return status is not None and stat.S_ISFIFO(status.st_mode)


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None  # the decoder reports the cause
