"""The marks that FFmpeg does not give: Content Credentials, XMP and RIFF's AIGC chunk.

Only the places where containers keep these are read, so a file without any costs a few small reads.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.tags import with_tags, xmp_fields
from trace_cli.verdict import Credentials

_MOST_PLACES = 256
_MOST_BYTES = 64 << 20
_MEDIA = (b"data", b"LIST", b"idx1", b"mdat", b"moof", b"trak")
_MANIFEST_SIGNS = (b"jumdc2pa", b"dcterms:provenance")  # one that is held, or one at an address


def add_embedded_marks(
    info: AudioInfo, file: BinaryIO, trust: str, whole: bool, checkpoint: Callable[[], None]
) -> None:
    """Nothing in a manifest may cost a file its verdict, so `info` is complete at `checkpoint` too.

    `file` is only the start of the evidence, unless `whole`.
    """
    signed, allowed = False, _MOST_BYTES
    for name, start, end in islice(_places(file), _MOST_PLACES):
        if name not in _MEDIA:
            data = _read(file, start, min(end - start, allowed))
            allowed -= len(data)
            signed |= any(sign in data for sign in _MANIFEST_SIGNS)
            label = [("AIGC", data.rstrip(b"\0").decode(errors="replace"))] if name == b"AIGC" else []
            info.marks = with_tags(info.marks, [*label, *xmp_fields(data)])
    if not signed:
        return
    problem = "They cannot be read." if whole else "The stream is too long to check. Scan it as a file."
    info.marks.insert(0, Credentials.unread(problem, trust))
    if whole:
        checkpoint()
        with suppress(Exception):
            from trace_cli.audio.credentials import read_credentials

            info.marks[:1] = filter(None, [read_credentials(file, trust)])


def _places(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and end of each tag, chunk or box."""
    at, size = 0, file.seek(0, 2)
    while (head := _read(file, at, 12)).startswith(b"ID3"):
        yield b"ID3", at, (at := at + 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])))
    if head[4:8] == b"ftyp":
        for box in _boxes(file, at, size):
            yield from _boxes(file, *box[1:]) if box[0] == b"moov" else [box]
    elif head.startswith(b"RIFF"):
        at += 12
        while len(head := _read(file, at, 8)) == 8:
            size = int.from_bytes(head[4:], "little")
            yield head[:4], at + 8, at + 8 + size
            at += 8 + size + size % 2


def _boxes(file: BinaryIO, at: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    while at < end:
        head = _read(file, at, 16)
        size, header = (
            (int.from_bytes(head[8:]), 16) if head[:4] == b"\0\0\0\1" else (int.from_bytes(head[:4]), 8)
        )
        if size < header or at + header > end:
            return
        yield head[4:8], at + header, (at := min(at + size, end))


def _read(file: BinaryIO, at: int, size: int) -> bytes:
    file.seek(at)
    return file.read(size)
