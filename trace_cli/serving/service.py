"""A `Scanner` for an event loop: a place and a thread for each caller."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Literal

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from trace_cli.audio.headerless import RAW_FORMATS
from trace_cli.audio.messages import Job
from trace_cli.audio.scope import Scope
from trace_cli.errors import UsageError
from trace_cli.scanning.scanner import Scanner
from trace_cli.serving.limits import ID_LENGTH, Limits
from trace_cli.serving.metrics import Metrics
from trace_cli.verdict import Chunk, Verdict


class Options(BaseModel, extra="forbid"):
    """All that a caller may say beside the audio. Nothing here is ever opened or fetched."""

    id: str | None = Field(None, max_length=ID_LENGTH, description="Comes back as each record's `path`.")
    raw_rate: int | None = Field(None, description="The audio is headerless and mono, at this rate.")
    raw_format: str | None = Field(None, description=f"One of {', '.join(RAW_FORMATS)}; s16le by default.")

    def scope(self) -> Scope:
        try:
            return Scope.asked(self.raw_rate, self.raw_format)
        except UsageError as error:
            raise HTTPException(400, str(error)) from error


class Service:
    def __init__(self, scanner: Scanner, limits: Limits, report: Callable[[Exception], None]) -> None:
        """`report` is told of failures that are the server's own, such as a damaged library."""
        self.scanner, self.limits, self._report = scanner, limits, report
        self.metrics = Metrics()
        self.stopping = False
        self.callers: Counter[str] = Counter()
        # The thread of a caller who has gone takes a moment to notice.
        self._threads = ThreadPoolExecutor(2 * (limits.uploads + limits.calls), "caller")

    def check_open(self) -> None:
        if self.stopping:
            raise HTTPException(503, "The server is stopping.")

    @contextmanager
    def place(self, kind: Literal["upload", "call"]) -> Iterator[None]:
        most = self.limits.uploads if kind == "upload" else self.limits.calls
        self.check_open()
        if self.callers[kind] >= most:
            raise HTTPException(429, f"The limit is {most} {kind}s at once. Try again.", {"Retry-After": "1"})
        self.callers[kind] += 1
        try:
            with self.metrics.callers.labels(kind).track_inprogress():
                yield
        finally:
            self.callers[kind] -= 1

    def fault(self, error: Exception) -> str:
        """What a caller is told: the cause may name the server's files."""
        self._report(error)
        return "The server cannot judge at present. Its log says why."

    async def in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._threads.submit(work))

    async def judge(self, job: Job, tell: Callable[[Chunk], None] = lambda _: None) -> Verdict:
        """`tell` is called on the job's own thread, and may wait. Cancelling this abandons the job."""

        def work() -> Verdict | None:
            self.scanner.refresh()
            with closing(self.scanner.records(feed)) as records:
                for record in records:
                    self.metrics.count(record)
                    if isinstance(record, Verdict):
                        return record
                    tell(record)
            return None

        with closing(self.scanner.feed_of(job)) as feed:
            verdict = await self.in_thread(work)
        assert verdict
        return verdict
