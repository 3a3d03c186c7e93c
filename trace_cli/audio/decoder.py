"""The caller's side of a decoding process. Users' files reach FFmpeg in no other way."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.messages import STANDARD_INPUT, Block, Ending, Job, Piece
from trace_cli.audio.windows import Window
from trace_cli.errors import TraceError

PATIENCE_SECONDS = 60.0
_TICK_SECONDS = 0.5
_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc gives each block of audio back to the kernel, and faults it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class Decoder:
    """A plain subprocess: `multiprocessing` would import the caller's script again, or fork its threads."""

    def __init__(self) -> None:
        search = os.pathsep.join(dict.fromkeys([*filter(None, sys.path), str(Path(__file__).parents[2])]))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "trace_cli.audio.worker", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": search, **_WORKER_ENVIRONMENT},
            # Ctrl-C is for the caller to handle. POSIX reads the first of these, and Windows the second.
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests: IO[bytes] = self._process.stdin
        self._replies: IO[bytes] = self._process.stdout
        self.close = weakref.finalize(self, _dispose, self._process)
        self.close.atexit = False  # a thread may be reading; the worker sees its parent go
        self._writing = threading.Lock()
        self._ready = self._listening = self._live = self._starved = self._hung = False
        self._silence = 0.0
        self._first_byte = 0.0
        self._input_error: OSError | None = None
        self._reading = self._killed = False
        threading.Thread(target=_keep_watch, args=(weakref.ref(self),), daemon=True).start()

    @property
    def usable(self) -> bool:
        return not (self._live or self._reading or self._killed) and self._process.poll() is None

    def read(self, job: Job) -> Iterator[Piece | Block | Ending]:
        """What the job wants, and then its `Ending`."""
        self._reading = True
        self._write(json.dumps({**vars(job), "stream": None}).encode() + b"\n")
        if job.live:
            self._live = True
            threading.Thread(target=self._pump, args=(job,), daemon=True).start()
        sha256 = None
        while reply := self._receive():
            self._ready = True
            sha256 = reply.get("sha256", sha256)
            if "window" in reply:
                window = Window(**reply["window"], samples=reply["samples"])
                # Audio that is piped in faster than it plays is not late for having queued.
                due = max(time.monotonic(), self._first_byte + window.end)
                yield Piece(job, window, sha256, reply["share"], due)
            elif "block" in reply:
                yield Block(**reply["block"], samples=reply["samples"].reshape(reply["channels"], -1).T)
            elif "end" in reply:
                self._reading = False
                yield self._ending(job, sha256, reply["end"])
                return
        self.kill()
        status = self._process.wait()
        if not self._ready and status > 0:
            raise TraceError("The decoding process could not start. Reinstall tracecli.")
        cause = f"made no progress for {PATIENCE_SECONDS:g} s" if self._hung else f"crashed (status {status})"
        yield Ending(job, sha256, reason="decoder_failed", message=f"The decoder {cause}.")

    def watch(self, seconds: float) -> None:
        """Called every `seconds`. Counting calls, not reading a clock, forgives a suspended command."""
        self._silence = self._silence + seconds if self._listening and not self._starved else 0.0
        if self._silence > PATIENCE_SECONDS:
            self._hung = True
            self.kill()

    def end_stream(self, wait: bool = False) -> None:
        """Make a stream end here, as if its writer had closed it."""
        if self._live and self._writing.acquire(wait):
            with suppress(OSError):
                self._requests.close()
            self._writing.release()

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def _receive(self) -> dict[str, Any] | None:
        self._silence, self._listening = 0.0, True
        try:
            line = self._replies.readline()
            if not line.endswith(b"\n"):
                return None
            reply = json.loads(line)
            if size := reply.get("bytes"):
                reply["samples"] = np.empty(size // 4, np.float32)
                if self._replies.readinto(reply["samples"]) < size:  # type: ignore[attr-defined]
                    return None
            return reply
        finally:
            self._listening = False

    def _ending(self, job: Job, sha256: str | None, end: dict[str, Any]) -> Ending:
        if self._input_error:
            return Ending(job, reason="unreadable", message=f"{self._input_error.strerror}.")
        if info := end.get("info"):
            return Ending(job, sha256, AudioInfo.from_dict(info))
        return Ending(job, None if end.get("reason") == "changed_while_read" else sha256, **end)

    def _write(self, data: bytes) -> bool:
        with self._writing, suppress(OSError, ValueError):  # the worker's end is reported by `read`
            self._requests.write(data)
            self._requests.flush()
            return True
        return False

    def _pump(self, job: Job) -> None:
        try:
            with ExitStack() as stack:
                self._starved = True  # a stream may pause for any length of time
                source = 0 if job.location == STANDARD_INPUT else job.location
                stream = job.stream or stack.enter_context(open(source, "rb", 0, closefd=source != 0))
                read = getattr(stream, "read1", stream.read)
                while data := read(1 << 16):
                    self._starved, self._first_byte = False, self._first_byte or time.monotonic()
                    if not self._write(data):
                        break
                    self._starved = True
        except OSError as error:
            self._input_error = error
        finally:
            self._starved = False
            self.end_stream(wait=True)


_spare: list[Decoder] = []
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_spare.clear)  # two callers must never share one pipe


@contextmanager
def borrowed_decoder() -> Iterator[Decoder]:
    """An idle decoder or a new one. It is kept for the next file, unless it failed or was left midway."""
    decoder = _idle_decoder() or Decoder()
    try:
        yield decoder
    finally:
        if decoder.usable:
            _spare.append(decoder)
        else:
            decoder.close()


@atexit.register
def _close_idle_decoders() -> None:
    while decoder := _idle_decoder():
        decoder.close()


def _idle_decoder() -> Decoder | None:
    with suppress(IndexError):
        while not (decoder := _spare.pop()).usable:
            decoder.close()
        return decoder
    return None


def _keep_watch(reference: "weakref.ref[Decoder]") -> None:
    while (decoder := reference()) and decoder.close.alive:
        decoder.watch(_TICK_SECONDS)
        del decoder
        time.sleep(_TICK_SECONDS)


def _dispose(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:  # closes the pipes, and reaps
        pass
