"""The evidence of one recording as it arrives, kept as segments in bounded memory."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from trace_cli.audio.windows import WINDOW_SECONDS, Place
from trace_cli.model.evidence import Evidence
from trace_cli.verdict import Finding, Outcome, Reason, Segment, Span
from trace_cli.verdicts.segmenting import divide, edge_shift, margin

if TYPE_CHECKING:
    from trace_cli.verdicts.tracer import Tracer

HELD_WINDOWS = 512  # per track; then the older half is settled
_PAUSE_SECONDS = 0.5


@dataclass
class _Track:
    """Rows not yet settled. A row is a window, or the pooled beginning of a part that is still going on."""

    evidence: list[Evidence] = field(default_factory=list)
    rows: list[tuple[float, float, float]] = field(default_factory=list)  # start, end, seconds of speech

    def move_edge(self, row: int, windows: float) -> None:
        """Move the edge before `row` by a share of a window. A change at a pause stays at the pause."""
        (start, left, before), (right, end, after) = self.rows[row - 1 : row + 1]
        if windows and right - left < _PAUSE_SECONDS:
            shift = windows * min(after if windows > 0 else before, WINDOW_SECONDS)
            edge = (right if windows > 0 else left) + shift
            self.rows[row - 1 : row + 1] = (start, edge, before + shift), (edge, end, after - shift)


@dataclass(frozen=True)
class Group:
    """All the segments with one verdict and one source, pooled."""

    evidence: Evidence
    finding: Finding

    @property
    def seconds(self) -> float:
        return float(self.evidence.seconds[0])


class Timeline:
    def __init__(self, tracer: "Tracer") -> None:
        self.tracer = tracer
        self.segments: list[Segment] = []
        self.unjudged: list[Span] = []
        self.groups: dict[tuple[Outcome, str | None], Group] = {}
        self.speech_seconds = 0.0
        self.doubted_seconds = 0.0  # looked synthetic, but not enough to be called so
        self.other_windows = 0  # music and noise
        self._tracks: dict[int, _Track] = defaultdict(_Track)
        self._last_span: dict[int, int] = {}

    def add(self, windows: Sequence[Place], evidence: Evidence) -> None:
        broken = is_broken(evidence, self.tracer)
        for row, window in enumerate(windows):
            if broken[row]:
                self._pass_over(window, "damaged")
            elif evidence.speech[row] < 0:
                self.other_windows += 1
                self._pass_over(window, "not_speech")
            else:
                self._last_span.pop(window.track, None)
                self.speech_seconds += window.end - window.start
                track = self._tracks[window.track]
                track.evidence.append(evidence if len(windows) == 1 else evidence[[row]])
                track.rows.append((window.start, window.end, window.end - window.start))
                if len(track.rows) >= HELD_WINDOWS:
                    self._settle(window.track, HELD_WINDOWS // 2)

    def finish(self) -> None:
        held = [part for track in self._tracks.values() for part in track.evidence]
        overall = None
        if len(self._tracks) > 1:
            overall = self.judge([*held, *(group.evidence for group in self.groups.values())]).finding
        for number, track in self._tracks.items():
            self._settle(number, len(track.rows), overall)
        self.segments.sort(key=lambda segment: (segment.start, segment.track))

    def judge(self, parts: Sequence[Evidence]) -> Group:
        evidence = parts[0] if len(parts) == 1 and len(parts[0]) == 1 else Evidence.join(parts).pooled()
        return Group(evidence, self.tracer.judge(evidence)[0])

    def _settle(self, number: int, count: int, overall: Finding | None = None) -> None:
        """Turn the first `count` rows into segments, with the later ones in view."""
        track = self._tracks[number]
        evidence = track.evidence[0] if len(track.rows) == 1 else Evidence.join(track.evidence)
        starts, doubted = divide(evidence, self.tracer, self.speech_seconds)
        self.doubted_seconds += evidence.seconds[:count][doubted[:count]].sum()
        for first, edge, last in zip(starts, starts[1:], [*starts[2:], len(evidence)], strict=False):
            if edge < count:
                ratios = evidence.synthetic[first:edge], evidence.synthetic[edge:last]
                track.move_edge(edge, edge_shift(*ratios, self.tracer.thresholds.synthetic))
        starts = [start for start in starts if start < count]
        kept = _Track(track.evidence[count:], track.rows[count:])
        for first, last in zip(starts, [*starts[1:], count], strict=True):
            part, rows = self.judge(track.evidence[first:last]), track.rows[first:last]
            start, end, seconds = rows[0][0], rows[-1][1], sum(row[2] for row in rows)
            if last == count and kept.rows:
                kept.evidence.insert(0, part.evidence)
                kept.rows.insert(0, (start, end, seconds))
            else:
                self._record(self._beside(part, overall) if overall else part, number, start, end, seconds)
        self._tracks[number] = kept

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
        if finding.contains_synthetic:
            self.doubted_seconds += part.seconds
        return replace(
            part, finding=replace(finding, verdict="inconclusive", reason="between_thresholds", source=None)
        )

    def _record(self, part: Group, track: int, start: float, end: float, seconds: float) -> None:
        finding = part.finding
        segment = Segment(
            start=round(start, 3),
            end=round(end, 3),
            track=track,
            verdict=finding.verdict,
            reason=finding.reason,
            source=finding.source,
            score=finding.score,
            log10_lr=finding.synthetic.log10_lr if finding.synthetic else None,
            speech_seconds=round(seconds, 3),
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


def is_broken(evidence: Evidence, tracer: "Tracer") -> np.ndarray:
    """Rows that the model could not score."""
    broken = np.isnan(evidence.logits).any(1) | np.isnan(evidence.speech)
    return broken if tracer.model.assumes_synthetic else broken | np.isnan(evidence.synthetic)
