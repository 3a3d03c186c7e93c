"""Bytes that come from a caller rather than from a file, on their way to a decoder."""

import hashlib
import io
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO

from trace_cli.audio.messages import STANDARD_INPUT, Ending, Job
from trace_cli.audio.windows import Window

_PIECE_BYTES = 1 << 16
_SIZE_BYTES = 4
_START_BYTES = 8 << 20


def pieces_of(file: BinaryIO) -> Iterator[bytes]:
    """Each as soon as it is there: `read` would wait for a full buffer."""
    return iter(partial(getattr(file, "read1", file.read), _PIECE_BYTES), b"")


class Inflow:
    """A job's bytes as they arrive. A source that fails ends there, and `failure` says why."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._first_byte = 0.0
        self._error: Exception | None = None
        self.starved = False  # a stream may pause for any length of time

    def __iter__(self) -> Iterator[bytes]:
        self.starved = True
        try:
            with ExitStack() as stack:
                if (stream := self._job.stream) is None:
                    source = 0 if self._job.location == STANDARD_INPUT else self._job.location
                    stream = pieces_of(stack.enter_context(open(source, "rb", 0, closefd=source != 0)))
                for data in stream:
                    self.starved, self._first_byte = False, self._first_byte or time.monotonic()
                    for at in range(0, len(data), _PIECE_BYTES):
                        yield data[at : at + _PIECE_BYTES]
                    self.starved = True
        except Exception as error:
            self._error = error
        finally:
            self.starved = False

    def due(self, window: Window) -> float:
        """Live audio that is piped in faster than it plays is not late for having queued."""
        return max(time.monotonic(), self._first_byte + window.end if self._job.live else 0.0)

    def failure(self) -> Ending | None:
        """Input that cannot be read is the recording's error. Any other is the caller's, and is raised."""
        if isinstance(error := self._error, OSError):
            return Ending(self._job, reason="unreadable", message=f"{error.strerror or error}.")
        if error:
            raise error
        return None


class Pump:
    """Sends an inflow down a pipe in frames, each after its size. An empty one ends it, not the pipe."""

    def __init__(self, inflow: Inflow, write: Callable[[bytes], bool]) -> None:
        self._write = write
        self._writing = threading.Lock()
        self._open = True
        self._ended = False
        threading.Thread(target=self._run, args=(inflow,), daemon=True).start()

    def end(self) -> None:
        """From any thread. Once it returns, the pipe is free for the next job."""
        self._open = False
        with self._writing:
            if not self._ended:
                self._ended = True
                self._write(bytes(_SIZE_BYTES))

    def _run(self, inflow: Inflow) -> None:
        for data in inflow:
            with self._writing:
                if not (self._open and self._write(len(data).to_bytes(_SIZE_BYTES) + data)):
                    break
        self.end()


def unframed(pipe: BinaryIO) -> Iterator[bytes]:
    """What a `Pump` sent."""
    while size := int.from_bytes(pipe.read(_SIZE_BYTES)):
        yield pipe.read(size)


class Hashed(io.RawIOBase):
    """Pieces as a file that cannot seek, hashed as it is read."""

    def __init__(self, pieces: Iterable[bytes], kept: int = _START_BYTES) -> None:
        self._kept = kept
        self._pieces = iter(pieces)
        self._rest = memoryview(b"")
        self.digest = hashlib.sha256()
        self.count = 0
        self.start = io.BytesIO()  # all of a short stream, whose signature can then be checked

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        data, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(data)] = data
        self.digest.update(data)
        self.start.write(data[: max(0, self._kept - self.count)])
        self.count += len(data)
        return len(data)

    def sha256(self) -> str:
        """Of all of it: what follows the audio is part of the evidence too."""
        while self.read(_PIECE_BYTES):
            pass
        return self.digest.hexdigest()
