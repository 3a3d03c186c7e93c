"""What a scan is told beside its inputs: how headerless audio is stored, and which passage to examine."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import PurePath

from trace_cli.audio.container import MAX_RATE, MIN_RATE
from trace_cli.audio.headerless import RAW_FORMATS, named_format
from trace_cli.audio.messages import Job
from trace_cli.errors import UsageError
from trace_cli.verdict import Passage, Verdict

RAW_SUFFIXES = frozenset({".raw", ".pcm", ".s16"})

Time = float | str | None  # seconds, or [h:]m:s
_CLOCK = re.compile(r"(?:(?:(\d+):(?=[0-5]?\d:))?(\d+):(?=[0-5]?\d(?!\d)))?(\d+\.?\d*|\.\d+)")
_LATEST = 1e9


@dataclass(frozen=True)
class Scope:
    raw_rate: int | None = None
    raw_format: str | None = None
    passage: Passage | None = None

    @staticmethod
    def asked(
        raw_rate: int | None = None, raw_format: str | None = None, start: Time = None, end: Time = None
    ) -> Scope:
        """From a user's options, which it checks."""
        _check_raw(raw_rate, raw_format)
        first, last = 0.0 if start is None else _seconds(start), None if end is None else _seconds(end)
        if last is not None and last <= first:
            raise UsageError(f"The passage must end after it starts, at {first:g} s. Its end is {last:g} s.")
        return Scope(raw_rate and int(raw_rate), raw_format, _passage(first, last))

    @staticmethod
    def of_job(job: Job) -> Scope:
        return Scope(job.raw_rate, job.raw_format, _passage(job.start, job.end))

    @staticmethod
    def of_verdict(verdict: Verdict) -> Scope:
        return Scope(verdict.provenance.raw_rate, verdict.provenance.raw_format, verdict.passage)

    def imposed(self, job: Job) -> Job:
        passage = self.passage or Passage(0.0, None)
        return replace(
            job,
            raw_rate=self.raw_rate,
            raw_format=self.raw_format,
            start=passage.start,
            end=passage.end,
            certain=job.certain or bool(self.raw_rate or self.raw_format),
        )

    def offered(self, job: Job, may_be_raw: bool) -> Job:
        """Only as much as suits its name, since a container read as raw samples would be judged as noise."""
        if named := named_format(job.path):
            given = RAW_FORMATS[self.raw_format] if self.raw_format else named
            rate = self.raw_rate if replace(given, rate=named.rate) == named and not named.fixed else None
            return replace(Scope(rate, None, self.passage).imposed(job), certain=job.certain)
        raw = may_be_raw or PurePath(job.path).suffix.lower() in RAW_SUFFIXES
        return (self if raw else Scope(passage=self.passage)).imposed(job)


WHOLE = Scope()


def _check_raw(rate: int | None, format: str | None) -> None:
    if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
        raise UsageError(f"The raw rate must be from {MIN_RATE} to {MAX_RATE} Hz.")
    if format is None:
        return
    if not (raw := RAW_FORMATS.get(format)):
        raise UsageError(f"The raw format must be one of {', '.join(RAW_FORMATS)}.")
    if not (rate or raw.rate):
        raise UsageError(f"The raw format {format} has no usual rate. Give the raw rate too.")
    if raw.fixed and rate not in (None, raw.rate):
        raise UsageError(f"The raw format {format} is always at {raw.rate} Hz. Leave out the raw rate.")


def _passage(start: float, end: float | None) -> Passage | None:
    return Passage(start, end) if start or end is not None else None


def _seconds(time: float | str) -> float:
    if not isinstance(time, str):
        seconds = float(time)
    elif clock := _CLOCK.fullmatch(time.strip()):
        seconds = sum(
            float(part or 0) * unit for part, unit in zip(clock.groups(), (3600, 60, 1), strict=True)
        )
    else:
        seconds = math.nan
    if not 0 <= seconds < _LATEST:
        raise UsageError(f"{time!r} is not a time. Give seconds, such as 75.5, or [h:]m:s, such as 1:15.5.")
    return round(seconds, 3)
