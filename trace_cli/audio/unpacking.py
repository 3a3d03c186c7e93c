"""List an archive, and open its members one at a time. Only a decoding process does this.

A member is copied to memory, or if large to a temporary file that has no name.
"""

import io
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import BinaryIO, NoReturn

from trace_cli.audio.archives import EXTRACT_IT, HEAD_BYTES, Entry, entries, is_archive, reading_archive
from trace_cli.audio.expansion import CHUNK, Allowance, View, write_temporary
from trace_cli.audio.finding import COMPANION, DOCUMENT_SUFFIXES, MEDIA_SUFFIXES, is_companion
from trace_cli.audio.info import AudioError
from trace_cli.audio.members import SEPARATOR, MemberNames, joined
from trace_cli.audio.messages import Job, Member
from trace_cli.audio.source import MAX_SPOOL_BYTES

MAX_DEPTH = 4
_IN_MEMORY_BYTES = 32 << 20


class _Archive:
    """Goes no further through its entries than it must, since that may mean decompressing them."""

    def __init__(self, file: BinaryIO, name: str, depth: int, outer: Allowance | None = None) -> None:
        self.view, self.name, self.depth = View(file), name, depth
        self.allowance = Allowance(file.seek(0, io.SEEK_END), outer)
        self.entries = self._named()
        self._seen: dict[str, Entry] = {}
        self.fault: AudioError | None = None  # known once `entries` has ended

    def find(self, name: str) -> Entry:
        while name not in self._seen:
            if not (found := next(self.entries, None)):
                raise self.fault or AudioError("not_found", "The archive has no such member.")
            self._seen[found[0]] = found[1]
        return self._seen[name]

    def _named(self) -> Iterator[tuple[str, Entry]]:
        names = MemberNames()
        try:
            if self.depth > MAX_DEPTH:
                raise AudioError("over_limit", f"Archives are nested over {MAX_DEPTH} deep. {EXTRACT_IT}")
            for entry in entries(self.view, self.name, self.allowance):
                yield names.add(entry.name), entry
        except AudioError as fault:
            self.fault = fault


class Unpacker:
    """Keeps its place in the latest archive between jobs, though not the file: each job opens that again."""

    def __init__(self) -> None:
        self._identity: Hashable = None
        self._chain: list[_Archive] = []  # the outermost, and those that are open within it

    @contextmanager
    def opened(self, file: BinaryIO, job: Job, identity: Hashable) -> Iterator[BinaryIO]:
        """The job's member of `file`, or else `file` itself. `identity` changes when the file does."""
        if not job.member:
            if job.wanted == "members":
                self._identity, self._chain = None, []  # two large indexes might not fit in memory
            yield file
            return
        if identity != self._identity:
            self._identity, self._chain = identity, [_Archive(file, job.location, 1)]
        self._chain[0].view.file = file
        *inner, last = job.member.split(SEPARATOR)
        for depth, name in enumerate(inner, 1):
            if depth == len(self._chain) or self._chain[depth].name != name:
                del self._chain[depth:]
                self._chain.append(_Archive(_copied(self._chain[-1].find(name)), name, depth + 1))
        with _copied(self._chain[len(inner)].find(last)) as copy:
            yield copy


def list_members(file: BinaryIO, job: Job) -> list[Member]:
    """Those of archives within it too. One with an empty name stands for the archive itself."""
    return _listed(_archive_of(file, job))


def refuse_archive(file: BinaryIO, job: Job) -> NoReturn:
    """Says what is wrong with an archive that was given as a recording."""
    if job.stream is not None:
        message = "This is an archive, not a recording. Send its recordings one by one, or scan it as a file."
        raise AudioError("not_audio", message)
    archive = _archive_of(file, job)
    readable = [member for member in _listed(archive) if not member.skipped]
    if archive.fault:
        raise archive.fault
    if not readable:
        raise AudioError("not_audio", "This is an archive or a document, with no audio inside.")
    example = joined(job.path, max(readable, key=lambda member: member.certain).name)
    raise AudioError("not_audio", f"This is an archive, not a recording. Name a member, such as {example}.")


def _archive_of(file: BinaryIO, job: Job) -> _Archive:
    names = [job.location, *filter(None, job.member.split(SEPARATOR))]
    return _Archive(file, names[-1], len(names))


def _listed(archive: _Archive) -> list[Member]:
    """A document's parts are not evidence unless they are media, and its faults are not errors."""
    document = _suffix(archive.name) in DOCUMENT_SUFFIXES
    members: list[Member] = []
    for name, entry in archive.entries:
        if not document or _suffix(name) in MEDIA_SUFFIXES:
            members += _described(name, entry, archive)
        if archive.allowance.refusal():  # spent by an archive within it
            break
    if refusal := archive.allowance.refusal():
        members, archive.fault = [], refusal
    if archive.fault:
        return [*members, Member("", skipped=str(archive.fault) if document else None)]
    return members or [Member("", skipped="no audio inside")]


def _described(name: str, entry: Entry, within: _Archive) -> list[Member]:
    size, media = entry.size or 0, _suffix(name) in MEDIA_SUFFIXES
    if entry.open is None:
        return [Member(name, skipped="a link or a device, in an archive")]
    try:
        with reading_archive():
            head = entry.open().read(HEAD_BYTES)
        if is_companion(name, head):
            return [Member(name, skipped=COMPANION)]
        if media or not is_archive(head):
            return [Member(name, size, certain=media)]
        with _copied(entry) as copy:
            inner = _listed(_Archive(copy, name, within.depth + 1, within.allowance))
    except AudioError:
        return [Member(name, size)]  # reading it will report the cause
    return [each._replace(name=joined(name, each.name)) for each in inner]


def _copied(entry: Entry) -> BinaryIO:
    if entry.open is None:
        raise AudioError("unreadable", "It is a link or a device, which is never followed.")
    most = MAX_SPOOL_BYTES if entry.size is None else entry.size
    copy: BinaryIO = io.BytesIO()
    with reading_archive():
        source = entry.open()
        while max(most, copy.tell()) <= MAX_SPOOL_BYTES and (data := source.read(CHUNK)):
            if isinstance(copy, io.BytesIO) and copy.tell() >= _IN_MEMORY_BYTES:
                data = copy.getvalue() + data
                copy = tempfile.TemporaryFile()  # noqa: SIM115
            copy.write(data) if isinstance(copy, io.BytesIO) else write_temporary(copy, data)
            if entry.size is not None and copy.tell() > entry.size:
                raise ValueError("a member is larger than its index says")
    if max(most, copy.tell()) > MAX_SPOOL_BYTES:
        raise AudioError("over_limit", f"A member is limited to {MAX_SPOOL_BYTES >> 30} GB. {EXTRACT_IT}")
    copy.seek(0)
    return copy


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
