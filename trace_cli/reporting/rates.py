"""The error rates that were measured for the model behind a verdict."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from trace_cli.bundled import model_folder, model_sha256
from trace_cli.errors import UsageError
from trace_cli.scanning.run_record import RunRecord
from trace_cli.verdict import Provenance


@dataclass(frozen=True)
class Rate:
    rate: float | None = None
    low: float | None = None
    high: float | None = None
    clips: int = 0


@dataclass(frozen=True)
class ChannelRates:
    conditions: list[str] = field(default_factory=list)
    human_false_alarm: Rate | None = None
    false_clearance: Rate | None = None
    false_naming: Rate | None = None
    known_misnamed: Rate | None = None
    known_named: Rate | None = None


@dataclass(frozen=True)
class Rates:
    """A model's `metrics.json`, or in `missing` the reason why none applies."""

    channels: dict[str, ChannelRates]
    method: str = ""
    missing: str | None = None


def measured_rates(provenance: Provenance, run: RunRecord | None, model: str | None = None) -> Rates:
    """`model` says where the model is now, if not where the scan found it."""
    missing = "the model was not found on the computer that made this report"
    for name in [model] if model else [provenance.model, *([run.model] if run else [])]:
        try:
            folder = model_folder(name)
        except UsageError:
            if model:
                raise
            continue
        if model_sha256(folder) != provenance.model_sha256:
            missing = "the model at hand is not the one that gave these verdicts (its hash differs)"
            continue
        try:
            return TypeAdapter(Rates).validate_json((folder / "metrics.json").read_bytes())
        except FileNotFoundError:
            missing = "none have been measured for this model"
        except ValueError:
            missing = "the model's metrics.json is not valid"
    return Rates({}, missing=missing)
