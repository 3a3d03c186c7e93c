"""Divide a file into the files that were joined to make it."""

from collections.abc import Iterator

from trace_cli.audio.headerless import RAW_FORMATS, SHARED_SUFFIXES, at_rate, named_format
from trace_cli.audio.info import AudioError
from trace_cli.audio.layouts import LAYOUTS, Part, boxes, to_the_end, to_the_next_file
from trace_cli.audio.messages import Reading
from trace_cli.audio.signatures import FRAME_SYNC, HEAD_BYTES, SIZEABLE, is_text, kind_of, tag_length
from trace_cli.audio.source import KEPT_BYTES, Source

STRAY = "stray"  # the kind of a part that is no file


def parts(source: Source, reading: Reading) -> Iterator[Part]:
    """The first is always there, and is never stray."""
    part = first_part(source, reading)
    while True:
        yield part
        at = part.finish()
        if not (head := source.read(at, HEAD_BYTES)):
            return
        is_file = kind_of(head) or FRAME_SYNC.match(head)
        part = _part_at(source, at) if is_file else Part(source, at, STRAY, to_the_next_file)


def first_part(source: Source, reading: Reading) -> Part:
    """A signature outranks a file's extension, but not a format that the user gave."""
    if not (head := source.read(0, HEAD_BYTES)):
        raise AudioError("empty_file", "The file is empty.")
    named = named_format(reading.path)
    if reading.raw_format or (reading.raw_rate and not named):
        source.keep_little()
        return Part(
            source, 0, "", to_the_end, at_rate(RAW_FORMATS[reading.raw_format or "s16le"], reading.raw_rate)
        )
    if named and not kind_of(head) and not _is_namesake(source, reading.path):
        return Part(source, 0, "", to_the_next_file, at_rate(named, reading.raw_rate))
    return _part_at(source, 0)


def _is_namesake(source: Source, path: str) -> bool:
    """Whether it is another kind of file with a telephone format's extension."""
    head = source.read(0, SIZEABLE)
    return path.lower().endswith(tuple(SHARED_SUFFIXES)) and (head.startswith(b"VOX ") or is_text(head))


def _part_at(source: Source, start: int) -> Part:
    at = start
    while (kind := kind_of(head := source.read(at, HEAD_BYTES))) == "id3":
        at += tag_length(head)
    if not kind and source.read(start, 1):
        # MP3's tags can say how to trim it. Those of a pipe may be too long to have been kept.
        return Part(source, start, "id3" if at > start else "", to_the_end)
    if kind == "mp4" and not source.seekable and not _index_leads(source, at):
        source.spool()
    return Part(source, at, kind, LAYOUTS.get(kind, to_the_end))


def _index_leads(source: Source, start: int) -> bool:
    """Only such an MP4 can be streamed."""
    for name, _, end in boxes(source, start):
        if name in (b"moov", b"mdat") or end > start + KEPT_BYTES // 2:
            return name == b"moov"
    return False
