"""What a scan's setup makes of its model's held-out clips. This imports torch."""

import numpy as np

from trace_cli.reporting.measured import ChannelRates, Crowd, Rate, SourceRecord
from trace_cli.verdicts.operating import count_clips, rate_of, roles
from trace_cli.verdicts.tracer import Tracer


class Trials:
    """Each clip is judged by the scan's own tracer, so with its thresholds and enrolled sources."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._dev = tracer, tracer.dev
        evidence, truth = tracer.dev_evidence()
        findings = tracer.judge(evidence)
        self._scores, self._roles = evidence.synthetic, roles(self._dev, truth)
        self._machine = self._dev.kind == "synthetic"
        self._flagged = np.array([finding.contains_synthetic for finding in findings])
        self._verdict, self._named, self._channel = (
            np.array([getattr(finding, name) or "" for finding in findings])
            for name in ("verdict", "source", "channel")
        )
        self._crowds: dict[str, tuple[Crowd, Crowd]] = {}
        self._records: dict[str, SourceRecord] = {}
        self.clips = count_clips(self._dev, np.ones(len(self._dev), bool))
        self.speech_missed = self._rate(self._verdict == "no_speech", self._machine | self._roles["human"])

    def channel_rates(self) -> dict[str, ChannelRates]:
        named, right = self._named != "", self._named == self._dev.source
        events = {
            "false_naming": (named, self._roles["unknown"]),
            "known_misnamed": (named & ~right, self._roles["known"]),
            "known_named": (right, self._roles["known"]),
        }
        if not self._tracer.model.assumes_synthetic:
            events["human_false_alarm"] = self._flagged, self._roles["human"]
            events["false_clearance"] = self._verdict == "human", self._machine
        return {
            channel: ChannelRates(
                **{
                    name: self._rate(happened, among & (self._channel == channel))
                    for name, (happened, among) in events.items()
                }
            )
            for channel in sorted(set(self._channel.tolist()) - {""})
        }

    def crowds(self, channel: str) -> tuple[Crowd, Crowd]:
        """People and machines on that kind of channel."""
        if channel not in self._crowds:
            alike = (self._channel == channel) & np.isfinite(self._scores)
            self._crowds[channel] = (
                self._crowd(alike & self._roles["human"]),
                self._crowd(alike & self._machine),
            )
        return self._crowds[channel]

    def source(self, name: str) -> SourceRecord:
        if name not in self._records:
            own, given = self._dev.source == name, self._named == name
            # Where the fit had left the source out altogether, its name was not there to give.
            tested, others = own & self._roles["known"], self._machine & ~own
            sources, bundled = self._tracer.sources, len(self._tracer.model.settings.sources)
            self._records[name] = SourceRecord(
                bundled=next((source for source in sources[:bundled] if source.name == name), None),
                enrolled_clips=sum(source.clips for source in sources[bundled:] if source.name == name),
                named=self._rate(given, tested),
                misnamed=self._rate((self._named != "") & ~given, tested),
                given_to_others=self._rate(given, others),
            )
        return self._records[name]

    def _crowd(self, rows: np.ndarray) -> Crowd:
        return Crowd(np.sort(self._scores[rows]).tolist(), count_clips(self._dev, rows))

    def _rate(self, happened: np.ndarray, among: np.ndarray) -> Rate:
        if not among.any():
            return Rate()
        rate = rate_of(self._dev, happened, among)
        return Rate(rate.value, rate.low, rate.high, rate.clips)
