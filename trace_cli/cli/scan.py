"""`tracecli scan`."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.audio.headerless import RAW_FORMATS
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
from trace_cli.errors import TraceError, UsageError

if TYPE_CHECKING:
    from trace_cli.scanning.scanner import Scan

RayOption = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Share the work over a Ray cluster: HOST:PORT, or auto."),
]


class Finding(StrEnum):
    SYNTHETIC = "synthetic"


def scan(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH", help="Files, folders, archives, pipes, or - for standard input."),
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
        int | None, typer.Option("--raw-rate", metavar="HZ", help="The sample rate of headerless input.")
    ] = None,
    raw_format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"Headerless mono input: {', '.join(RAW_FORMATS)}. --raw-rate alone means s16le.",
        ),
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="Examine only from here on: seconds, or [h:]m:s.")
    ] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Examine only up to here.")] = None,
    trust: TrustOption = None,
    ray: RayOption = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep judging the files that arrive in these folders.")
    ] = False,
    settle: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long a watched file must lie unchanged.")
    ] = 3,
    fail_on: Annotated[Finding | None, typer.Option(help="Exit with 3 if any recording holds this.")] = None,
) -> None:
    """Say of each recording whether it is synthetic, and which system made it.

    Verdicts go as JSON lines to --out, or else to standard output when that is piped. A terminal gets a
    table. Exits with 1 if an input could not be read or no audio was found.

    \b
    Examples:
      tracecli scan ./suspect_audio --out verdicts.jsonl
      tracecli scan note.m4a call.wav
      tracecli scan hearing.mp3 --start 12:30 --end 13:05
      tracecli scan uploads --model lite | jq 'select(.contains_synthetic) | .path'
      tracecli scan --watch inbox --out verdicts.jsonl
      arecord -f S16_LE -r 16000 -t raw | tracecli scan - --raw-rate 16000
    """
    from trace_cli.audio.scope import Scope
    from trace_cli.cli.scan_display import Display
    from trace_cli.scanning.events import Done, Ready
    from trace_cli.scanning.scanner import Scan, Scanner
    from trace_cli.scanning.watching import Watcher

    folder, scope = model_folder(model), Scope.asked(raw_rate, raw_format, start, end)
    if "-" in paths and sys.stdin.isatty():
        raise UsageError("`-` reads audio from standard input. Pipe some in, or name a file.")
    if "" in paths:
        raise UsageError("A path is empty. Give . to scan this folder.")
    as_json = str(out) == "-" or (out is None and not sys.stdout.isatty())
    out = None if str(out) == "-" else out
    watcher = Watcher([*paths], settle) if watch else None
    # A cluster runs the encoder elsewhere.
    here = ("cpu", "auto", False) if ray else (device, precision, True)
    scanner = Scanner.opened_by(partial(load_tracing, folder, library, scorer, *here), trust=trust or ())
    synthetic = False

    with ExitStack() as stack:
        cluster = None
        if ray is not None:
            from trace_cli.ray_pool import connect
            from trace_cli.scanning.ray_scan import Cluster

            cluster = Cluster(stack.enter_context(connect(ray, device)), precision)
        run = Scan(scanner, [*paths], out, scope, cluster, watcher)
        endless = watch or bool(run.streams)
        display = stack.enter_context(closing(Display(paths, as_json, live=endless)))
        try:
            with _stoppable(run, endless), closing(run.events()) as events:
                for event in events:
                    display.show(event)
                    if isinstance(event, Done) and event.verdict:
                        synthetic |= event.verdict.contains_synthetic
                    elif watch and isinstance(event, Ready):
                        tell(f"Watching {', '.join(paths)}. Ctrl-C stops.")
        except KeyboardInterrupt:
            display.close()
            tell("Stopped. Run the same command again to resume." if out else "Stopped.")
            raise typer.Exit(130) from None
    display.summarise()
    if run.output:
        for kept in run.output.kept:
            tell(f"An earlier output could not be wholly reused, and is kept as {kept}.")
        tell(f"Verdicts: {out}")
    if fail_on and synthetic:
        raise typer.Exit(3)
    if not (display.summary.verdicts or watch):
        raise TraceError("No audio was found. Check the paths.")
    if display.summary.verdicts["error"]:
        raise typer.Exit(1)


@contextmanager
def _stoppable(run: Scan, graceful: bool) -> Iterator[None]:
    """If `graceful`, Ctrl-C or SIGTERM finishes what has begun. Otherwise, or again, it interrupts."""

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
