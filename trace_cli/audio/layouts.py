"""Where each container's own framing says that it ends, and which of its bytes are not sound.

FFmpeg stops where a header tells it to, and says nothing of what follows. A layout is a generator of
offsets up to which its part surely extends, so that a pipe is looked at only just ahead of the decoder.
"""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from trace_cli.audio.headerless import Raw
from trace_cli.audio.signatures import (
    AFTER_SAMPLES,
    CLUSTER,
    FILE_START,
    HEAD_BYTES,
    SIZEABLE,
    WAV_START,
    is_filler,
)
from trace_cli.audio.source import ENDLESS, KEPT_BYTES, Source

Layout = Callable[["Part"], Generator[int, None, int]]  # returns the offset at which the next part begins
_LARGEST_METADATA = 64 << 20


class Extent(NamedTuple):
    start: int
    end: int
    media: bool  # holds packets, as against indexes, tags and the like


class Part:
    """One of the files that a file is made of; nearly always the only one. Offsets are the whole file's."""

    def __init__(self, source: Source, start: int, kind: str, layout: Layout, raw: Raw | None = None) -> None:
        self.source, self.start, self.kind, self.raw = source, start, kind, raw
        self.end = start  # as far as is known
        self.extents: deque[Extent] = deque()
        self.patch = (0, b"")  # what the decoder reads in place of a size that may be wrong
        self.bounded = kind not in ("", "au")  # whether a header vouches for the length of its samples
        self.overrun = self.cut_short = False  # whether they go on past that length, or end before it
        self._steps = layout(self)
        self._after: int | None = None

    def read(self, at: int, size: int) -> bytes:
        """Up to `size` bytes, as the decoder is to see them."""
        self._extend(ENDLESS if self.source.seekable else at)
        data = self.source.read(at, 1, min(size, self.end - at)) if at < self.end else b""
        where, patch = self.patch
        if at < where + len(patch) and where < at + len(data):
            before, after = data[: max(0, where - at)], data[where + len(patch) - at :]
            data = (before + patch[max(0, at - where) :] + after)[: len(data)]
        return data

    def finish(self) -> int:
        """Settles `end`, and gives the offset of the next part."""
        self._extend(ENDLESS)
        assert self._after is not None
        return self._after

    def note(self, start: int, end: int, media: bool) -> None:
        if self.extents and self.extents[-1][1:] == (start, media):
            start = self.extents.pop().start
        self.extents.append(Extent(start, end, media))

    def _extend(self, past: int) -> None:
        while self._after is None and (self.end <= past or past == ENDLESS):
            try:
                self.end = next(self._steps)
            except StopIteration as stop:
                self._after, self.end = stop.value, min(self.end, self.source.size)


def to_the_end(part: Part) -> Generator[int, None, int]:
    yield ENDLESS
    part.source.reaches(ENDLESS)  # a pipe's size is known once it is drained
    return part.source.size


def to_the_next_file(part: Part) -> Generator[int, None, int]:
    """For formats that would take any bytes for sound."""
    end = yield from part.source.search(FILE_START, part.start + (HEAD_BYTES // 2 if part.kind else 1))
    yield end
    return end


# WAV and its relatives: named chunks, of which one holds all the samples.


@dataclass(frozen=True)
class _Chunks:
    first: int
    order: Literal["little", "big"]
    samples: bytes = b"data"
    name_bytes: int = 4
    size_bytes: int = 4
    counts_header: bool = False
    alignment: int = 2
    size_at: int | None = None  # where the samples' size is, if not in their chunk
    unknown: int = 0xFFFFFFFF  # a size that makes FFmpeg read to the end

    @property
    def header(self) -> int:
        return self.name_bytes + self.size_bytes

    def size(self, field: bytes) -> int:
        return max(0, int.from_bytes(field, self.order) - self.counts_header * self.header)

    def padded(self, size: int) -> int:
        return size + -size % self.alignment


_CHUNKED = {
    "wav": _Chunks(12, "little"),
    "rifx": _Chunks(12, "big"),
    "rf64": _Chunks(12, "little", size_at=28, unknown=1 << 48),
    "w64": _Chunks(
        40, "little", name_bytes=16, size_bytes=8, counts_header=True, alignment=8, unknown=1 << 48
    ),
    "aiff": _Chunks(12, "big", samples=b"SSND", unknown=0xFFFFFF00),
    "caf": _Chunks(8, "big", size_bytes=8, alignment=1, unknown=(1 << 64) - 1),
}
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")


def _chunked(form: _Chunks, part: Part) -> Generator[int, None, int]:
    source, at = part.source, part.start + form.first
    unknown = form.unknown.to_bytes(8 if form.size_at else form.size_bytes, form.order)
    if form.size_at:
        part.patch = (part.start + form.size_at, unknown)
    while not (head := source.read(at, form.header)).startswith(form.samples):
        if len(head) < form.header or not any(head):
            return (yield from to_the_end(part))
        at += form.header + form.padded(form.size(head[form.name_bytes :]))
        yield at
    part.note(part.start, ENDLESS, media=False)  # whatever of it is not samples is a named chunk
    if not form.size_at:
        part.patch = (at + form.name_bytes, unknown)
    size, at = form.size(source.read(part.patch[0], len(unknown))), at + form.header
    part.bounded = not is_placeholder(size)
    yield at
    if part.bounded:
        declared = at + size
        at = yield from source.search(WAV_START, at, declared)
        part.cut_short = source.size + 64 < declared and at == source.size
        if at == declared:
            # Not every writer pads.
            nexts = (declared + form.padded(size) - size, declared)
            after = next((each for each in nexts if _metadata_length(form, source, each)), None)
            part.overrun = after is None and _samples_follow(source, at)
            at = after or at
            part.bounded = not part.overrun
    if not part.bounded:
        at = yield from source.search(AFTER_SAMPLES, at)
    yield min(at, declared) if part.bounded else at
    while length := _metadata_length(form, source, at):
        at += length
    if part.bounded and source.seekable:  # the header was right, and what follows may describe the samples
        part.patch = (0, b"")
        yield at
    part.bounded &= not part.cut_short  # another file may have been added where it broke off
    return at


def is_placeholder(size: int) -> bool:
    """What writers that cannot seek put for a size."""
    return size == 0 or size >= 1 << 48 or any(abs(size - top) <= 0x10000 for top in (1 << 31, 1 << 32))


def _metadata_length(form: _Chunks, source: Source, at: int) -> int:
    head = source.read(at, HEAD_BYTES)
    size = form.size(head[form.name_bytes : form.header])
    named = _CHUNK_NAME.match(head) and not head.startswith(form.samples) and not FILE_START.match(head)
    if not named or size > _LARGEST_METADATA:
        return 0
    # Samples can spell a name too, so the chunk must fit, or be of a known kind if a pipe cannot show that.
    in_sight = source.seekable or size <= KEPT_BYTES // 2
    real = source.reaches(at + form.header + size) if in_sight else AFTER_SAMPLES.match(head)
    return form.header + form.padded(size) if real else 0


def _samples_follow(source: Source, at: int) -> bool:
    """As against nothing, padding, a tag or another file."""
    limit = ENDLESS if source.seekable else at + KEPT_BYTES // 2
    while len(ahead := source.read(at, SIZEABLE)) == SIZEABLE and at < limit:
        ahead = source.read(at, SIZEABLE + HEAD_BYTES)
        if FILE_START.search(ahead) or AFTER_SAMPLES.search(ahead):
            return False
        if not is_filler(ahead):
            return True
        at += SIZEABLE
    return at >= limit


# MP4, Ogg, Matroska, AVI and FLV: a row of units, each of which gives its own length.

_Measure = Callable[[Part, int], tuple[int, bool] | None]  # a unit's length, and whether it is media


def _units(measure: _Measure, resumption: bytes | None, part: Part) -> Generator[int, None, int]:
    """Bytes that are no unit stay in the part, up to where the units resume or another file begins."""
    source, at = part.source, part.start
    landmark = re.compile(b"|".join(filter(None, [FILE_START.pattern, resumption])), re.DOTALL)
    while (head := source.read(at, HEAD_BYTES)) and (at == part.start or not FILE_START.match(head)):
        if unit := measure(part, at):
            part.note(at, at + unit[0], media=unit[1])
            at += unit[0]
        else:
            at = yield from source.search(landmark, at + 1)
        yield at
    return at


_BOX_NAME = re.compile(rb"[ -~\xa9]{4}")


def box_at(source: Source, at: int) -> tuple[bytes, int, int] | None:
    """An MP4 box's name, and the offsets of its content and of its end."""
    head = source.read(at, 16)
    size, name, header = int.from_bytes(head[:4]), head[4:8], 8
    if size == 1:
        size, header = int.from_bytes(head[8:]), 16
    if not _BOX_NAME.fullmatch(name) or 0 < size < header:
        return None
    return name, at + header, at + size if size else ENDLESS


def boxes(source: Source, at: int, end: int = ENDLESS) -> Iterator[tuple[bytes, int, int]]:
    while at < end and (box := box_at(source, at)):
        yield box
        at = box[2]


def _box(part: Part, at: int) -> tuple[int, bool] | None:
    name, _, end = box_at(part.source, at) or (b"", 0, ENDLESS)
    room = part.source.size if part.source.seekable else at + 4 * _LARGEST_METADATA
    # Media with no length vouches for nothing, so it is left to its packets to account for.
    return (end - at, name == b"mdat") if end <= room or (name == b"mdat" and end < ENDLESS) else None


def _page(part: Part, at: int) -> tuple[int, bool] | None:
    """The pages that open a link's streams are one unit, so that the next such page opens another link."""
    source, end = part.source, at
    while len(head := source.read(end, 27)) == 27 and head.startswith(b"OggS\0"):
        opens = head[5] & 2
        if end > at and not opens:
            break
        end += 27 + head[26] + sum(source.read(end + 27, head[26]))
        if not opens:
            break
    return (end - at, source.reaches(end)) if end > at else None  # a cut page is truncation, not a stray


_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_IN_CLUSTER = {0xE7, 0xA7, 0xAB, 0xA3, 0xA0, 0x5854}
# The EBML header, SeekHead, Info, Tracks, Cues, Attachments, Chapters, Tags, Void and CRC-32.
_METADATA = {0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367}
_METADATA |= {0xEC, 0xBF}


def _element(part: Part, at: int) -> tuple[int, bool] | None:
    head = part.source.read(at, 12).ljust(20, b"\0")
    name_bytes = 9 - head[0].bit_length()
    header = name_bytes + (size_bytes := 9 - head[name_bytes].bit_length())
    name, unknown = int.from_bytes(head[:name_bytes]), (1 << 7 * size_bytes) - 1
    size = int.from_bytes(head[name_bytes:header]) & unknown
    if name == _SEGMENT or (name == _CLUSTER and size == unknown):
        return header, False  # its children follow
    if name == _CLUSTER or (name in _IN_CLUSTER and size <= _LARGEST_METADATA):
        return header + size, True
    fits = at + header + size <= part.source.size and size != unknown
    return (header + size, False) if name in _METADATA and fits else None


def _riff(part: Part, at: int) -> tuple[int, bool] | None:
    head = part.source.read(at, 12)
    size = int.from_bytes(head[4:8], "little")
    if not head.startswith(b"RIFF") or head[8:] not in (b"AVI ", b"AVIX") or is_placeholder(size):
        return None
    part.cut_short = at + size > part.source.size + 64
    return 8 + size + size % 2, False  # its index lies within it


def _flv_tag(part: Part, at: int) -> tuple[int, bool] | None:
    if at == part.start:
        return 13, False
    head = part.source.read(at, 11)
    is_tag = head[0] in (8, 9, 18) and head[8:] == bytes(3)  # sound, picture or metadata, in stream 0
    return (15 + int.from_bytes(head[1:4]), head[0] != 18) if is_tag else None


LAYOUTS: dict[str, Layout] = {
    **{kind: partial(_chunked, form) for kind, form in _CHUNKED.items()},
    "mp4": partial(_units, _box, rb"\0\0..moof"),
    "ogg": partial(_units, _page, rb"OggS\0"),
    "matroska": partial(_units, _element, CLUSTER.pattern),
    "flv": partial(_units, _flv_tag, None),
    "avi": partial(_units, _riff, None),
    **dict.fromkeys(("au", "amr", "silk"), to_the_next_file),
}
