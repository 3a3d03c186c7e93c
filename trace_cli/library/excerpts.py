"""Files judged whole, as a scan judges them, each with a little of its speech to enrol or to link."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trace_cli.audio.feed import Feed
from trace_cli.audio.inputs import Input, list_recordings
from trace_cli.audio.messages import Job, file_job
from trace_cli.audio.windows import Window
from trace_cli.library.references import Progress
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdicts.concluding import Judgement
from trace_cli.verdicts.judging import Judged, Scored, judge_feed
from trace_cli.verdicts.timeline import is_broken
from trace_cli.verdicts.tracer import SHORTEST_SECONDS, Tracer

EXCERPT_SECONDS = 16.0  # an opening ends with the window that reaches this much speech
_HELD_WINDOWS = 32


@dataclass(frozen=True)
class LeftOut:
    """A file that took no part. It `failed` if it could not be read."""

    path: Path
    message: str
    failed: bool = False


@dataclass(frozen=True)
class Excerpt:
    """`judgement` is of the whole file. `observed` has a row for each of the excerpt's windows."""

    path: Path
    sha256: str
    judgement: Judgement
    observed: Observed
    windows: list[np.ndarray]  # empty unless the audio was asked for

    @property
    def seconds(self) -> float:
        return float(self.observed.evidence.seconds.sum())


@dataclass(frozen=True)
class _Held:
    window: Window
    observed: Observed
    synthetic: float


@dataclass
class _Candidates:
    """Whatever the verdict proves to rest on, its first windows or its most synthetic ones are here."""

    first: list[_Held] = field(default_factory=list)
    later: list[_Held] = field(default_factory=list)

    def add(self, scored: Scored) -> None:
        evidence = scored.evidence
        for row in np.flatnonzero((evidence.speech >= 0) & ~is_broken(evidence, scored.tracer)):
            synthetic = float(np.nan_to_num(evidence.synthetic[row]))
            held = _Held(scored.pieces[row].window, scored.observed[[int(row)]], synthetic)
            (self.first if len(self.first) < _HELD_WINDOWS else self.later).append(held)
        self.later = heapq.nlargest(_HELD_WINDOWS, self.later, key=lambda held: held.synthetic)

    def behind(self, judgement: Judgement | None) -> list[_Held]:
        """Those that `judgement` rests on, or with None all of them."""
        chosen = self.first + sorted(self.later, key=lambda held: held.window.start)
        if judgement:
            chosen = [held for held in chosen if judgement.rests_on(held.window)] or self.later or self.first
        return chosen


def opening(observed: Observed) -> slice:
    """The first rows, up to the one that completes EXCERPT_SECONDS."""
    return slice(int(np.searchsorted(np.cumsum(observed.evidence.seconds), EXCERPT_SECONDS)) + 1)


def list_files(given: list[Input], most: int) -> list[Path]:
    """Files, folders, archives and patterns as a list of recordings, each once."""
    return list(dict.fromkeys(Path(job.path) for job in list_recordings(given, most)))


def judge_files(
    files: Sequence[Path],
    model: Model,
    tracer_for: Callable[[str], Tracer],
    progress: Progress | None = None,
    *,
    with_audio: bool = False,
    any_speech: bool = False,
) -> Iterator[Excerpt | LeftOut]:
    """A result for each file, in order. Unless `any_speech`, a mixed file gives its synthetic part.

    An excerpt is a few dozen windows at most, and `with_audio` only their opening.
    """
    candidates: dict[Job, _Candidates] = defaultdict(_Candidates)
    done = 0
    feed = Feed(file_job(str(path), path) for path in files)
    with closing(feed), closing(judge_feed(feed, model, tracer_for)) as events:
        for event in events:
            if isinstance(event, Scored):
                candidates[event.job].add(event)
                continue
            job = event.ending.job
            result = _result(event, candidates.pop(job, _Candidates()), with_audio, any_speech)
            yield from feed.in_order(job, result)
            done += 1
            if progress:
                progress(done, len(files))


def _result(judged: Judged, candidates: _Candidates, with_audio: bool, any_speech: bool) -> Excerpt | LeftOut:
    ending, judgement, path = judged.ending, judged.judgement, Path(judged.ending.job.path)
    if judgement is None or ending.sha256 is None:
        return LeftOut(path, ending.message or "", failed=True)
    if not judgement.basis:
        return LeftOut(path, judgement.finding.message or "")
    chosen = candidates.behind(None if any_speech else judgement)
    observed = Observed.join([held.observed for held in chosen])
    rows = opening(observed) if with_audio else slice(None)
    windows = [held.window.samples for held in chosen[rows] if with_audio]
    excerpt = Excerpt(path, ending.sha256, judgement, observed[rows], windows)
    if excerpt.seconds < SHORTEST_SECONDS:
        return LeftOut(path, f"It holds under {SHORTEST_SECONDS:g} s of speech.")
    return excerpt
