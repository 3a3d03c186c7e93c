"""The evidence of one recording as it arrives, kept as segments in bounded memory."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np

from trace_cli.audio.windows import QUARTERS, Place
from trace_cli.model.evidence import Evidence
from trace_cli.verdict import Curve, Finding, Outcome, Reason, Segment, Span
from trace_cli.verdicts.curves import Plotter
from trace_cli.verdicts.edges import AT_SILENCE, BY_WINDOWS, Edge, Rows, place_edge
from trace_cli.verdicts.kinds import Kind
from trace_cli.verdicts.segmenting import Part, divide, margin

if TYPE_CHECKING:
    from trace_cli.verdicts.tracer import Tracer

HELD_ROWS = 512 * QUARTERS  # per track; then the older half is settled


@dataclass
class _Track:
    """Rows not yet settled. A row is a quarter, or the pooled beginning of a part that is still going on."""

    evidence: list[Evidence] = field(default_factory=list)
    times: list[np.ndarray] = field(default_factory=list)  # [rows, 2] each: start and end
    voices: list[np.ndarray] = field(default_factory=list)  # [rows, V] each
    pauses: list[float] = field(default_factory=list)
    rows: int = 0
    begun: Edge | None = None  # where the first part began, if another came before it
    unspoken: float = 0.0  # seconds within the first row that held no speech
    plotter: Plotter = field(default_factory=Plotter)


@dataclass(frozen=True)
class Group:
    """All the segments with one verdict and one source, pooled."""

    evidence: Evidence
    finding: Finding

    @property
    def seconds(self) -> float:
        return float(self.evidence.seconds[0])

    def undecided(self) -> Group:
        finding = replace(self.finding, verdict="inconclusive", reason="between_thresholds", source=None)
        return replace(self, finding=finding)


class Timeline:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self.segments: list[Segment] = []
        self.unjudged: list[Span] = []
        self.curves: list[Curve] = []
        self.groups: dict[tuple[Outcome, str | None], Group] = {}
        self.speech_seconds = 0.0
        self.doubted = False  # some part looked synthetic, but not enough to be called so
        self.other_windows = 0  # music and noise
        self._tracks: dict[int, _Track] = defaultdict(_Track)
        self._last_span: dict[int, int] = {}

    def add(self, windows: Sequence[Place], evidence: Evidence) -> None:
        broken, first = is_broken(evidence, self.tracer), 0
        states = zip((window.track for window in windows), broken, evidence.speech < 0, strict=True)
        for (_, damaged, other), run in groupby(states):
            rows = slice(first, first := first + len(list(run)))
            if damaged or other:
                self.other_windows += 0 if damaged else len(windows[rows])
                for window in windows[rows]:
                    self._pass_over(window, "damaged" if damaged else "not_speech")
            else:
                self._hold(windows[rows], evidence if len(windows) == 1 else evidence[rows])

    def finish(self) -> None:
        held = [part for track in self._tracks.values() for part in track.evidence]
        overall = None
        if len(self._tracks) > 1:
            overall = self.judge([*held, *(group.evidence for group in self.groups.values())]).finding
        for number, track in sorted(self._tracks.items()):
            self._settle(number, track.rows, overall)
            self.curves += track.plotter.curves(number, self.tracer.thresholds.synthetic)
        self.segments.sort(key=lambda segment: (segment.start, segment.track))

    def judge(self, parts: Sequence[Evidence]) -> Group:
        evidence = Evidence.join(parts).pooled()
        return Group(evidence, self.tracer.judge(evidence)[0])

    def _hold(self, windows: Sequence[Place], evidence: Evidence) -> None:
        """Windows of one track. It is settled after the same window, however they were batched."""
        track = self._tracks[number := windows[0].track]
        if len(windows) > (room := -((track.rows - HELD_ROWS) // QUARTERS)):
            self._hold(windows[:room], evidence[:room])
            self._hold(windows[room:], evidence[room:])
            return
        self._last_span.pop(number, None)
        edges = np.empty((len(windows), QUARTERS + 1))
        for window, seconds, own in zip(windows, evidence.seconds, edges, strict=True):
            self.speech_seconds += window.end - window.start
            np.maximum(window.quarters(seconds), window.start, out=own)
            own[0] = window.start
            track.pauses += window.pauses
        quarters, starts, ends = evidence.quartered(), edges[:, :-1].ravel(), edges[:, 1:].ravel()
        track.evidence.append(quarters)
        track.times.append(np.column_stack([starts, ends]))
        track.rows += len(quarters)
        track.voices.append(evidence.voices.reshape(len(quarters), evidence.voices.shape[2]))
        if not self.tracer.model.assumes_synthetic:
            track.plotter.add(starts, ends, quarters.synthetic)
        if track.rows >= HELD_ROWS:
            self._settle(number, HELD_ROWS // 2)

    def _settle(self, number: int, count: int, overall: Finding | None = None) -> None:
        """Turn the first `count` rows into segments, with the later ones in view."""
        track = self._tracks[number]
        evidence, times = Evidence.join(track.evidence), np.concatenate(track.times)
        heard = Rows(times, evidence.synthetic, np.concatenate(track.voices))
        parts = divide(evidence, self.tracer, self.speech_seconds)
        edges = [
            track.begun or Edge(times[0, 0], times[0, 0], AT_SILENCE),
            *(_edge(before, after, heard, track.pauses) for before, after in pairwise(parts)),
            Edge(times[-1, 1], times[-1, 1], AT_SILENCE),
        ]
        spoken = times[:, 1] - times[:, 0]
        spoken[0] -= track.unspoken
        for part, (opening, closing) in zip(parts, pairwise(edges), strict=True):
            rows = slice(part.first, min(part.last, count))
            if part.last > count:  # it goes on, so what is known of it becomes one row
                self._carry(track, evidence, heard, rows, opening, float(spoken[rows].sum()))
                return
            moved = times[part.first, 0] - opening.start + closing.end - times[part.last - 1, 1]
            judged = self._as_divided(self.judge([evidence[rows]]), part, alone=len(parts) == 1)
            judged = self._beside(judged, overall) if overall else judged
            self._record(judged, number, opening, closing, spoken[rows].sum() + moved)

    def _carry(
        self, track: _Track, evidence: Evidence, heard: Rows, rows: slice, begun: Edge, spoken: float
    ) -> None:
        times, _, voices = heard
        track.evidence, track.times = [evidence[rows.stop :]], [times[rows.stop :]]
        track.voices, track.unspoken = [voices[rows.stop :]], 0.0
        if rows.start < rows.stop:
            start, end = times[rows.start, 0], times[rows.stop - 1, 1]
            track.evidence.insert(0, evidence[rows].pooled())
            track.times.insert(0, np.array([[start, end]]))
            track.voices.insert(0, voices[rows].mean(0, keepdims=True))
            track.unspoken = end - start - spoken
        track.pauses = [pause for pause in track.pauses if pause > times[rows.stop - 1, 0]]
        track.rows, track.begun = sum(map(len, track.times)), begun

    def _as_divided(self, judged: Group, part: Part, alone: bool) -> Group:
        """Of several parts, only one that met the bar is synthetic, and none that is doubted is human."""
        accused = judged.finding.contains_synthetic
        if alone or (accused == (part.kind is Kind.SYNTHETIC) and part.kind is not Kind.DOUBTED):
            return judged
        self.doubted = True
        return judged if judged.finding.verdict == "inconclusive" else judged.undecided()

    def _beside(self, part: Group, overall: Finding) -> Group:
        """A track that contradicts the rest of the recording meets the same bar as a part of a track."""
        finding, bar = part.finding, margin(part.seconds, self.speech_seconds)
        if finding.synthetic is None or finding.contains_synthetic == overall.contains_synthetic:
            return part
        past = finding.synthetic.score - finding.synthetic.threshold
        if finding.verdict == "human":
            past = finding.synthetic.human_threshold - finding.synthetic.score
        if past >= bar or finding.verdict == "inconclusive":
            return part
        self.doubted |= finding.contains_synthetic
        return part.undecided()

    def _record(self, part: Group, track: int, opening: Edge, closing: Edge, seconds: float) -> None:
        finding = part.finding
        segment = Segment(
            start=round(float(opening.start), 3),
            end=round(float(closing.end), 3),
            start_uncertainty=round(opening.uncertainty, 1),
            end_uncertainty=round(closing.uncertainty, 1),
            track=track,
            verdict=finding.verdict,
            reason=finding.reason,
            source=finding.source,
            score=finding.score,
            log10_lr=finding.synthetic.log10_lr if finding.synthetic else None,
            speech_seconds=round(float(seconds), 3),
        )
        self.segments.append(segment)
        if earlier := self.groups.get(key := (finding.verdict, finding.source)):
            part = self.judge([earlier.evidence, part.evidence])
        self.groups[key] = part

    def _pass_over(self, window: Place, reason: Reason) -> None:
        start, end = round(window.start, 3), round(window.end, 3)
        at = self._last_span.get(window.track)
        if at is not None and self.unjudged[at].reason == reason:
            self.unjudged[at] = replace(self.unjudged[at], end=end)
        else:
            self._last_span[window.track] = len(self.unjudged)
            self.unjudged.append(Span(start=start, end=end, track=window.track, reason=reason))


def _edge(before: Part, after: Part, heard: Rows, pauses: list[float]) -> Edge:
    if before.kind is after.kind:
        return Edge(heard.times[after.first - 1, 1], heard.times[after.first, 0], BY_WINDOWS)
    both = Rows(*(values[before.first : after.last] for values in heard))
    return place_edge(both, after.first - before.first, pauses)


def is_broken(evidence: Evidence, tracer: Tracer) -> np.ndarray:
    """Rows that the model could not score."""
    broken = np.isnan(evidence.logits).any(1) | np.isnan(evidence.speech)
    scores = evidence.synthetic + evidence.swings.sum(1)
    return broken if tracer.model.assumes_synthetic else broken | np.isnan(scores)
