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
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.messages import Block, Ending, Job, Piece
from trace_cli.audio.piping import Inflow, Pump
from trace_cli.audio.windows import Window
from trace_cli.errors import TraceError

PATIENCE_SECONDS = 60.0
_TICK_SECONDS = 0.5
_TURN_SECONDS = 0.3  # longer than a short file takes, and than a decoder takes to start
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
        self._ready = self._listening = self._hung = False
        self._silence = 0.0
        self._trust = ""
        self._inflow: Inflow | None = None
        self._pump: Pump | None = None
        self._reading = self._killed = False
        threading.Thread(target=_keep_watch, args=(weakref.ref(self),), daemon=True).start()

    @property
    def usable(self) -> bool:
        return not (self._reading or self._killed) and self._process.poll() is None

    def read(self, job: Job) -> Iterator[Piece | Block | Ending]:
        """What the job wants, and then its `Ending`."""
        self._reading = True
        piped = job.live or job.stream is not None
        trust, self._trust = None if job.trust == self._trust else job.trust, job.trust  # long, so sent once
        self._write(json.dumps({**vars(job), "stream": piped, "trust": trust}).encode() + b"\n")
        self._inflow = inflow = Inflow(job)
        self._pump = Pump(inflow, self._write) if piped else None
        sha256 = if_lost = None
        while reply := self._receive():
            self._ready = True
            sha256, if_lost = reply.get("sha256", sha256), reply.get("if_lost", if_lost)
            if "window" in reply:
                window = Window(**reply["window"], samples=reply["samples"])
                yield Piece(job, window, sha256, reply["share"], inflow.due(window))
            elif "block" in reply:
                yield Block(**reply["block"], samples=reply["samples"].reshape(reply["channels"], -1).T)
            elif "end" in reply:
                self.end_stream()
                self._reading, self._inflow, self._pump = False, None, None
                yield inflow.failure() or _ending(job, sha256, reply["end"])
                return
        self.kill()
        status = self._process.wait()
        if not self._ready and status > 0:
            raise TraceError("The decoding process could not start. Reinstall tracecli.")
        cause = f"made no progress for {PATIENCE_SECONDS:g} s" if self._hung else f"crashed (status {status})"
        yield _ending(
            job, sha256, if_lost or {"reason": "decoder_failed", "message": f"The decoder {cause}."}
        )

    def watch(self, seconds: float) -> None:
        """Called every `seconds`. Counting calls, not reading a clock, forgives a suspended command."""
        starved = (inflow := self._inflow) and inflow.starved
        self._silence = self._silence + seconds if self._listening and not starved else 0.0
        if self._silence > PATIENCE_SECONDS:
            self._hung = True
            self.kill()

    def end_stream(self) -> None:
        """Make a stream end here, as if its writer had closed it."""
        if pump := self._pump:
            pump.end()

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

    def _write(self, data: bytes) -> bool:
        with suppress(OSError, ValueError):  # the worker's end is reported by `read`
            self._requests.write(data)
            self._requests.flush()
            return True
        return False


def _ending(job: Job, sha256: str | None, end: dict[str, Any]) -> Ending:
    if info := end.get("info"):
        return Ending(job, sha256, AudioInfo.from_dict(info))
    return Ending(job, None if end.get("reason") == "changed_while_read" else sha256, **end)


class _Pool:
    """Files queue for about a decoder to a core, so that a crowd of callers starts no crowd of processes.

    A queue that stands still gets one more, so long files and idle readers hold up nobody.
    """

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._idle: list[Decoder] = []
        self._queue = threading.Condition()
        self._front = threading.Lock()  # of the queue, so that a newcomer cannot push in
        self._files = 0
        self._moved = 0.0

    @contextmanager
    def borrow(self, live: bool = False) -> Iterator[Decoder]:
        """An idle decoder or a new one. It is kept for the next job, unless it failed or was left midway."""
        with nullcontext() if live else self._front, self._queue:
            while not (live or self._idle or self._files < cores()):
                if (patience := self._moved + _TURN_SECONDS - time.monotonic()) <= 0:
                    break
                self._queue.wait(patience)
            self._files += not live
            self._moved = self._moved if live else time.monotonic()
            decoder = self._take_idle()
        try:
            decoder = decoder or Decoder()
            yield decoder
        finally:
            with self._queue:
                self._files -= not live
                if decoder and decoder.usable and len(self._idle) < 2 * cores():
                    self._idle.append(decoder)
                    decoder = None
                self._queue.notify()
            if decoder:
                decoder.close()

    def close(self) -> None:
        with self._queue:
            while decoder := self._take_idle():
                decoder.close()

    def _take_idle(self) -> Decoder | None:
        while self._idle:
            if (decoder := self._idle.pop()).usable:
                return decoder
            decoder.close()
        return None


_pool = _Pool()
borrowed_decoder = _pool.borrow
atexit.register(_pool.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.forget)  # two callers must never share one pipe


def cores() -> int:
    """At least two, so that one file's reading overlaps another's decoding."""
    return max(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def _keep_watch(reference: weakref.ref[Decoder]) -> None:
    while (decoder := reference()) and decoder.close.alive:
        decoder.watch(_TICK_SECONDS)
        del decoder
        time.sleep(_TICK_SECONDS)


def _dispose(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError), process:  # closes the pipes, and reaps
        pass
