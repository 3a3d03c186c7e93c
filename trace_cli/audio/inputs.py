"""The paths that a command is given, as pieces of work."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from trace_cli.audio.archives import HEAD_BYTES, is_archive
from trace_cli.audio.decoder import borrowed_decoder
from trace_cli.audio.finding import ARCHIVE_SUFFIXES, MEDIA_SUFFIXES, Found, Skipped, find_recordings
from trace_cli.audio.members import joined
from trace_cli.audio.messages import STANDARD_INPUT, Ending, Job, Member, file_job
from trace_cli.audio.recording import is_audio
from trace_cli.audio.scope import WHOLE, Scope
from trace_cli.errors import TraceError, UsageError

Input = str | os.PathLike[str]


def one_or_many(paths: Input | Iterable[Input]) -> list[Input]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def list_recordings(given: list[Input], most: int) -> list[Job]:
    """All that a scan would give a record, for a command that must know of it before it begins."""
    jobs = (job for job in plan_jobs(given) if not job.skipped and (job.certain or is_audio(Path(job.path))))
    recordings = list(islice(jobs, most + 1))
    if len(recordings) > most:
        raise UsageError(f"That is more than {most:,} files, the most for one call. Give fewer.")
    if not recordings:
        raise TraceError(f"No audio was found in {', '.join(map(str, given))}.")
    return recordings


def plan_jobs(inputs: Iterable[Input | Found], scope: Scope = WHOLE) -> Iterator[Job]:
    for job in plan_files(inputs, scope):
        yield from _member_jobs(job, scope) if job.wanted == "members" else [job]


def plan_files(inputs: Iterable[Input | Found], scope: Scope = WHOLE) -> Iterator[Job]:
    """Quick, because an archive is one job, which wants its members."""
    paths = (given if isinstance(given, Found) else os.fspath(given) for given in inputs)
    for found in find_recordings(paths, probe=False):
        path = str(found.path)
        if isinstance(found, Skipped):
            yield Job(path=path, location=os.path.realpath(path), skipped=found.reason)
        elif is_stream(path):
            yield scope.offered(Job(path=path, location=path, live=True), may_be_raw=True)
        elif _may_be_archive(found.path):
            yield replace(file_job(path, found.path, certain=found.certain), wanted="members")
        else:
            raw = found.certain and found.path.suffix.lower() not in MEDIA_SUFFIXES
            yield scope.offered(file_job(path, found.path, found.certain), may_be_raw=raw)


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


def _member_jobs(archive: Job, scope: Scope) -> Iterator[Job]:
    """If the archive has a fault, a job to decode it as a whole comes last, and ends with that fault."""
    with borrowed_decoder() as decoder:
        *_, ending = decoder.read(archive)
    assert isinstance(ending, Ending)
    members = [Member(*member) for member in ending.members] or [Member("")]
    total = sum(member.size + 1 for member in members)
    for member in members:
        suffix = PurePosixPath(member.name).suffix.lower()
        job = Job(
            path=joined(archive.path, member.name),
            location=archive.location,
            member=joined(archive.member, member.name),
            size=archive.size * (member.size + 1) // total,
            certain=member.certain or suffix in ARCHIVE_SUFFIXES,
            skipped=None if archive.certain and not member.name else member.skipped,
        )
        yield scope.offered(job, may_be_raw=False)


def is_stream(given: Input) -> bool:
    try:
        return os.fspath(given) == STANDARD_INPUT or stat.S_ISFIFO(Path(given).stat().st_mode)
    except OSError:
        return False  # the decoder reports the cause
