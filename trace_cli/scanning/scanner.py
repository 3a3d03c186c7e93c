"""A model and a library, ready to scan."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from trace_cli.audio.feed import Feed
from trace_cli.audio.inputs import Input, is_stream, one_or_many, plan_jobs
from trace_cli.audio.messages import STANDARD_INPUT, Job
from trace_cli.audio.scope import WHOLE, Scope, Time
from trace_cli.bundled import model_folder
from trace_cli.errors import UsageError
from trace_cli.identity import file_state
from trace_cli.scanning.events import Done, Event, Ready
from trace_cli.scanning.in_memory import Audio, Buffer, memory_job
from trace_cli.scanning.marks import read_trust
from trace_cli.scanning.output import Output
from trace_cli.scanning.watching import Watcher
from trace_cli.verdict import Chunk, Record, Verdict

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing
    from trace_cli.model.folder import Model
    from trace_cli.scanning.ray_scan import Cluster
    from trace_cli.scanning.results import Judge


class Scanner:
    """Keeps the model between scans, for any number of threads. The library is read at the first scan."""

    def __init__(
        self,
        model: str | Path = "default",
        *,
        library: Input | None = None,
        scorer: str | None = None,
        device: str = "auto",
        precision: str = "auto",
        trust: Input | Iterable[Input] = (),
    ) -> None:
        folder = model_folder(model)
        self._prepare(
            partial(_open_tracing, folder, Path(library) if library else None, scorer, device, precision),
            scorer,
            trust,
        )

    @staticmethod
    def opened_by(
        open_tracing: Callable[[], Tracing], scorer: str | None = None, trust: Iterable[Input] = ()
    ) -> Scanner:
        """`open_tracing` is called once decoding has begun, so that it overlaps the import of torch."""
        scanner = object.__new__(Scanner)
        scanner._prepare(open_tracing, scorer, trust)
        return scanner

    def _prepare(
        self, open_tracing: Callable[[], Tracing], scorer: str | None, trust: Input | Iterable[Input]
    ) -> None:
        self.trust = read_trust(one_or_many(trust))
        self._open, self._scorer = open_tracing, scorer
        self._opening = threading.RLock()
        self._tracing: Tracing | None = None
        self._judge: Judge | None = None
        self._library_state: object = None

    @property
    def tracing(self) -> Tracing:
        with self._opening:
            self._tracing = self._tracing or self._open()
            return self._tracing

    @property
    def judge(self) -> Judge:
        from trace_cli.scanning.results import Judge

        with self._opening:
            if self._judge is None:
                branches = self.tracing.tracer.model.branches
                for name in branches.settings:
                    branches.open(name)  # a missing encoder should stop a scan before it touches its output
                self._judge = Judge(self.tracing)
            return self._judge

    def refresh(self) -> None:
        """Read the library again if it has changed. Scans that have begun keep the one they began with."""
        from trace_cli.library.database import FILE_NAME

        with self._opening:
            old = self.tracing
            file = old.library_path / FILE_NAME
            state = file_state(file.stat()) if file.exists() else ()
            if state != self._library_state:
                self._tracing = _open_tracing(old.tracer.model, old.library_path, self._scorer)
                self._judge, self._library_state = None, state

    def scan(
        self,
        paths: Input | Iterable[Input],
        *,
        out: Input | None = None,
        raw_rate: int | None = None,
        raw_format: str | None = None,
        start: Time = None,
        end: Time = None,
    ) -> Iterator[Verdict]:
        """A verdict for each recording, lazily and in order. With `out`, they are also stored, resumably."""
        inputs = [paths] if isinstance(paths, str | os.PathLike | Buffer) else list(paths)
        if not all(isinstance(each, str | os.PathLike) for each in inputs):
            raise UsageError("`scan` takes paths. Give an array or bytes to `scan_audio` or `stream`.")
        scope = Scope.asked(raw_rate, raw_format, start, end)
        with closing(Scan(self, inputs, Path(out) if out else None, scope).events()) as events:
            yield from (event.verdict for event in events if isinstance(event, Done) and event.verdict)

    def scan_audio(
        self,
        audio: Audio,
        raw_rate: int | None = None,
        *,
        name: str = STANDARD_INPUT,
        raw_format: str | None = None,
        start: Time = None,
        end: Time = None,
    ) -> Verdict:
        """The verdict that an array, or a file's bytes, would get on disk. `name` becomes its `path`."""
        job = memory_job(audio, Scope.asked(raw_rate, raw_format, start, end), name, live=False)
        (verdict,) = self.records(self.feed_of(job))
        assert isinstance(verdict, Verdict)
        return verdict

    def stream(
        self,
        file: Audio,
        raw_rate: int | None = None,
        *,
        name: str = STANDARD_INPUT,
        raw_format: str | None = None,
        start: Time = None,
        end: Time = None,
    ) -> Iterator[Record]:
        """A `Chunk` for each window as it arrives, then the `Verdict`."""
        job = memory_job(file, Scope.asked(raw_rate, raw_format, start, end), name, live=True)
        return self.records(self.feed_of(job))

    def feed_of(self, job: Job) -> Feed:
        return Feed([replace(job, trust=self.trust)], head_start=0)

    def records(self, feed: Feed) -> Generator[Record]:
        """Closing `feed`, from any thread, ends them early."""
        with closing(self._events(feed)) as events:
            for event in events:
                if isinstance(event, Chunk):
                    yield event
                elif isinstance(event, Done) and event.verdict:
                    yield event.verdict

    def run(self, jobs: Iterable[Job]) -> Generator[Event]:
        return self._events(Feed(jobs))

    def _events(self, feed: Feed) -> Generator[Event]:
        with closing(feed):
            feed.start()
            yield from self.judge.events(feed)


class Scan:
    """One pass over some inputs, with its output. The work is done here, or by `cluster`.

    With a `watcher` of the inputs, the pass goes on until it is stopped.
    """

    def __init__(
        self,
        scanner: Scanner,
        inputs: list[Input],
        out: Path | None = None,
        scope: Scope = WHOLE,
        cluster: Cluster | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self.streams = sum(map(is_stream, inputs))
        if inputs.count(STANDARD_INPUT) > 1:
            raise UsageError("Standard input can be read only once. Give `-` once.")
        if cluster and self.streams:
            raise UsageError("A stream is read on this machine. Scan it without --ray.")
        if cluster and watcher:
            raise UsageError("A folder is watched from this machine. Drop --ray or --watch.")
        self._scanner, self._cluster, self._watcher = scanner, cluster, watcher
        self.output = Output(out, inputs, bool(watcher), scope.passage) if out else None
        jobs = plan_jobs(watcher.arrivals() if watcher else inputs, scope)
        jobs = (replace(job, trust=scanner.trust) for job in jobs)
        self._jobs = self.output.annotated(jobs) if self.output else jobs
        self._feed = Feed(self._jobs, self.streams)

    def stop(self) -> None:
        """End streams where they are, with their final records, and begin no other file.

        Safe in a signal handler.
        """
        self._feed.stop()
        if self._watcher:
            self._watcher.stop()

    def events(self) -> Generator[Event]:
        output, scanner = self.output, self._scanner
        with ExitStack() as stack:
            if output:
                stack.enter_context(output)
            stack.callback(self._feed.close)
            stack.callback(self.stop)
            events: Generator[Event]
            if self._cluster:
                tracing = scanner.tracing
                provenance = self._cluster.provenance(tracing)
                events = self._cluster.events(tracing, self._jobs, scanner.trust)
            else:
                if not (output and output.resuming):  # what can be reused depends on the model and library
                    self._feed.start()
                judge = scanner.judge
                tracing, provenance, events = judge.tracing, judge.provenance, judge.events(self._feed)
            stack.callback(events.close)
            if output:
                output.begin(tracing, provenance, scanner.trust)
            yield Ready(tracing, provenance)
            for event in events:
                if isinstance(event, Done):
                    if output and not event.verdict and not event.skipped:
                        event = replace(event, verdict=output.earlier_verdict(event.job), reused=True)
                    if self._watcher and not self._watcher.is_news(event):
                        continue
                    if output:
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
    trust: Input | Iterable[Input] = (),
    start: Time = None,
    end: Time = None,
) -> list[Verdict]:
    """What `tracecli scan` does. For many calls, or for verdicts as they come, use a `Scanner`."""
    scanner = Scanner(model, library=library, scorer=scorer, device=device, trust=trust)
    return list(scanner.scan(paths, out=out, start=start, end=end))


def _open_tracing(
    model: Path | Model,
    library: Path | None,
    scorer: str | None,
    device: str = "auto",
    precision: str = "auto",
) -> Tracing:
    from trace_cli.library.opening import open_tracing

    return open_tracing(model, library, scorer, device, precision)
