"""A model and a library, ready to scan."""

import io
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from trace_cli.audio.container import MAX_RATE, MIN_RATE
from trace_cli.audio.feed import Feed
from trace_cli.audio.messages import STANDARD_INPUT, Job
from trace_cli.bundled import model_folder
from trace_cli.errors import UsageError
from trace_cli.scanning.events import Done, Event, Ready
from trace_cli.scanning.inputs import Input, is_stream, plan_jobs
from trace_cli.scanning.output import Output
from trace_cli.verdict import Chunk, Record, Verdict

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing
    from trace_cli.scanning.ray_scan import Cluster
    from trace_cli.scanning.results import Judge


class Scanner:
    """Keeps the model between scans. The library is read once, at the first."""

    def __init__(
        self,
        model: str | Path = "default",
        *,
        library: Input | None = None,
        scorer: str | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        folder = model_folder(model)
        self._open = partial(
            _open_tracing, folder, Path(library) if library else None, scorer, device, precision
        )

    @staticmethod
    def opened_by(open_tracing: Callable[[], "Tracing"]) -> "Scanner":
        """`open_tracing` is called once decoding has begun, so that it overlaps the import of torch."""
        scanner = object.__new__(Scanner)
        scanner._open = partial(open_tracing)
        return scanner

    @cached_property
    def tracing(self) -> "Tracing":
        return self._open()

    @cached_property
    def judge(self) -> "Judge":
        from trace_cli.scanning.results import Judge

        branches = self.tracing.tracer.model.branches
        for name in branches.settings:
            branches.open(name)  # a missing encoder should stop a scan before it touches its output
        return Judge(self.tracing)

    def scan(
        self, paths: Input | Iterable[Input], *, out: Input | None = None, raw_rate: int | None = None
    ) -> Iterator[Verdict]:
        """A verdict for each recording, lazily and in order. With `out`, they are also stored, resumably."""
        inputs = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        with closing(Scan(self, inputs, Path(out) if out else None, raw_rate).events()) as events:
            yield from (event.verdict for event in events if isinstance(event, Done) and event.verdict)

    def stream(self, file: BinaryIO | bytes, *, raw_rate: int | None = None) -> Iterator[Record]:
        """A `Chunk` for each window as it arrives, then the `Verdict`."""
        _check_rate(raw_rate)
        source = io.BytesIO(file) if isinstance(file, bytes) else file
        with closing(
            self.run([Job(path=STANDARD_INPUT, raw_rate=raw_rate, live=True, stream=source)])
        ) as events:
            for event in events:
                if isinstance(event, Chunk):
                    yield event
                elif isinstance(event, Done) and event.verdict:
                    yield event.verdict

    def run(self, jobs: Iterable[Job]) -> Generator[Event]:
        with closing(Feed(jobs)) as feed:
            feed.start()
            yield from self.judge.events(feed)


class Scan:
    """One pass over some inputs, with its output. The work is done here, or by `cluster`."""

    def __init__(
        self,
        scanner: Scanner,
        inputs: list[Input],
        out: Path | None = None,
        raw_rate: int | None = None,
        cluster: "Cluster | None" = None,
    ) -> None:
        _check_rate(raw_rate)
        self.streams = sum(map(is_stream, inputs))
        if inputs.count(STANDARD_INPUT) > 1:
            raise UsageError("Standard input can be read only once. Give `-` once.")
        if cluster and self.streams:
            raise UsageError("A stream is read on this machine. Scan it without --ray.")
        self._scanner, self._cluster = scanner, cluster
        self.output = Output(out, inputs) if out else None
        jobs = plan_jobs(inputs, raw_rate)
        self._jobs = self.output.annotated(jobs) if self.output else jobs
        self._feed = Feed(self._jobs, self.streams)

    def stop(self) -> None:
        """End streams where they are, with their final records. Safe in a signal handler."""
        self._feed.stop()

    def events(self) -> Generator[Event]:
        output, scanner = self.output, self._scanner
        with ExitStack() as stack:
            if output:
                stack.enter_context(output)
            stack.callback(self._feed.close)
            events: Generator[Event]
            if self._cluster:
                tracing = scanner.tracing
                provenance, events = (
                    self._cluster.provenance(tracing),
                    self._cluster.events(tracing, self._jobs),
                )
            else:
                if not (output and output.resuming):  # what can be reused depends on the model and library
                    self._feed.start()
                tracing = scanner.tracing
                provenance, events = scanner.judge.provenance, scanner.judge.events(self._feed)
            stack.callback(events.close)
            if output:
                output.begin(tracing, provenance)
            yield Ready(tracing, provenance)
            for event in events:
                if output and isinstance(event, Done):
                    if not event.verdict and not event.skipped:
                        event = replace(event, verdict=output.earlier_verdict(event.job), reused=True)
                    output.add(event)
                elif output and isinstance(event, Chunk):
                    output.write(event)
                yield event
            if output and not self._feed.cut_short:
                output.finish()


def scan(
    paths: Input | Iterable[Input],
    *,
    out: Input | None = None,
    model: str | Path = "default",
    library: Input | None = None,
    scorer: str | None = None,
    device: str = "auto",
) -> list[Verdict]:
    """What `tracecli scan` does. For many calls, or for verdicts as they come, use a `Scanner`."""
    return list(Scanner(model, library=library, scorer=scorer, device=device).scan(paths, out=out))


def _open_tracing(
    model: Path, library: Path | None, scorer: str | None, device: str, precision: str
) -> "Tracing":
    from trace_cli.library.opening import open_tracing

    return open_tracing(model, library, scorer, device, precision)


def _check_rate(raw_rate: int | None) -> None:
    if raw_rate is not None and not MIN_RATE <= raw_rate <= MAX_RATE:
        raise UsageError(f"The raw rate must be from {MIN_RATE} to {MAX_RATE} Hz.")
