"""The marks that FFmpeg does not give: Content Credentials, XMP and RIFF's AIGC chunk.

Only the places where containers keep these are read, so a file without any costs a few small reads.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.layouts import boxes
from trace_cli.audio.signatures import HEAD_BYTES, kind_of, tag_length
from trace_cli.audio.source import Source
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
    source, signed, allowed = Source(file), False, _MOST_BYTES
    places = list(islice(_places(source), _MOST_PLACES))
    if places and not whole:
        info.warn("The stream is too long for Content Credentials to be checked. Scan it as a file.")
    for name, start, end in places:
        if name not in _MEDIA:
            data = source.read(start, min(end - start, source.size, allowed))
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


def _places(source: Source) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and end of each tag, chunk or box."""
    at = 0
    while (kind := kind_of(head := source.read(at, HEAD_BYTES))) == "id3":
        yield b"ID3", at, (at := at + tag_length(head))
    if kind == "mp4":
        for box in boxes(source, at):
            yield from boxes(source, *box[1:]) if box[0] == b"moov" else [box]
    elif kind in ("wav", "avi"):
        at += 12
        while len(head := source.read(at, 8)) == 8:
            size = int.from_bytes(head[4:], "little")
            yield head[:4], at + 8, at + 8 + size
            at += 8 + size + size % 2
