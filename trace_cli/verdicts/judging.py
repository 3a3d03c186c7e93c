"""Score the windows of a feed, batched across files, and judge each recording as it ends."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import groupby

from trace_cli.audio.feed import Feed, Item
from trace_cli.audio.messages import Ending, Job, Piece
from trace_cli.audio.windows import WINDOW_SECONDS
from trace_cli.model.evidence import Evidence
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdicts.concluding import Judgement, judge_recording
from trace_cli.verdicts.engine import engine_of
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


def _batches(feed: Feed, model: Model) -> Iterator[_Batch]:
    """In the feed's order, with enough in the engine's hands to keep all of it busy."""
    engine, batcher = engine_of(model), model.branches.batcher
    pending: deque[tuple[list[Item], Future[Observed] | None]] = deque()
    feed.keep_ahead(2 * engine.threads * batcher.usual)
    feed.start()

    def first_is_ready() -> bool:
        return bool(pending) and ((first := pending[0][1]) is None or first.done())

    try:
        while True:
            while len(pending) < 2 * engine.threads and not first_is_ready():
                if not (items := feed.take(batcher.usual, engine.threads, wait=not pending)):
                    break
                items = _by_job(items)
                pieces = [item for item in items if isinstance(item, Piece)]
                windows, urgent = [piece.window.samples for piece in pieces], any(map(_is_awaited, pieces))
                pending.append((items, engine.submit(feed, windows, urgent) if windows else None))
            if not pending:
                return
            items, future = pending.popleft()
            yield items, future.result() if future else None
    finally:
        for _, future in pending:
            if future:
                future.cancel()


def _by_job(items: list[Item]) -> list[Item]:
    """Many decoders interleave their windows, and a run of one job's costs little more than one window."""
    runs: dict[Job, list[Item]] = {}
    for item in items:
        runs.setdefault(item.job, []).append(item)
    return [item for run in runs.values() for item in run]


def _is_awaited(piece: Piece) -> bool:
    """Audio that is being spoken goes first. A stream that comes faster than it plays is only a file."""
    return piece.job.live and piece.due < time.monotonic() + WINDOW_SECONDS
