"""How a recording's windows make its verdict, for every command."""

import math
from dataclasses import dataclass, replace

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.windows import WINDOW_SECONDS, Place
from trace_cli.model.evidence import Evidence
from trace_cli.verdict import Curve, Finding, Outcome, Segment, Span
from trace_cli.verdicts.segmenting import sources_differ
from trace_cli.verdicts.timeline import Group, Timeline

MOST_UNJUDGED = 0.2  # of the speech, for a verdict of `human`

_Groups = dict[tuple[Outcome, str | None], Group]


@dataclass(frozen=True)
class Judgement:
    finding: Finding
    segments: list[Segment]
    unjudged: list[Span]
    curves: list[Curve]
    speech_seconds: float
    # The segments whose scores the finding gives, and their evidence in one row. Without speech, none.
    basis: list[Segment]
    evidence: Evidence | None

    def rests_on(self, place: Place) -> bool:
        middle = (place.start + place.end) / 2
        return any(s.track == place.track and s.start <= middle <= s.end for s in self.basis)


def judge_recording(timeline: Timeline, info: AudioInfo) -> Judgement:
    """The verdict on a recording, once `timeline` has been given all of its windows."""
    timeline.finish()
    damage = [
        Span(start=start, end=end, track=track, reason="damaged")
        for track in range(max(1, len(info.tracks)))
        for start, end in info.damaged
    ]
    unjudged = sorted([*timeline.unjudged, *damage], key=lambda span: (span.start, span.track))
    lost = sum(span.end - span.start for span in unjudged if span.reason == "damaged")
    lost = math.inf if info.unread else lost
    segments, seconds = timeline.segments, timeline.speech_seconds
    if not timeline.groups or _is_stray(timeline):
        finding = _without_speech(timeline, lost)
        return Judgement(
            finding,
            segments if finding.verdict != "no_speech" else [],
            unjudged,
            timeline.curves,
            seconds,
            [],
            None,
        )
    synthetic = {
        key: group for key, group in timeline.groups.items() if key[0] not in ("human", "inconclusive")
    }
    groups = _of_one_source(timeline, synthetic) if synthetic else timeline.groups
    whole = _pooled(timeline, list(groups.values()))
    if synthetic:
        finding = _with_synthetic(timeline, whole, several=len(groups) < len(synthetic))
    else:
        finding = _without_synthetic(timeline, whole, lost)
    basis = [segment for segment in segments if (segment.verdict, segment.source) in groups]
    return Judgement(finding, segments, unjudged, timeline.curves, seconds, basis, whole.evidence)


def _without_speech(timeline: Timeline, lost_seconds: float) -> Finding:
    if lost_seconds >= 1:
        message = "No speech was found, but part of the recording could not be read."
        return Finding(verdict="inconclusive", reason="partly_judged", message=message)
    heard = "music or noise" if timeline.other_windows else "silence or a steady sound"
    return Finding(verdict="no_speech", message=f"The recording holds {heard}, not speech.")


def _without_synthetic(timeline: Timeline, whole: Group, lost_seconds: float) -> Finding:
    """`lost_seconds` is what damage kept from being judged; infinite where the amount is not known."""
    if whole.finding.verdict != "human":
        return whole.finding
    if lost_seconds > MOST_UNJUDGED * (whole.seconds + lost_seconds) or math.isinf(lost_seconds):
        message = "What was judged seems human, but too much of the recording could not be read."
        return replace(whole.finding, verdict="inconclusive", reason="partly_judged", message=message)
    unsure = timeline.groups.get(("inconclusive", None))
    if timeline.doubted or (unsure and unsure.seconds > MOST_UNJUDGED * whole.seconds):
        message = "The speech seems human as a whole, but part of it is in doubt."
        return replace(whole.finding, verdict="inconclusive", reason="parts_disagree", message=message)
    return whole.finding


def _of_one_source(timeline: Timeline, synthetic: _Groups) -> _Groups:
    """All of them, or only the longest if another differs from it."""
    key, longest = max(synthetic.items(), key=lambda item: item[1].seconds)
    pairs = (Evidence.join([longest.evidence, g.evidence]) for g in synthetic.values() if g is not longest)
    return {key: longest} if any(sources_differ(pair, timeline.tracer) for pair in pairs) else synthetic


def _with_synthetic(timeline: Timeline, whole: Group, several: bool) -> Finding:
    if several:
        message = "Its parts come from more than one synthetic source."
        return replace(whole.finding, verdict="mixed", source=None, message=message)
    unsure = timeline.groups.get(("inconclusive", None))
    if ("human", None) in timeline.groups:
        return replace(whole.finding, verdict="mixed", message="Synthetic speech lies beside human speech.")
    if unsure and unsure.seconds > MOST_UNJUDGED * (unsure.seconds + whole.seconds):
        return replace(whole.finding, verdict="mixed", message="Part is synthetic; the rest is inconclusive.")
    return whole.finding


def _pooled(timeline: Timeline, groups: list[Group]) -> Group:
    return groups[0] if len(groups) == 1 else timeline.judge([group.evidence for group in groups])


def _is_stray(timeline: Timeline) -> bool:
    """Among many windows of music, a few pass for speech by chance. They must not be attributed."""
    if timeline.speech_seconds >= timeline.other_windows * WINDOW_SECONDS / 2:
        return False
    evidence = Evidence.join([group.evidence for group in timeline.groups.values()]).pooled()
    return bool(
        evidence.speech[0] < math.log1p(timeline.other_windows * WINDOW_SECONDS / evidence.seconds[0])
    )
