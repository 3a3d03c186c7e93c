"""Decompress within limits, and in linear time whatever the order of reading."""

import io
import tempfile
from pathlib import Path
from typing import IO, Any

from trace_cli.audio.info import AudioError
from trace_cli.writing import writing_to

MAX_MEMBERS = 500_000
MAX_RATIO = 100
FREE_BYTES = 256 << 20  # beyond the ratio, since digital silence shrinks a thousandfold
CHUNK = 1 << 20
_LOOK_BEHIND = 16 << 20
_PASSES = 3


class Allowance:
    """What an archive of `size` bytes may hold. One inside another also draws on the outer one's."""

    def __init__(self, size: int, outer: Allowance | None = None) -> None:
        self._most_bytes, self._outer = FREE_BYTES + MAX_RATIO * size, outer
        self._members = self._declared = self._inflated = 0

    def spend(self, members: int = 0, declared: int = 0, inflated: int = 0) -> None:
        """Declared sizes refuse a bomb before any work. Inflated ones stop what declares nothing."""
        self._members += members
        self._declared += declared
        self._inflated += inflated
        if refusal := self.refusal():
            raise refusal
        if self._outer:
            self._outer.spend(members, declared, inflated)

    def refusal(self) -> AudioError | None:
        if self._members > MAX_MEMBERS:
            excess = f"has over {MAX_MEMBERS:,} members"
        elif max(self._declared, self._inflated) > self._most_bytes:
            excess = f"expands to over {MAX_RATIO} times its size"
        else:
            return None
        return AudioError("over_limit", f"The archive {excess}. Extract the recordings, and scan those.")


class View(io.RawIOBase):
    """A file with a position of its own. `file` may be swapped for another that holds the same bytes."""

    reads = 0  # by all views, as a sign of progress

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.file.seek(self.position)
        self.position = self.file.seek(offset, whence)
        return self.position

    def readinto(self, buffer: Any) -> int:
        self.file.seek(self.position)
        data = self.file.read(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        View.reads += 1
        return len(data)


class Inflated:
    """A compressed stream, which can only go forward, as a file that can seek.

    A scan reads in order, and needs only the latest bytes. A step back beyond those starts another pass.
    The last pass allowed keeps everything in a temporary file, so no order of reading needs more.
    """

    def __init__(self, stream: io.BufferedIOBase, allowance: Allowance) -> None:
        self._stream, self._allowance = stream, allowance
        self._position = self._end = self._furthest = 0
        self._passes = 1
        self._latest = bytearray()
        self._all: IO[bytes] | None = None
        self._fault: Exception | None = None

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int) -> int:
        self._position = offset
        return offset

    def read(self, size: int) -> bytes:
        if not self._all and self._position < self._end - len(self._latest):
            self._stream.seek(0)
            self._latest.clear()
            self._passes, self._end, self._fault = self._passes + 1, 0, None
            self._all = tempfile.TemporaryFile() if self._passes == _PASSES else None  # noqa: SIM115
        while self._end < self._position + size and (data := self._more()):
            self._keep(data)
        if self._all:
            self._all.seek(self._position)
            data = self._all.read(size)
        else:
            start = self._position - self._end + len(self._latest)
            data = bytes(self._latest[start : start + size])
        self._position += len(data)
        return data

    def _more(self) -> bytes:
        if self._fault:  # a decompressor that has failed may answer anything next
            raise self._fault
        try:
            data = self._stream.read1(CHUNK)
            self._allowance.spend(inflated=max(0, self._end + len(data) - self._furthest))
        except Exception as error:
            self._fault = error
            raise
        return data

    def _keep(self, data: bytes) -> None:
        if self._all:
            self._all.seek(self._end)
            write_temporary(self._all, data)
        else:
            self._latest += data
            del self._latest[: -max(_LOOK_BEHIND, self._end + len(data) - self._position)]
        self._end += len(data)
        self._furthest = max(self._furthest, self._end)


def write_temporary(file: IO[bytes], data: bytes) -> None:
    with writing_to(Path(tempfile.gettempdir())):
        file.write(data)
        file.flush()
