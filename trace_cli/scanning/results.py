"""What the judging of a feed tells a scan's user: chunks, progress, and records in the order of the input."""

import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from trace_cli.audio.feed import Feed
from trace_cli.audio.info import AudioInfo
from trace_cli.audio.messages import Job
from trace_cli.audio.scope import Scope
from trace_cli.library.opening import Tracing
from trace_cli.scanning.events import BEHIND_SECONDS, Advance, Done
from trace_cli.scanning.marks import contradictions, trust_sha256
from trace_cli.verdict import Audio, Chunk, Finding, Origin, Provenance, Span, Verdict
from trace_cli.verdicts.judging import Judged, Scored, judge_feed
from trace_cli.verdicts.running import Alarm
from trace_cli.verdicts.timeline import is_broken
from trace_cli.version import __version__


@dataclass
class _Open:
    reported: int = 0  # bytes
    behind: float = 0.0
    alarm: Alarm | None = None


def provenance_of(tracing: Tracing) -> Provenance:
    model = tracing.tracer.model
    return Provenance(
        version=__version__,
        model=model.settings.name,
        model_sha256=model.sha256,
        library_sha256=tracing.library_sha256,
        device=model.device.type,
        precision=model.precision,
    )


class Judge:
    def __init__(self, tracing: Tracing) -> None:
        self.tracing = tracing
        self.provenance = provenance_of(tracing)

    def events(self, feed: Feed) -> Generator[Chunk | Advance | Done]:
        """Chunks and progress come at once. A job's `Done` waits for those of the jobs before it."""
        begun: dict[Job, _Open] = defaultdict(_Open)
        with closing(judge_feed(feed, self.tracing.tracer.model, self.tracing.tracer_for)) as events:
            for event in events:
                if isinstance(event, Scored):
                    state, reached = begun[event.job], int(event.pieces[-1].share * event.job.size)
                    if event.job.live:
                        yield from _chunks(event, state)
                    yield Advance(reached - state.reported)
                    state.reported = reached
                else:
                    ending, job = event.ending, event.ending.job
                    state = begun.pop(job, _Open())
                    yield Advance(job.size - state.reported)
                    verdict = None if ending.skipped or ending.unchanged else self._verdict(event, state)
                    yield from feed.in_order(job, Done(job, verdict, ending.skipped))

    def _verdict(self, event: Judged, state: _Open) -> Verdict:
        ending, judged = event.ending, event.judgement
        job, info, tracer = ending.job, ending.info, self.tracing.tracer
        enrolled = self.tracing.enrolled_as(ending.sha256 or "")
        common: dict[str, Any] = {
            "path": job.path,
            "sha256": ending.sha256,
            "passage": Scope.of_job(job).passage,
            "scorer": tracer.scorer,
            "assumes_synthetic": tracer.model.assumes_synthetic,
            "enrolled": enrolled,
            "provenance": replace(
                self.provenance,
                raw_rate=job.raw_rate,
                raw_format=job.raw_format,
                trust_sha256=trust_sha256(job.trust),
            ),
        }
        if info is None or judged is None:
            return Verdict(verdict="error", reason=ending.reason, message=ending.message, **common)
        outside = _outside(job, info)
        warnings = [_passage_warning(job, info)] if outside else []
        warnings += [*info.warnings, *contradictions(judged.finding, info.marks)]
        if any(span.reason == "damaged" and span.end > span.start for span in judged.unjudged):
            warnings.append("Part of the audio is damaged and was not judged.")
        if tracer.model.assumes_synthetic:
            warnings.append("This model assumes synthetic speech: it cannot tell a person from a machine.")
        if enrolled:
            how = "was compared with itself" if job.live else "was judged without its own reference"
            warnings.append(f"This recording is enrolled as {enrolled}, and {how}.")
        if state.behind > BEHIND_SECONDS:
            warnings.append(f"The scan fell {state.behind:.0f} s behind the stream. No audio was skipped.")
        audio = Audio(
            seconds=round(info.seconds, 3),
            speech_seconds=round(judged.speech_seconds, 3),
            codec=info.codec,
            sample_rate=info.sample_rate,
            channels=info.channels,
            tracks=len(info.tracks),
            origins=[Origin(track.stream, track.channel) for track in info.tracks],
        )
        return Verdict(
            **vars(judged.finding),
            **common,
            segments=judged.segments,
            unjudged=sorted([*judged.unjudged, *outside], key=lambda span: (span.start, span.track)),
            curves=judged.curves,
            audio=audio,
            marks=info.marks,
            warnings=warnings,
        )


def _outside(job: Job, info: AudioInfo) -> list[Span]:
    """What a passage leaves out of each track."""
    seconds = round(info.seconds, 3)
    return [
        Span(start=start, end=end, track=track, reason="outside_passage")
        for start, end in ((0.0, job.start), (job.end or seconds, seconds))
        for track in range(max(1, len(info.tracks)))
        if start < end
    ]


def _passage_warning(job: Job, info: AudioInfo) -> str:
    end = min(job.end or info.seconds, info.seconds)
    return (
        f"Only the passage from {job.start:.1f} to {end:.1f} s, of {info.seconds:.1f} s, was examined. "
        "The finding says nothing of the rest."
    )


def _chunks(scored: Scored, state: _Open) -> Iterator[Chunk]:
    alarm = state.alarm = state.alarm or Alarm(scored.tracer)
    for row, piece in enumerate(scored.pieces):
        evidence, window = scored.evidence[[row]], piece.window
        finding = Finding(verdict="inconclusive", reason="damaged", message="It could not be scored.")
        if is_broken(evidence, scored.tracer)[0]:
            alarm.miss()
        elif (finding := scored.tracer.judge(evidence)[0]).verdict != "no_speech":
            alarm.hear(window, evidence)
        behind = round(max(0.0, time.monotonic() - piece.due), 3)
        state.behind = max(state.behind, behind)
        yield Chunk(
            **vars(finding),
            path=scored.job.path,
            start=round(window.start, 3),
            end=round(max(window.end, window.until), 3),
            track=window.track,
            behind_seconds=behind,
            running=None if scored.tracer.model.assumes_synthetic else alarm.running,
        )
