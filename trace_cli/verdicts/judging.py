"""Score the windows of a feed, batched across files, and judge each recording as it ends."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from trace_cli.audio.feed import Feed, Item
from trace_cli.audio.messages import Ending, Job, Piece
from trace_cli.features.batching import CUDA_THREADS
from trace_cli.model.evidence import Evidence
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdicts.concluding import Judgement, judge_recording
from trace_cli.verdicts.timeline import Timeline
from trace_cli.verdicts.tracer import Tracer

_Batch = tuple[list[Item], Observed | None]  # a row for each Piece among the items


@dataclass(frozen=True)
class Scored:
    """Some more windows of a job, with a row for each."""

    job: Job
    pieces: list[Piece]
    observed: Observed
    evidence: Evidence  # with the enrolled sources in play
    tracer: Tracer


@dataclass(frozen=True)
class Judged:
    """A job is over. It has no judgement if it was not decoded."""

    ending: Ending
    judgement: Judgement | None


def judge_feed(feed: Feed, model: Model, tracer_for: Callable[[str], Tracer]) -> Generator[Scored | Judged]:
    """Jobs interleave, and end in any order. `tracer_for` is given each recording's hash."""
    begun: dict[Job, Timeline] = {}
    feed.start()
    for items, observed in _batches(feed, model):
        row = 0
        for job, run in groupby(items, key=lambda item: item.job):
            *_, last = own = list(run)
            if pieces := [item for item in own if isinstance(item, Piece)]:
                assert observed is not None
                if job not in begun:
                    begun[job] = Timeline(tracer_for(pieces[0].sha256 or ""))
                timeline, windows = begun[job], observed[row : row + len(pieces)]
                evidence = timeline.tracer.weigh(windows)
                yield Scored(job, pieces, windows, evidence, timeline.tracer)
                timeline.add([piece.window for piece in pieces], evidence)
                row += len(pieces)
            if isinstance(last, Ending):
                timeline = begun.pop(job) if job in begun else Timeline(tracer_for(""))
                yield Judged(last, judge_recording(timeline, last.info) if last.info else None)


def observe_batched(model: Model, windows: Sequence[np.ndarray]) -> Observed:
    """Any number of windows, in batches that the device has room for."""
    return Observed.join(model.branches.batcher.run(model.observe, windows))


def _batches(feed: Feed, model: Model) -> Iterator[_Batch]:
    """In the feed's order. A batch never waits to be filled, so a live stream is judged at once."""

    def observe(items: list[Item]) -> _Batch:
        windows = [item.window.samples for item in items if isinstance(item, Piece)]
        return items, observe_batched(model, windows) if windows else None

    batcher = model.branches.batcher
    pending: deque[Future[_Batch]] = deque()
    with model.branches.threads() as cores:
        threads = CUDA_THREADS if model.device.type == "cuda" else cores
        feed.widen(2 * threads * batcher.usual)
        pool = ThreadPoolExecutor(threads)
        try:
            while True:
                while len(pending) < 2 * threads and not (pending and pending[0].done()):
                    if not (items := feed.take(batcher.usual, threads, wait=not pending)):
                        break
                    pending.append(pool.submit(observe, items))
                if not pending:
                    return
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
