"""A live call by WebSocket: audio in, a chunk out for each window, and at its end the file record."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import SimpleQueue

from starlette import status
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from trace_cli.audio.messages import STANDARD_INPUT, Job
from trace_cli.errors import TraceError
from trace_cli.scanning.in_memory import memory_job
from trace_cli.serving.limits import FRAME_BYTES
from trace_cli.serving.service import Options, Service
from trace_cli.verdict import Chunk, Passage, Record, Verdict, to_json

_GATHER_SECONDS = 0.1
_GATHER_BYTES = 1 << 14
_WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class _Close:
    code: int
    reason: str = ""  # why the call ended before its caller said so


_ENDED = _Close(status.WS_1000_NORMAL_CLOSURE)


class _Inlet:
    """Frames from the event loop to a thread. Each of the two counts has one writer."""

    def __init__(self) -> None:
        self._frames: SimpleQueue[bytes | None] = SimpleQueue()
        self._put = self._taken = 0

    async def put(self, frame: bytes) -> None:
        """Waits while the thread is far behind, which slows this caller alone."""
        self._put += len(frame)
        self._frames.put(frame)
        while self._put - self._taken > FRAME_BYTES:
            await asyncio.sleep(_GATHER_SECONDS / 5)

    def end(self) -> None:
        self._frames.put(None)

    def __iter__(self) -> Iterator[bytes]:
        while True:
            frames = [self._frames.get(), *(self._frames.get() for _ in range(self._frames.qsize()))]
            data = b"".join(filter(None, frames))
            self._taken += len(data)
            yield data
            if None in frames:
                return
            if len(data) < _GATHER_BYTES:  # waking for each 20 ms frame would cost more than decoding it
                time.sleep(_GATHER_SECONDS)


class Call:
    def __init__(self, service: Service, socket: WebSocket) -> None:
        self._service, self._socket, self._limits = service, socket, service.limits
        self._loop = asyncio.get_running_loop()
        self._inlet = _Inlet()
        self._heard_seconds = 0.0
        self._idle_since = self._room = math.inf

    async def answer(self, options: Options) -> None:
        job = memory_job(self._inlet, options.scope(), options.id or STANDARD_INPUT, live=True)
        # Raw samples are never stored, but a stream with a header may have to be.
        self._room = math.inf if job.raw_rate or job.raw_format else self._limits.megabytes << 20
        with self._service.place("call"), suppress(WebSocketDisconnect, TimeoutError):
            await self._socket.accept()
            try:
                close = await self._converse(job)
            except (TraceError, OSError) as error:
                close = _Close(status.WS_1011_INTERNAL_ERROR, self._service.fault(error))
            async with asyncio.timeout(self._limits.idle_seconds):
                await self._socket.close(close.code, close.reason)

    async def _converse(self, job: Job) -> _Close:
        judging = asyncio.create_task(self._service.judge(job, self._tell))
        listening = asyncio.create_task(self._listen())
        watching = asyncio.create_task(self._watch())
        tasks = judging, listening, watching
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            close = next((task.result() for task in (listening, watching) if task.done()), _ENDED)
            listening.cancel()
            self._inlet.end()
            verdict = await judging
            await self._send(_cut_short(verdict, close.reason) if close.reason else verdict)
            if verdict.verdict == "error" and not close.reason:
                return _Close(status.WS_1007_INVALID_FRAME_PAYLOAD_DATA, "The audio could not be read.")
            return close
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._inlet.end()  # only now, so that a call which was dropped is not judged

    async def _listen(self) -> _Close:
        while True:
            self._idle_since = time.monotonic()
            message = await self._socket.receive()
            self._idle_since = math.inf
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            if (text := message.get("text")) is None:
                self._room -= len(message["bytes"])
                if self._room < 0:
                    return _Close(
                        status.WS_1009_MESSAGE_TOO_BIG, f"The limit is {self._limits.megabytes} MB."
                    )
                await self._inlet.put(message["bytes"])
            elif text.strip() == "end":
                return _ENDED
            else:
                return _Close(status.WS_1003_UNSUPPORTED_DATA, "Send binary audio, and then the text `end`.")

    async def _watch(self) -> _Close:
        """Cheaper than a timer for each frame."""
        began, limits = time.monotonic(), self._limits
        while not self._service.stopping:
            if time.monotonic() - self._idle_since > limits.idle_seconds:
                return _Close(status.WS_1008_POLICY_VIOLATION, f"No audio came for {limits.idle_seconds} s.")
            if max(self._heard_seconds, time.monotonic() - began) > limits.seconds:
                return _Close(status.WS_1009_MESSAGE_TOO_BIG, f"A call may last {limits.seconds} s.")
            await asyncio.sleep(_WATCH_SECONDS)
        return _Close(status.WS_1001_GOING_AWAY, "The server is stopping.")

    def _tell(self, chunk: Chunk) -> None:
        """On the call's own thread, so a caller who does not read holds up only that."""
        self._heard_seconds = chunk.end
        asyncio.run_coroutine_threadsafe(self._send(chunk), self._loop).result(2 * self._limits.idle_seconds)

    async def _send(self, record: Record) -> None:
        if WebSocketState.DISCONNECTED in (self._socket.client_state, self._socket.application_state):
            raise WebSocketDisconnect
        try:
            async with asyncio.timeout(self._limits.idle_seconds):
                await self._socket.send_text(to_json(record))
        except TimeoutError:
            raise WebSocketDisconnect from None  # a caller who does not read is as good as gone


def _cut_short(verdict: Verdict, cause: str) -> Verdict:
    """The caller may have sent more, so the finding is about a passage, and clears nothing beyond it."""
    warning = f"The call was judged only this far. {cause}"
    passage = Passage(0.0, verdict.audio.seconds) if verdict.audio else None
    return replace(verdict, passage=passage, warnings=[*verdict.warnings, warning])
