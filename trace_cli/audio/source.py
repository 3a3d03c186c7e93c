"""Bytes by their offset, from a file or from a pipe."""

import io
import re
import tempfile
from collections.abc import Generator
from typing import BinaryIO

from trace_cli.audio.expansion import write_temporary
from trace_cli.audio.info import AudioError

MAX_SPOOL_BYTES = 16 << 30
KEPT_BYTES = 4 << 20  # of a pipe's past
ENDLESS = 1 << 62
LONGEST_MATCH = 32
_BLOCK = 1 << 16


class Source:
    """A pipe is read no further than is asked, and what lies over `KEPT_BYTES` back reads as empty."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.seekable = file.seekable()
        self.size = file.seek(0, io.SEEK_END) if self.seekable else ENDLESS  # until a pipe ends
        # On a pipe `read` would wait for a full buffer, which is a second of live audio or more.
        self._read_some = getattr(file, "read1", file.read)
        self._held, self._kept = bytearray(), KEPT_BYTES
        self._base = 0  # the offset of what is held or spooled
        self._spool: BinaryIO | None = None

    def read(self, at: int, least: int, most: int = 0) -> bytes:
        """Waits for `least` bytes, and gives up to `most` if they are at hand. Fewer at the end."""
        most = max(least, most)
        if at >= self.size:
            return b""
        while not self.seekable and self._base + len(self._held) < min(at + least, self.size):
            self._receive()
        if at < self._base:
            return b""
        if self.seekable:
            self._file.seek(at - self._base)
            return self._file.read(most)
        return bytes(self._held[at - self._base : at - self._base + most])

    def reaches(self, end: int) -> bool:
        return bool(self.read(end - 1, 1))

    def search(self, pattern: re.Pattern[bytes], at: int, stop: int = ENDLESS) -> Generator[int, None, int]:
        """Yields offsets before which nothing matches. Returns that of the match, of `stop` or of the end."""
        while at < stop:
            data = self.read(at, 2 * LONGEST_MATCH, _BLOCK)
            if data.lstrip(b"\0") and (match := pattern.search(data)):
                return min(at + match.start(), stop)
            if len(data) < 2 * LONGEST_MATCH:
                return min(at + len(data), stop)
            at = min(at + len(data) - LONGEST_MATCH, stop)
            yield at
        return stop

    def keep_little(self) -> None:
        """For bytes that nothing looks back at, of which one process may read hundreds of streams."""
        self._kept = 2 * _BLOCK

    def spool(self) -> None:
        """Copy the rest of a pipe to a private file, in which one can seek."""
        self._spool = spool = tempfile.TemporaryFile()  # noqa: SIM115
        data = bytes(self._held)
        while data:
            write_temporary(spool, data)
            if spool.tell() > MAX_SPOOL_BYTES:
                raise AudioError(
                    "over_limit", f"A piped MP4 is limited to {MAX_SPOOL_BYTES >> 30} GB. Scan it as a file."
                )
            data = self._file.read(1 << 20)
        self._file, self.seekable, self.size = spool, True, self._base + spool.tell()

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _receive(self) -> None:
        data = self._read_some(_BLOCK)
        self._held += data
        if not data:
            self.size = self._base + len(self._held)
        if (spent := len(self._held) - self._kept) > 0:
            del self._held[:spent]
            self._base += spent
