"""A scan whose files are shared out over a Ray cluster. Each worker runs the local scan on its share."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from trace_cli.audio.messages import Job
from trace_cli.errors import TraceError
from trace_cli.library.opening import Tracing
from trace_cli.model.folder import Model
from trace_cli.ray_pool import Pool
from trace_cli.scanning.events import Advance, Done
from trace_cli.scanning.scanner import Scanner
from trace_cli.verdict import Provenance, Verdict, from_json, to_json

# A task is what a dead worker loses, and what waits for its slowest file.
_TASK_FILES = {"cpu": 16, "cuda": 1024}
_TASK_BYTES_PER_FILE = 1 << 20


@dataclass(frozen=True)
class Cluster:
    pool: Pool
    precision: str = "auto"

    def provenance(self, tracing: Tracing) -> Provenance:
        opened = self._opener(tracing)
        return self.pool.call(lambda device: opened(device).judge.provenance)

    def events(self, tracing: Tracing, jobs: Iterable[Job], trust: str) -> Generator[Advance | Done]:
        worker = partial(_open_worker, self._opener(tracing), trust)
        for results in self.pool.map(worker, self._tasks(jobs)):
            for fields, line, skipped in results:
                job, verdict = Job(**fields), from_json(line) if line else None
                assert verdict is None or isinstance(verdict, Verdict)
                yield Advance(job.size)
                yield Done(job, verdict, skipped)

    def _opener(self, tracing: Tracing) -> Callable[[str], Scanner]:
        model = tracing.tracer.model
        snapshot = tracing.snapshot(tracing.owners)
        return partial(_open_scanner, model.folder.resolve(), model.sha256, snapshot, self.precision)

    def _tasks(self, jobs: Iterable[Job]) -> Iterator[list[dict[str, Any]]]:
        most = _TASK_FILES[self.pool.device]
        task, size = [], 0
        for job in jobs:
            task.append(_fields(job))
            size += job.size
            if len(task) >= most or size >= most * _TASK_BYTES_PER_FILE:
                yield task
                task, size = [], 0
        if task:
            yield task


def _fields(job: Job) -> dict[str, Any]:
    """All tasks are held at once, so the trust list, which is long, goes to each worker instead."""
    return {name: value for name, value in vars(job).items() if name != "trust"}


def _open_scanner(
    folder: Path, sha256: str, snapshot: dict[str, Any], precision: str, device: str
) -> Scanner:
    model = Model.load(folder, device, precision)
    if model.sha256 != sha256:
        raise TraceError(f"The model in {folder} differs between machines. Put the same one on each.")
    return Scanner.opened_by(lambda: Tracing.restore(model, snapshot))


def _open_worker(opened: Callable[[str], Scanner], trust: str, device: str) -> Callable[[Any], Any]:
    scanner = opened(device)

    def work(task: list[dict[str, Any]]) -> list[tuple[dict[str, Any], str | None, str | None]]:
        jobs = (Job(**fields, trust=trust) for fields in task)
        finished = (event for event in scanner.run(jobs) if isinstance(event, Done))
        return [
            (_fields(done.job), to_json(done.verdict) if done.verdict else None, done.skipped)
            for done in finished
        ]

    return work
