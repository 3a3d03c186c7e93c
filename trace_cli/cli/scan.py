"""`tracecli scan`."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.bundled import model_folder
from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, LibraryOption, ModelOption, PrecisionOption, ScorerOption
from trace_cli.cli.telling import clip_progress, tell
from trace_cli.errors import TraceError, UsageError

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing
    from trace_cli.scanning.scanner import Scan

RayOption = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Share the work over a Ray cluster: HOST:PORT, or auto."),
]


def scan(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, folders, pipes, or - for standard input.")
    ],
    out: Annotated[
        Path | None, typer.Option("--out", help="A JSONL file. Run the same command again to resume.")
    ] = None,
    model: ModelOption = "default",
    scorer: ScorerOption = None,
    library: LibraryOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
    raw_rate: Annotated[
        int | None, typer.Option("--raw-rate", metavar="HZ", help="The input is raw mono 16-bit PCM.")
    ] = None,
    ray: RayOption = None,
) -> None:
    """Say of each recording whether it is synthetic, and which system made it.

    Verdicts go as JSON lines to --out, or else to standard output when that is piped. A terminal gets a
    table. Exits with 1 if an input could not be read or no audio was found.

    \b
    Examples:
      tracecli scan ./suspect_audio --out verdicts.jsonl
      tracecli scan note.m4a call.wav
      tracecli scan uploads --model lite | jq 'select(.contains_synthetic) | .path'
      arecord -f S16_LE -r 16000 -t raw | tracecli scan - --raw-rate 16000
    """
    from trace_cli.cli.scan_display import Display
    from trace_cli.scanning.scanner import Scan, Scanner

    folder = model_folder(model)
    if "-" in paths and sys.stdin.isatty():
        raise UsageError("`-` reads audio from standard input. Pipe some in, or name a file.")
    if "" in paths:
        raise UsageError("A path is empty. Give . to scan this folder.")
    as_json = str(out) == "-" or (out is None and not sys.stdout.isatty())
    out = None if str(out) == "-" else out

    def open_here() -> "Tracing":
        from trace_cli.library.opening import open_tracing

        loaded = (
            load_model(folder, "cpu", "auto", encoder=False) if ray else load_model(folder, device, precision)
        )
        with clip_progress() as progress:
            return open_tracing(loaded, library, scorer, progress=progress)

    with ExitStack() as stack:
        cluster = None
        if ray is not None:
            from trace_cli.ray_pool import connect
            from trace_cli.scanning.ray_scan import Cluster

            cluster = Cluster(stack.enter_context(connect(ray, device)), precision)
        run = Scan(Scanner.opened_by(open_here), [*paths], out, raw_rate, cluster)
        display = stack.enter_context(closing(Display(paths, as_json, live=bool(run.streams))))
        try:
            with _stoppable(run), closing(run.events()) as events:
                for event in events:
                    display.show(event)
        except KeyboardInterrupt:
            display.close()
            tell("Stopped. Run the same command again to resume." if out else "Stopped.")
            raise typer.Exit(130) from None
    display.summarise()
    if run.output:
        for kept in run.output.kept:
            tell(f"An earlier output could not be wholly reused, and is kept as {kept}.")
        tell(f"Verdicts: {out}")
    if not display.summary.verdicts:
        raise TraceError("No audio was found. Check the paths.")
    if display.summary.verdicts["error"]:
        raise typer.Exit(1)


@contextmanager
def _stoppable(run: "Scan") -> Iterator[None]:
    """Ctrl-C or SIGTERM ends a stream with its verdict. A second one, or one among files, interrupts."""
    graceful = bool(run.streams)

    def stop(*_: object) -> None:
        nonlocal graceful
        if not graceful:
            raise KeyboardInterrupt
        graceful = False
        run.stop()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
