"""How a recording's windows make its verdict, for every command."""

import math
from dataclasses import dataclass, replace

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.windows import WINDOW_SECONDS
from trace_cli.model.evidence import Evidence
from trace_cli.verdict import Finding, Segment, Span
from trace_cli.verdicts.segmenting import sources_differ
from trace_cli.verdicts.timeline import Group, Timeline

MOST_UNJUDGED = 0.2  # of the speech, for a verdict of `human`


@dataclass(frozen=True)
class Judgement:
    finding: Finding
    segments: list[Segment]
    unjudged: list[Span]
    speech_seconds: float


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
    finding = _conclude(timeline, math.inf if info.unread else lost)
    segments = timeline.segments if finding.verdict != "no_speech" else []
    return Judgement(finding, segments, unjudged, timeline.speech_seconds)


def _conclude(timeline: Timeline, lost_seconds: float) -> Finding:
    """`lost_seconds` is what damage kept from being judged; infinite where the amount is not known."""
    groups = list(timeline.groups.values())
    if not groups or _is_stray(timeline):
        if lost_seconds >= 1:
            message = "No speech was found, but part of the recording could not be read."
            return Finding(verdict="inconclusive", reason="partly_judged", message=message)
        heard = "music or noise" if timeline.other_windows else "silence or a steady sound"
        return Finding(verdict="no_speech", message=f"The recording holds {heard}, not speech.")
    synthetic = [
        group for (verdict, _), group in timeline.groups.items() if verdict not in ("human", "inconclusive")
    ]
    if synthetic:
        return _with_synthetic(timeline, synthetic)
    whole = _pooled(timeline, groups)
    if whole.finding.verdict != "human":
        return whole.finding
    if lost_seconds > MOST_UNJUDGED * (whole.seconds + lost_seconds) or math.isinf(lost_seconds):
        message = "What was judged seems human, but too much of the recording could not be read."
        return replace(whole.finding, verdict="inconclusive", reason="partly_judged", message=message)
    unsure = timeline.groups.get(("inconclusive", None))
    if max(timeline.doubted_seconds, unsure.seconds if unsure else 0) > MOST_UNJUDGED * whole.seconds:
        message = "The speech seems human as a whole, but too much of it is in doubt."
        return replace(whole.finding, verdict="inconclusive", reason="parts_disagree", message=message)
    return whole.finding


def _with_synthetic(timeline: Timeline, synthetic: list[Group]) -> Finding:
    longest = max(synthetic, key=lambda group: group.seconds)
    others = (group for group in synthetic if group is not longest)
    if any(sources_differ(Evidence.join([longest.evidence, g.evidence]), timeline.tracer) for g in others):
        message = "Its parts come from more than one synthetic source."
        return replace(longest.finding, verdict="mixed", source=None, message=message)
    whole = _pooled(timeline, synthetic)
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
