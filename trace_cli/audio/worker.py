"""The process that hashes and decodes untrusted files, so that a crash or a hang costs one file.

It never imports torch. A job is a line of JSON on standard input, which a stream's frames follow. A reply
is a line of JSON on standard output, which the float32 samples of a window or a block follow.
"""

import faulthandler
import hashlib
import io
import json
import os
import shutil
import stat
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any, BinaryIO, cast

from trace_cli.audio.archives import HEAD_BYTES, is_archive
from trace_cli.audio.blocks import decode, holds_audio
from trace_cli.audio.expansion import View
from trace_cli.audio.info import AudioError, AudioInfo
from trace_cli.audio.marks import add_embedded_marks
from trace_cli.audio.messages import Job
from trace_cli.audio.piping import Hashed, unframed
from trace_cli.audio.tracks import Recording
from trace_cli.audio.unpacking import Unpacker, list_members, refuse_archive
from trace_cli.identity import file_state

MEMORY_LIMIT = 1 << 30
_PULSE_SECONDS = 0.25
_FROZEN_SECONDS = 300


class Worker:
    def __init__(self, requests: io.BufferedReader, replies: BinaryIO) -> None:
        self._requests, self._replies = requests, replies
        self._sending = threading.Lock()
        self._info = AudioInfo()
        self._source: Hashed | io.BytesIO | int | None = None
        self._furthest = 0
        self._unpacker = Unpacker()

    def serve(self) -> None:
        threading.Thread(target=self._pulse, daemon=True).start()
        self._send({"ready": True})
        trust = ""
        for line in iter(self._requests.readline, b""):
            job = Job(**json.loads(line))
            job.trust = trust = trust if job.trust is None else job.trust  # null: as for the last job
            job.stream = unframed(self._requests) if job.stream else None
            self._send({"end": self._attempt(job)})
            for _ in job.stream or ():  # what was still on its way when the job failed
                pass

    def _attempt(self, job: Job) -> dict[str, Any]:
        try:
            if job.stream is None:
                return self._read_file(job)
            self._source = source = Hashed(job.stream)
            return self._read_stream(source, job) if job.live else self._read_upload(source, job)
        except AudioError as error:
            return {"reason": error.reason, "message": str(error)}
        except FileNotFoundError:
            return {"reason": "not_found", "message": "No such file or folder."}
        except OSError as error:
            return {"reason": "unreadable", "message": f"{error.strerror}."}
        except MemoryError:
            return {
                "reason": "over_limit",
                "message": f"Decoding needs over {MEMORY_LIMIT >> 20} MB of memory.",
            }
        except Exception as error:  # whatever a hostile file provokes, the next file is still read
            return {"reason": "decoder_failed", "message": f"The decoder failed: {error!r}."}
        finally:
            self._source = None

    def _read_file(self, job: Job) -> dict[str, Any]:
        path = job.location
        before = os.stat(path)  # noqa: PTH116
        if stat.S_ISDIR(before.st_mode):
            os.listdir(path)  # noqa: PTH208 (raises the reason why the folder was not entered)
        if not stat.S_ISREG(before.st_mode):
            raise AudioError(
                "unreadable", "Not a regular file. Save it to one, or pipe it to `tracecli scan -`."
            )
        with open(path, "rb") as outer:  # noqa: PTH123
            self._rewind(outer)
            with self._unpacker.opened(outer, job, (path, file_state(before))) as file:
                if job.wanted == "members":
                    return {"members": list_members(file, job)}
                if not job.certain and not holds_audio(file, job):
                    return {"skipped": "not audio"}
                try:
                    return {} if job.wanted == "nothing" else self._read_evidence(file, job)
                finally:
                    if file_state(before) != file_state(os.stat(path)):  # noqa: PTH116
                        message = "The file changed while it was read. Try again."
                        raise AudioError("changed_while_read", message)

    def _read_evidence(self, file: BinaryIO, job: Job) -> dict[str, Any]:
        self._rewind(file)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        self._send({"sha256": sha256})
        if job.expected not in (None, sha256):
            raise AudioError("changed_while_read", "Its hash is not the one recorded.")
        self._rewind(file)
        if sha256 == job.known:
            return {"unchanged": True}
        self._decode(file, job)
        return self._concluded(file, job)

    def _read_stream(self, source: Hashed, job: Job) -> dict[str, Any]:
        stream = io.BufferedReader(source)
        self._decode(stream, job)
        self._send({"sha256": source.sha256()})
        return self._concluded(source.start, job, whole=source.start.tell() == source.count)

    def _read_upload(self, source: Hashed, job: Job) -> dict[str, Any]:
        """A whole file, judged as if it were on disk. Its copy has no name, so not even a kill leaves it."""
        with tempfile.TemporaryFile() as file:
            shutil.copyfileobj(source, file)
            return self._read_evidence(file, job)

    def _decode(self, file: BinaryIO, job: Job) -> None:
        # FFmpeg would join the MP3s in a TAR into one.
        if not (job.raw_rate or job.raw_format) and is_archive(_head(file)):
            refuse_archive(file, job)
        (self._send_blocks if job.wanted == "blocks" else self._send_windows)(file, job)

    def _concluded(self, file: BinaryIO, job: Job, whole: bool = True) -> dict[str, Any]:
        def checkpoint() -> None:
            self._send({"if_lost": {"info": asdict(self._info)}})

        if job.wanted == "windows":
            self._rewind(file)
            add_embedded_marks(self._info, file, job.trust, whole, checkpoint)
        return {"info": asdict(self._info)}

    def _send_blocks(self, file: BinaryIO, job: Job) -> None:
        self._info, first = AudioInfo(), None
        for block in decode(file, self._info, job):
            first = block.stream if first is None else first
            if job.until is not None and block.stream == first and block.position >= job.until:
                return
            samples = block.samples.T.astype("=f4", order="C", copy=False)
            place = {"stream": block.stream, "position": block.position}
            self._send({"block": place, "bytes": samples.nbytes, "channels": len(samples)}, samples.data)

    def _send_windows(self, file: BinaryIO, job: Job) -> None:
        recording = Recording(file, job)
        self._info = info = recording.info
        for window in recording.windows():
            samples = window.samples.astype("=f4", order="C", copy=False).data
            place = {name: value for name, value in vars(window).items() if name != "samples"}
            share = min(window.end / info.declared_seconds, 1.0) if info.declared_seconds else 0.0
            self._send({"window": place, "bytes": samples.nbytes, "share": share}, samples)

    def _rewind(self, file: BinaryIO) -> None:
        file.seek(0)
        self._source, self._furthest = file if isinstance(file, io.BytesIO) else file.fileno(), 0

    def _send(self, message: dict[str, Any], payload: bytes | memoryview = b"") -> None:
        with self._sending:
            try:
                self._replies.write(json.dumps(message).encode() + b"\n")
                self._replies.write(payload)
                self._replies.flush()
            except OSError:
                os._exit(0)  # the caller is gone

    def _pulse(self) -> None:
        """Report progress through silence and long hashes, and leave with the parent."""
        parent, reported = int(sys.argv[1]), None
        while os.name != "posix" or os.getppid() == parent:
            time.sleep(_PULSE_SECONDS)
            with suppress(OSError, ValueError):  # it has just been closed
                if (source := self._source) is not None:
                    at = source.count if isinstance(source, Hashed) else _offset(source)
                    self._furthest = max(self._furthest, at)
                    if reported != (
                        reported := (self._furthest, self._info.demuxed, self._info.seconds, View.reads)
                    ):
                        faulthandler.cancel_dump_traceback_later()  # sending may rightly wait for long
                        self._send({"alive": True})
            # This timer needs no interpreter lock, so it also ends an orphan that hangs holding it.
            faulthandler.dump_traceback_later(_FROZEN_SECONDS, exit=True)
        os._exit(0)


def _offset(source: io.BytesIO | int) -> int:
    return source.tell() if isinstance(source, io.BytesIO) else os.lseek(source, 0, os.SEEK_CUR)


def _head(file: BinaryIO) -> bytes:
    """Without moving on. A stream gives what it has."""
    if not file.seekable():
        return cast(io.BufferedReader, file).peek(HEAD_BYTES)[:HEAD_BYTES]
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return head


def _confine() -> None:
    if sys.platform == "win32":
        return
    import fcntl
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would copy evidence into the working folder
    with suppress(ValueError, OSError):  # a lower limit is already in force
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20)  # a whole window in one write


if __name__ == "__main__":
    _confine()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not corrupt the replies
    Worker(cast(io.BufferedReader, sys.stdin.buffer), replies).serve()
    os._exit(0)
