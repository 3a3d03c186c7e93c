"""Decode ahead of the model, in as many processes as it takes to keep it busy."""

import queue
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from trace_cli.audio.decoder import Decoder, borrowed_decoder, cores
from trace_cli.audio.messages import Ending, Job, Piece
from trace_cli.audio.raw_streams import is_raw_stream, read_raw_stream

Item = Piece | Ending

MOST_AHEAD = 4096  # jobs whose records may wait behind a slow one
_HEAD_START = 320  # windows: enough that decoding goes on while PyTorch loads
_TICK_SECONDS = 0.1


class Feed:
    """Windows of several jobs, interleaved. Each job's are in order, and its `Ending` follows them."""

    def __init__(self, jobs: Iterable[Job], streams: int = 0, head_start: int = _HEAD_START) -> None:
        """`streams` is how many of the jobs are streams that `stop` may have to end."""
        self._jobs, self._streams = iter(jobs), streams
        self._most_threads = cores() + streams
        self._items: queue.Queue[Item | BaseException | None] = queue.Queue(max(1, head_start))
        self._taking = threading.Lock()
        self._room = threading.Semaphore(MOST_AHEAD)
        self._closed = threading.Event()
        self._busy: set[Decoder] = set()
        self._lending = threading.Lock()
        self._threads = self._running = 0
        self._exhausted = self._stopping = False
        self.cut_short = False
        self._begun: deque[Job] = deque()  # as they were given
        self._finished: dict[Job, Any] = {}

    def start(self) -> None:
        if not self._threads:
            if self._streams:
                threading.Thread(target=self._end_streams, daemon=True).start()
            self._grow()

    def keep_ahead(self, items: int) -> None:
        """In place of the head start, which is only memory once the model runs."""
        with self._items.not_full:
            self._items.maxsize = items
            self._items.not_full.notify_all()

    def take(self, windows: int, takers: int, wait: bool) -> list[Item]:
        """What is ready, up to `windows` and to a fair share. Empty after waiting means that all is done."""
        taken: list[Item] = []
        windows = min(windows, self._items.qsize() // takers + 1)
        while self._running and windows and len(taken) < MOST_AHEAD and not self._closed.is_set():
            try:
                item = self._items.get(block=wait and not taken, timeout=_TICK_SECONDS)
            except queue.Empty:
                if not taken:
                    self._grow()
                if taken or not wait:
                    break
                continue
            if isinstance(item, BaseException):
                raise item
            if item is None:
                self._running -= 1
            else:
                taken.append(item)
                windows -= isinstance(item, Piece)
        return taken

    def in_order[T](self, job: Job, result: T) -> Iterator[T]:
        """Takes each job's result, and gives those whose turn has come. Each makes room for another job."""
        self._finished[job] = result
        while self._begun and self._begun[0] in self._finished:
            yield self._finished.pop(self._begun.popleft())
            self._room.release()

    def stop(self) -> None:
        """End streams where they are, and begin no other job. Safe in a signal handler."""
        self._stopping = True

    def close(self) -> None:
        """Abandon all jobs. From any thread."""
        self._closed.set()
        self._room.release(self._most_threads)
        with self._lending:
            for decoder in self._busy:
                decoder.kill()

    def _grow(self) -> None:
        if self._threads < self._most_threads and not self._exhausted:
            self._threads += 1
            self._running += 1
            threading.Thread(target=self._work, daemon=True).start()

    def _end_streams(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            for decoder in list(self._busy) if self._stopping else ():
                decoder.end_stream()

    def _work(self) -> None:
        try:
            while job := self._next_job():
                if job.skipped:
                    self._put(Ending(job, skipped=job.skipped))
                elif is_raw_stream(job):
                    for item in read_raw_stream(job):
                        if not self._put(item):
                            break
                else:
                    self._decode(job)
        except BaseException as error:
            self._put(error)
        self._put(None)

    def _next_job(self) -> Job | None:
        self._room.acquire()
        with self._taking:
            job = None if self._closed.is_set() or self._exhausted else next(self._jobs, None)
            if job and not self._stopping:
                self._begun.append(job)
                return job
            self.cut_short |= job is not None
            self._exhausted = True
            return None

    def _decode(self, job: Job) -> None:
        ending = None
        with borrowed_decoder(job.live) as decoder:
            with self._lending:
                if self._closed.is_set():
                    return
                self._busy.add(decoder)
            try:
                for item in decoder.read(job):
                    if isinstance(item, Ending):
                        ending = item
                    elif isinstance(item, Piece) and not self._put(item):
                        break
            finally:
                with self._lending:  # once it is handed back, `close` must not reach it
                    self._busy.discard(decoder)
        if ending:
            self._put(ending)

    def _put(self, item: Item | BaseException | None) -> bool:
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._items.put(item, timeout=1)
                return True
        return False
