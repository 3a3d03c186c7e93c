"""Connections with no request in progress. Uvicorn times one out only between an answer and the next byte."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from trace_cli.serving.limits import Limits


def limited_protocol(limits: Limits) -> type[H11Protocol]:
    """Of uvicorn's parsers, h11 is the one that limits the size of headers."""
    waiting: dict[H11Protocol, asyncio.TimerHandle] = {}  # oldest first

    def forget(connection: H11Protocol) -> None:
        if timer := waiting.pop(connection, None):
            timer.cancel()

    def drop(connection: H11Protocol) -> None:
        forget(connection)
        connection.transport.abort()

    def review(connection: H11Protocol) -> None:
        # One that has become a WebSocket is no longer among `connections`.
        answering = connection.cycle and not connection.cycle.response_complete
        if answering or connection not in connection.connections:
            forget(connection)
        elif connection not in waiting:
            waiting[connection] = connection.loop.call_later(limits.idle_seconds, drop, connection)
            if len(waiting) > limits.waiting:
                drop(next(iter(waiting)))  # to refuse the newest would let silent callers lock others out

    class Connection(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            review(self)

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            review(self)

        def on_response_complete(self) -> None:
            super().on_response_complete()
            review(self)

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            forget(self)

    return Connection
