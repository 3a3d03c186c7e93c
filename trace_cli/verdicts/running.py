"""The verdict on a stream so far, by Page's cumulative sum test."""

from collections import defaultdict
from dataclasses import dataclass

from trace_cli.audio.windows import Place
from trace_cli.model.evidence import Evidence
from trace_cli.verdict import Running
from trace_cli.verdicts.kinds import SYNTHETIC_AREA, gains_over
from trace_cli.verdicts.tracer import SHORTEST_SECONDS, Tracer


@dataclass
class _Track:
    area: float = 0.0  # over the threshold, in the run that is going on
    began: float = 0.0
    total: float = 0.0  # score × seconds
    seconds: float = 0.0


class Alarm:
    """Speech that stays under the threshold builds up nothing, however long a call lasts."""

    def __init__(self, tracer: Tracer) -> None:
        self._limits, self._rate = tracer.thresholds, tracer.stream_false_alarms
        self._tracks: dict[int, _Track] = defaultdict(_Track)
        self._since: float | None = None
        self._doubted = False

    def miss(self) -> None:
        """A window that could not be scored."""
        self._doubted = True

    def hear(self, window: Place, evidence: Evidence) -> None:
        """One window of speech."""
        track, rows = self._tracks[window.track], evidence.quartered()
        track.total += float(rows.synthetic @ rows.seconds)
        track.seconds += float(rows.seconds.sum())
        gains = gains_over(self._limits.synthetic, rows.synthetic, rows.seconds)
        for start, gain in zip(window.quarters(evidence.seconds[0]).tolist(), gains.tolist(), strict=False):
            track.began = track.began if track.area else max(start, window.start)
            track.area = max(0.0, track.area + gain)
            self._doubted |= track.area >= SYNTHETIC_AREA / 2
            if track.area >= SYNTHETIC_AREA and self._since is None:
                self._since = round(track.began, 3)

    @property
    def running(self) -> Running:
        if self._since is not None:
            return Running(verdict="synthetic", since=self._since, false_alarms_per_hour=self._rate)
        heard = [track for track in self._tracks.values() if track.seconds >= SHORTEST_SECONDS]
        human = heard and all(track.total / track.seconds <= self._limits.human for track in heard)
        return Running(
            verdict="human" if human and not self._doubted else "inconclusive",
            false_alarms_per_hour=self._rate,
        )
