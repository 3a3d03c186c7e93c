"""What a tracer's thresholds do to its dev data."""

from dataclasses import dataclass

import numpy as np

from trace_cli.metrics import accuracy, binomial_interval, bootstrap
from trace_cli.model.devset import DevSet
from trace_cli.verdicts.thresholds import Thresholds
from trace_cli.verdicts.tracer import Tracer


@dataclass(frozen=True)
class Rate:
    """A fraction with its 95% interval, and the number of distinct clips behind it."""

    value: float
    low: float
    high: float
    clips: int


@dataclass(frozen=True)
class Operating:
    """A scorer and its thresholds, with the rates for which dev has clips."""

    scorer: str
    thresholds: Thresholds
    rates: dict[str, Rate]


def roles(dev: DevSet, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Which rows are of known sources, of unknown ones, and of people."""
    return {
        "known": truth >= 0,
        "unknown": (dev.kind == "synthetic") & (truth < 0),
        "human": dev.kind == "human",
    }


def count_clips(dev: DevSet, rows: np.ndarray) -> int:
    """Degraded copies of a clip are not new evidence."""
    return len(np.unique(dev.sha256[rows]))


def operating_point(tracer: Tracer) -> Operating:
    dev, (evidence, truth) = tracer.dev, tracer.dev_evidence()
    rows, findings = roles(dev, truth), tracer.judge(evidence)
    accepted = tracer.scores(evidence) >= tracer.thresholds.source
    verdicts = np.array([finding.verdict for finding in findings])
    events = {
        "false_naming": (accepted, rows["unknown"]),
        "known_accepted": (accepted, rows["known"]),
        "known_named": (
            np.array([finding.source or "" for finding in findings]) == dev.source,
            rows["known"],
        ),
    }
    if not tracer.model.assumes_synthetic:
        events |= {
            "human_false_alarm": (
                np.array([finding.contains_synthetic for finding in findings]),
                rows["human"],
            ),
            "false_clearance": (verdicts == "human", dev.kind == "synthetic"),
            "inconclusive": (verdicts == "inconclusive", dev.kind != "nonspeech"),
        }
    rates = {name: rate_of(dev, happened, among) for name, (happened, among) in events.items() if among.any()}
    return Operating(tracer.scorer, tracer.thresholds, rates)


def rate_of(dev: DevSet, happened: np.ndarray, among: np.ndarray) -> Rate:
    """Redrawing sources says nothing when there is one source or no event, so the binomial sets a floor."""
    events, clips = happened[among], count_clips(dev, among)
    value = float(events.mean())
    ends = (
        value,
        *bootstrap(lambda weights: accuracy(events, weights), dev.source[among]),
        *binomial_interval(round(value * clips), clips),
    )
    return Rate(value, min(ends), max(ends), clips)
