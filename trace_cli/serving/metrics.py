"""What Prometheus is told. No label holds anything that a caller wrote."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from trace_cli.verdict import Chunk, Outcome, Provenance, Record

_BUCKETS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 15, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.refused = Counter("tracecli_refused", "Requests refused.", ["status"], registry=registry)
        self.callers = Gauge("tracecli_callers", "Uploads and calls under way.", ["kind"], registry=registry)
        self.upload_seconds = Histogram(
            "tracecli_upload_seconds",
            "From an upload's end to its record.",
            buckets=_BUCKETS,
            registry=registry,
        )
        self._behind = Histogram(
            "tracecli_chunk_behind_seconds", "How long chunks waited.", buckets=_BUCKETS, registry=registry
        )
        self._verdicts = Counter("tracecli_verdicts", "File records given.", ["verdict"], registry=registry)
        self._audio = Counter("tracecli_audio_seconds", "Audio judged.", registry=registry)
        self._setup = Info("tracecli_setup", "What judges new uploads and calls.", registry=registry)
        for verdict in get_args(Outcome):
            self._verdicts.labels(verdict)

    def set_up(self, provenance: Provenance) -> None:
        self._setup.info({name: value for name, value in vars(provenance).items() if isinstance(value, str)})

    def count(self, record: Record) -> None:
        if isinstance(record, Chunk):
            self._behind.observe(record.behind_seconds)
        else:
            self._verdicts.labels(record.verdict).inc()
            self._audio.inc(record.audio.seconds if record.audio else 0)
