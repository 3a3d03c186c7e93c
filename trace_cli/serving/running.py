"""Listening, and stopping without dropping what was accepted."""

import asyncio
import logging
import socket
from collections.abc import Callable

import numpy as np
import uvicorn

from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.errors import TraceError
from trace_cli.serving.access import Access
from trace_cli.serving.app import build_app
from trace_cli.serving.connections import limited_protocol
from trace_cli.serving.limits import FRAME_BYTES
from trace_cli.serving.service import Service


def bound_socket(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is known at once."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise TraceError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port."
        ) from error
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    def __init__(self, service: Service, access: Access) -> None:
        self._service = service
        config = uvicorn.Config(
            build_app(service, access),
            http=limited_protocol(service.limits),
            ws_max_size=FRAME_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # a pong may queue behind audio; a caller who is gone is idle
            timeout_keep_alive=service.limits.idle_seconds,
            timeout_graceful_shutdown=service.limits.idle_seconds,  # for answers that nobody reads
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            headers=[("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store")],
            access_log=False,
            log_level="error",
        )
        super().__init__(config)
        # A bad form is the caller's to hear of.
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)

    def serve_on(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        """Until SIGTERM or Ctrl-C, which is raised again once all is finished."""
        scanner = self._service.scanner
        scanner.refresh()
        bursts = np.random.default_rng(0).normal(0, 2000, 2 * SAMPLE_RATE) * np.tile(np.hanning(4000), 8)
        if (trial := scanner.scan_audio(bursts.astype("<i2").tobytes(), SAMPLE_RATE)).verdict == "error":
            raise TraceError(f"A test sound could not be judged. {trial.message}")
        # Each caller's thread does a little in PyTorch, and must not start a thread for each core to do it.
        with scanner.tracing.tracer.model.branches.threads():
            self._ready = ready
            self.run([listener])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn by itself would cut calls off before their last record."""
        self._service.stopping = True
        while self._service.callers.total() and not self.force_exit:
            await asyncio.sleep(0.05)
        logging.getLogger("uvicorn.error").disabled = self.force_exit  # or each caller costs a traceback
        await super().shutdown(sockets)
