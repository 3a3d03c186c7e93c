"""The inputs of a scan, as pieces of work."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from trace_cli.audio.finding import MEDIA_SUFFIXES, Skipped, find_recordings
from trace_cli.audio.messages import STANDARD_INPUT, Job, file_job

RAW_SUFFIXES = frozenset({".raw", ".pcm", ".s16", ".sln"})

Input = str | os.PathLike[str]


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


def is_stream(given: Input) -> bool:
    try:
        return os.fspath(given) == STANDARD_INPUT or stat.S_ISFIFO(Path(given).stat().st_mode)
    except OSError:
        return False  # the decoder reports the cause
