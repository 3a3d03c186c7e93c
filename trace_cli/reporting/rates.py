"""The measurements that apply to a verdict: those of its own model, library and thresholds, or none."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from trace_cli.bundled import model_folder, model_sha256
from trace_cli.errors import TraceError, UsageError
from trace_cli.library.contents import Contents
from trace_cli.reporting.measured import ChannelRates, Rate, SourceRecord
from trace_cli.scanning.run_record import RunRecord
from trace_cli.verdict import Provenance

if TYPE_CHECKING:
    from trace_cli.reporting.trials import Trials
    from trace_cli.verdicts.tracer import Tracer


@dataclass(frozen=True)
class _SourceRates:
    named: Rate = field(default_factory=Rate)
    misnamed: Rate = field(default_factory=Rate)
    given_to_others: Rate = field(default_factory=Rate)


@dataclass(frozen=True)
class Validation:
    """`missing` says why there are no `trials`, and no rates."""

    channels: dict[str, ChannelRates] = field(default_factory=dict)
    method: str = ""
    trials: Trials | None = None
    missing: str | None = None
    sources: dict[str, _SourceRates] = field(default_factory=dict)

    def source(self, name: str) -> SourceRecord | None:
        """With the separate test's rates, if that had enough of its clips."""
        if self.trials is None:
            return None
        record, tested = self.trials.source(name), self.sources.get(name)
        return replace(record, **vars(tested)) if tested and tested.named.usable else record


@dataclass(frozen=True)
class _Metrics:
    channels: dict[str, ChannelRates]
    method: str = ""
    scorer: str | None = None
    sources: dict[str, _SourceRates] = field(default_factory=dict)


def find_validation(setup: Provenance, scorer: str, run: RunRecord | None, model: str | None) -> Validation:
    """`model` says where the model is now, if not where the scan found it."""
    missing = "the model was not found on the computer that made this report"
    for name in [model] if model else [setup.model, *([run.model] if run else [])]:
        try:
            folder = model_folder(name)
        except UsageError:
            if model:
                raise
            continue
        if model_sha256(folder) != setup.model_sha256:
            missing = "the model at hand is not the one that gave these verdicts (its hash differs)"
            continue
        try:
            return validation_of(_tracer(folder, setup, scorer, run), setup.library_sha256)
        except TraceError as error:
            missing = str(error).rstrip(".")
    return Validation(missing=missing)


@lru_cache(maxsize=2)
def validation_of(tracer: Tracer, library_sha256: str) -> Validation:
    """The rates in `metrics.json` are from a separate test, and so preferred, but hold for no other setup."""
    from trace_cli.reporting.trials import Trials

    trials, metrics = Trials(tracer), _metrics(tracer.model.folder)
    if metrics and metrics.scorer == tracer.scorer and library_sha256 == Contents().sha256:
        method = metrics.method.replace(f"the {tracer.scorer} scorer", "the standard settings")
        return Validation(metrics.channels, method, trials, sources=metrics.sources)
    method = (
        f"Measured on the model's {trials.clips:,} held-out clips, with this scan's settings and enrolled "
        "sources. The model's thresholds were set on those clips too, so the rates may be somewhat too low."
    )
    return Validation(trials.channel_rates(), method, trials)


def _tracer(folder: Path, setup: Provenance, scorer: str, run: RunRecord | None) -> Tracer:
    from trace_cli.library.opening import Tracing
    from trace_cli.model.folder import Model
    from trace_cli.verdicts.tracer import Tracer

    recorded = run.tracing if run else {}
    if (recorded.get("library_sha256"), recorded.get("scorer")) == (setup.library_sha256, scorer):
        return Tracing.restore(Model(folder, "cpu"), recorded).tracer
    if setup.library_sha256 != Contents().sha256:
        raise TraceError(
            "the scan used enrolled sources or a calibration, and no run record of them was found"
        )
    return Tracer(Model(folder, "cpu"), scorer=scorer)


def _metrics(folder: Path) -> _Metrics | None:
    path = folder / "metrics.json"
    try:
        return TypeAdapter(_Metrics).validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise TraceError("the model's metrics.json is not valid") from error
