"""`tracecli serve`."""

import gc
import os
import signal
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from trace_cli.bundled import model_folder
from trace_cli.cli.loading import load_tracing
from trace_cli.cli.options import (
    DeviceOption,
    LibraryOption,
    ModelOption,
    PrecisionOption,
    ScorerOption,
    TrustOption,
)
from trace_cli.cli.telling import tell
from trace_cli.errors import TraceError
from trace_cli.serving.limits import Limits

_TOKEN = "TRACECLI_TOKEN"


def serve(
    host: Annotated[str, typer.Option(help=f"Any address but loopback needs ${_TOKEN}.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further name that callers know it by.")
    ] = None,
    model: ModelOption = "default",
    scorer: ScorerOption = None,
    library: LibraryOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
    trust: TrustOption = None,
    max_megabytes: Annotated[int, typer.Option(min=1, help="Of an upload.")] = Limits.megabytes,
    max_seconds: Annotated[int, typer.Option(min=1, help="Of an upload or a call.")] = Limits.seconds,
    max_idle: Annotated[
        int, typer.Option(min=1, help="Seconds that a caller may stall.")
    ] = Limits.idle_seconds,
    max_uploads: Annotated[int, typer.Option(min=1, help="At once.")] = Limits.uploads,
    max_calls: Annotated[int, typer.Option(min=1, help="At once.")] = Limits.calls,
) -> None:
    """Judge uploads and live calls, with the model kept loaded.

    POST a file to /v1/scan, send live audio to the WebSocket /v1/stream, or open / in a browser. If
    $TRACECLI_TOKEN is set, callers must send it as a bearer token.

    \b
    Examples:
      tracecli serve
      curl --data-binary @note.m4a 'http://127.0.0.1:8000/v1/scan?id=ticket-17'
    """
    from trace_cli.cli.scan_display import announce
    from trace_cli.scanning.events import Ready
    from trace_cli.scanning.scanner import Scanner

    try:
        from trace_cli.serving.access import Access
        from trace_cli.serving.running import Server, bound_socket
        from trace_cli.serving.service import Service
    except ModuleNotFoundError as error:
        packages = "fastapi prometheus-client python-multipart uvicorn websockets"
        raise TraceError(f"Serving needs {error.name}. Run: pip install {packages}") from error

    # Decoding processes inherit the environment, and they open what strangers send.
    access = Access(host, os.environ.pop(_TOKEN, None), allow_host or ())
    limits = Limits(
        megabytes=max_megabytes,
        seconds=max_seconds,
        idle_seconds=max_idle,
        uploads=max_uploads,
        calls=max_calls,
    )
    scanner = Scanner.opened_by(
        partial(load_tracing, model_folder(model), library, scorer, device, precision), scorer, trust or ()
    )

    def ready() -> None:
        announce(Ready(scanner.tracing, scanner.judge.provenance))
        # What start-up made stays for good. Garbage is now collected as often as Python usually does it.
        gc.freeze()
        gc.set_threshold(2000)
        name = f"[{host}]" if ":" in host else host
        tell(f"Listening on http://{name}:{listener.getsockname()[1]}")

    with bound_socket(host, port) as listener, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        Server(Service(scanner, limits, lambda fault: tell(f"Error: {fault}")), access).serve_on(
            listener, ready
        )
    tell("Stopped.")
