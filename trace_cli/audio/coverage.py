"""Find the bytes of a part that were neither decoded nor explained."""

from collections.abc import Iterator
from dataclasses import dataclass

from trace_cli.audio.layouts import Part
from trace_cli.audio.signatures import FILE_START, SIZEABLE, TAG, is_filler, tag_length
from trace_cli.audio.source import LONGEST_MATCH

# Frames and nothing else, so that bytes which are no frame reach the decoder as bad packets.
BARE_FORMATS = frozenset(
    {"mp3", "aac", "loas", "flac", "ac3", "eac3", "dts", "amr", "amrnb", "amrwb", "gsm", "silk"}
)
_MAPPED_FORMATS = frozenset({"mov", "matroska", "ogg", "avi", "flv"})  # those that have a layout
_HEADED_FORMATS = frozenset({"ogg", "flac", "silk", "avi"})  # any amount of tags may precede their packets
_UNINDEXED_FORMATS = frozenset({"mpegts", "mpeg", "tta", "wv", "voc"})
_FRAMING = 300  # bytes between packets: an Ogg page's header at its longest
_RUN_BREAK = SIZEABLE // 2  # stray bytes can pass for a frame or two
_INDEX_SHARE = 0.02  # of a part, for an index that follows the packets in a format with no layout


@dataclass
class Run:
    start: int
    end: int
    count: int = 0  # of its bytes that may hold sound


class Coverage:
    """Is told of each packet of every stream, and examines the holes between them as they close.

    Beside video, the inside of a media box is not examined: edits and cameras leave unused pictures there.
    """

    def __init__(self, part: Part, format: str, streams: int = 1) -> None:
        self._part, self._alone = part, streams == 1
        self._exact = not format or format in BARE_FORMATS | _MAPPED_FORMATS
        self._headed = format in _HEADED_FORMATS or not self._exact
        self._framing = 0 if format in BARE_FORMATS else _FRAMING
        self._index_share = 0.0 if format in _UNINDEXED_FORMATS else _INDEX_SHARE
        self._latest = self._cursor = part.start  # where the last packet was said to be, and where it ended
        self._tag_end = self._largest = 0
        self._runs: list[Run] = []
        self.reach = part.start
        self.skipped = False  # whether the demuxer has passed over bytes that should have been packets

    def add(self, position: int | None, size: int, used: int | None = None) -> None:
        """`used` is how many of its bytes were audio. Packets in one page give its position, or none."""
        start = self._cursor
        if position is not None:
            position += self._part.start
            start = start if self._latest <= position <= start else position
            self._latest = position
        self._cursor = start + size
        if not (size := size if used is None else used):
            return
        if self._headed:
            self._headed, self.reach = False, start
        if start > self.reach + self._framing:
            self.skipped |= any(b - a > _FRAMING for a, b in self._unmapped(start, media=False))
            if self._exact:
                self._examine(start)
        self.reach, self._largest = max(self.reach, start + size), max(self._largest, size)
        extents = self._part.extents
        while extents and extents[0].end <= self.reach:
            extents.popleft()

    def refuse(self, size: int) -> None:
        """The last packet was not decoded. A large one may hold far more than the time that it claims."""
        if size >= SIZEABLE:
            self._runs.append(Run(self._cursor - size, self._cursor, size))

    def finish(self, truncated: bool = False) -> list[Run]:
        """The sizeable runs. A truncated part may end in a piece of a packet."""
        part, allowance = self._part, self._largest * truncated
        part.finish()
        if not self._exact and not FILE_START.search(part.source.read(self.reach, 1, 1 << 20)):
            allowance += self._largest // 8 + int(self._index_share * (part.end - part.start))
        self._examine(part.end)
        if self._runs and self._runs[-1].end == part.end and self._runs[-1].count < SIZEABLE + allowance:
            self._runs.pop()
        return [run for run in self._runs if run.count >= SIZEABLE]

    def _unmapped(self, stop: int, media: bool) -> Iterator[tuple[int, int]]:
        """The pieces of the hole before `stop` that lie outside the layout's metadata, and `media`."""
        at = self.reach
        for extent in self._part.extents:
            if extent.start >= stop:
                break
            if media or not extent.media:
                if at < extent.start:
                    yield at, extent.start
                at = max(at, extent.end)
        if at < stop:
            yield at, stop

    def _examine(self, stop: int) -> None:
        for start, end in self._unmapped(stop, media=not self._alone):
            if not self._runs or start > self._runs[-1].end + _RUN_BREAK:
                if self._runs and self._runs[-1].count < SIZEABLE:
                    self._runs.pop()
                self._runs.append(Run(start, end))
            self._runs[-1].end = end
            self._runs[-1].count += self._unexplained(start, end)

    def _unexplained(self, at: int, end: int) -> int:
        """How many of these bytes are neither tags nor filler."""
        count = 0
        while (at := max(at, self._tag_end)) < end:
            size = min(SIZEABLE, end - at)
            data = self._part.source.read(at, size, size + LONGEST_MATCH)
            if not data or count > 32 * SIZEABLE:  # long gone from a pipe, or plainly no tag
                return count + end - at
            if (tag := TAG.search(data)) and tag.start() < size:
                size = tag.start()
                self._tag_end = at + size + tag_length(data[size:])
            count += 0 if is_filler(data[:size]) else len(data[:size].strip(b"\0"))
            at += size
        return count


def unopened(part: Part) -> list[Run]:
    """Of a part that gave no packets, and whose layout therefore vouches for nothing."""
    part.finish()
    part.extents.clear()
    return Coverage(part, "").finish()
