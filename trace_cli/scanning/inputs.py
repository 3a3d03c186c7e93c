"""The inputs of a scan, as pieces of work."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from trace_cli.audio.archives import HEAD_BYTES, is_archive
from trace_cli.audio.decoder import borrowed_decoder
from trace_cli.audio.finding import ARCHIVE_SUFFIXES, MEDIA_SUFFIXES, Found, Skipped, find_recordings
from trace_cli.audio.members import joined
from trace_cli.audio.messages import STANDARD_INPUT, Ending, Job, Member, file_job

RAW_SUFFIXES = frozenset({".raw", ".pcm", ".s16", ".sln"})

Input = str | os.PathLike[str]


def plan_jobs(inputs: Iterable[Input | Found], raw_rate: int | None = None) -> Iterator[Job]:
    for job in plan_files(inputs, raw_rate):
        yield from _member_jobs(job, raw_rate) if job.wanted == "members" else [job]


def plan_files(inputs: Iterable[Input | Found], raw_rate: int | None = None) -> Iterator[Job]:
    """Quick, because an archive is one job, which wants its members."""
    paths = (given if isinstance(given, Found) else os.fspath(given) for given in inputs)
    for found in find_recordings(paths, probe=False):
        path = str(found.path)
        if isinstance(found, Skipped):
            yield Job(path=path, location=os.path.realpath(path), skipped=found.reason)
        elif is_stream(path):
            yield Job(path=path, location=path, raw_rate=raw_rate, live=True)
        elif _may_be_archive(found.path):
            yield replace(file_job(path, found.path, certain=found.certain), wanted="members")
        else:
            # Reading a container as raw samples would give a verdict on noise.
            suffix = found.path.suffix.lower()
            raw = suffix in RAW_SUFFIXES or (found.certain and suffix not in MEDIA_SUFFIXES)
            yield file_job(path, found.path, raw_rate if raw else None, found.certain)


def _may_be_archive(path: Path) -> bool:
    """A file with a media extension is left to the decoder, since bytes can be both."""
    suffix = path.suffix.lower()
    if suffix in ARCHIVE_SUFFIXES:
        return True
    if suffix in MEDIA_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
        return False
    try:
        with path.open("rb") as file:
            return is_archive(file.read(HEAD_BYTES))
    except OSError:
        return False  # the decoder reports the cause


def _member_jobs(archive: Job, raw_rate: int | None) -> Iterator[Job]:
    """If the archive has a fault, a job to decode it as a whole comes last, and ends with that fault."""
    with borrowed_decoder() as decoder:
        *_, ending = decoder.read(archive)
    assert isinstance(ending, Ending)
    members = [Member(*member) for member in ending.members] or [Member("")]
    total = sum(member.size + 1 for member in members)
    for member in members:
        suffix = PurePosixPath(member.name).suffix.lower()
        rate = raw_rate if suffix in RAW_SUFFIXES else None
        yield Job(
            path=joined(archive.path, member.name),
            location=archive.location,
            member=joined(archive.member, member.name),
            size=archive.size * (member.size + 1) // total,
            raw_rate=rate,
            certain=member.certain or rate is not None or suffix in ARCHIVE_SUFFIXES,
            skipped=None if archive.certain and not member.name else member.skipped,
        )


def is_stream(given: Input) -> bool:
    try:
        return os.fspath(given) == STANDARD_INPUT or stat.S_ISFIFO(Path(given).stat().st_mode)
    except OSError:
        return False  # the decoder reports the cause
