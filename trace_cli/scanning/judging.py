"""From observed windows to records, in the order of the input."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from trace_cli.library.opening import Tracing
from trace_cli.model.observed import Observed
from trace_cli.scanning.batching import Observer
from trace_cli.scanning.decoder import Ending, Piece
from trace_cli.scanning.events import BEHIND_SECONDS, Advance, Done
from trace_cli.scanning.feeding import Feed
from trace_cli.scanning.jobs import Job
from trace_cli.verdict import Audio, Chunk, Finding, Origin, Provenance, Verdict
from trace_cli.verdicts.concluding import judge_recording
from trace_cli.verdicts.timeline import Timeline, is_broken
from trace_cli.version import __version__


@dataclass
class _Open:
    timeline: Timeline
    reported: int = 0  # bytes
    behind: float = 0.0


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
        self._tracing = tracing
        self._observer = Observer(tracing.tracer.model)
        self.provenance = provenance_of(tracing)

    def events(self, feed: Feed) -> Generator[Chunk | Advance | Done]:
        """Chunks and progress come at once. A job's `Done` waits for those of the jobs before it."""
        begun: dict[Job, _Open] = {}
        finished: dict[Job, Done] = {}
        awaited: Job | None = None
        feed.start()
        for items, observed in self._observer.batches(feed):
            row = 0
            for job, run in groupby(items, key=lambda item: item.job):
                *_, last = own = list(run)
                if pieces := [item for item in own if isinstance(item, Piece)]:
                    assert observed is not None
                    if job not in begun:
                        begun[job] = _Open(Timeline(self._tracing.tracer_for(pieces[0].sha256 or "")))
                    yield from self._add(begun[job], pieces, observed[row : row + len(pieces)])
                    row += len(pieces)
                state = begun.pop(job, None) if isinstance(last, Ending) else begun[job]
                reached = job.size if isinstance(last, Ending) else int(last.share * job.size)
                yield Advance(reached - (state.reported if state else 0))
                if isinstance(last, Ending):
                    verdict = None if last.skipped or last.unchanged else self._verdict(last, state)
                    finished[job] = Done(job, verdict, last.skipped)
                elif state:
                    state.reported = reached
            while finished:
                awaited = awaited or feed.order.get()
                if awaited not in finished:
                    break
                yield finished.pop(awaited)
                awaited = None
                feed.release()

    def _add(self, state: _Open, pieces: list[Piece], observed: Observed) -> Iterator[Chunk]:
        tracer = state.timeline.tracer
        evidence = tracer.weigh(observed)
        if pieces[0].job.live:
            for row, piece in enumerate(pieces):
                finding = Finding(verdict="inconclusive", reason="damaged", message="It could not be scored.")
                if not is_broken(evidence[[row]], tracer)[0]:
                    finding = tracer.judge(evidence[[row]])[0]
                behind = round(max(0.0, time.monotonic() - piece.due), 3)
                state.behind, window = max(state.behind, behind), piece.window
                start, end = round(window.start, 3), round(max(window.end, window.until), 3)
                yield Chunk(
                    **vars(finding),
                    path=piece.job.path,
                    start=start,
                    end=end,
                    track=window.track,
                    behind_seconds=behind,
                )
        state.timeline.add([piece.window for piece in pieces], evidence)

    def _verdict(self, ending: Ending, state: _Open | None) -> Verdict:
        job, info, tracer = ending.job, ending.info, self._tracing.tracer
        enrolled = self._tracing.enrolled_as(ending.sha256 or "")
        common: dict[str, Any] = {
            "path": job.path,
            "sha256": ending.sha256,
            "scorer": tracer.scorer,
            "assumes_synthetic": tracer.model.assumes_synthetic,
            "enrolled": enrolled,
            "provenance": replace(self.provenance, raw_rate=job.raw_rate),
        }
        if info is None:
            return Verdict(verdict="error", reason=ending.reason, message=ending.message, **common)
        state = state or _Open(Timeline(tracer))
        judged = judge_recording(state.timeline, info)
        warnings = list(info.warnings)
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
            unjudged=judged.unjudged,
            audio=audio,
            warnings=warnings,
        )
