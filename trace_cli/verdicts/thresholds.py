"""Thresholds that meet stated error rates on held-out clips."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trace_cli.model.devset import DevSet
from trace_cli.model.evidence import Evidence
from trace_cli.model.settings import NONE_OF_THESE, ModelSettings

# Above every score, yet still a number in JSON: the threshold of a claim that dev cannot support.
NEVER = 1e9
# Giving one of these to a system that has no such label is an error. The others can then not be checked.
_CLAIMS = ("vendor", "dataset")


@dataclass(frozen=True)
class Targets:
    """`rate` is the share of unknown clips named, or for `tpr` the share of known clips accepted."""

    naming: Literal["false_naming", "tpr", "equal_error"] = "false_naming"
    rate: float = 0.05
    human_false_alarm: float = 0.01
    false_clearance: float = 0.05
    factor_precision: float = 0.9


@dataclass(frozen=True)
class Thresholds:
    source: float
    synthetic: float
    human: float
    factors: dict[str, float]
    handicap: float = 0.0  # taken off every enrolled logit, as a library gives more chances of a false match


def exceeded_by(scores: np.ndarray, rate: float) -> float:
    """A threshold that a new score reaches with probability `rate` at most: the conformal quantile."""
    if not len(scores):
        return NEVER
    rank = min(math.ceil((len(scores) + 1) * (1 - rate) - 1e-9), len(scores))
    return float(np.clip(np.nextafter(np.sort(scores)[rank - 1], np.inf), -NEVER, NEVER))


def naming_threshold(known: np.ndarray, unknown: np.ndarray, targets: Targets) -> float:
    if targets.naming == "false_naming" and len(unknown):
        return exceeded_by(unknown, targets.rate)
    if targets.naming == "equal_error" and len(unknown) and len(known):
        cuts = np.sort(np.concatenate([known, unknown]))
        missed = np.searchsorted(np.sort(known), cuts) / len(known)
        accepted = 1 - np.searchsorted(np.sort(unknown), cuts) / len(unknown)
        return float(cuts[np.argmin(np.abs(missed - accepted))])
    # With no unknown source in dev, only the share of known clips accepted can be set.
    accepted_share = targets.rate if targets.naming == "tpr" else 0.95
    return float(np.quantile(known, 1 - accepted_share, method="lower")) if len(known) else NEVER


def factor_threshold(scores: np.ndarray, right: np.ndarray, precision: float) -> float:
    """The lowest threshold above which guesses are right often enough, even with one more miss."""
    order = np.argsort(-scores)
    enough = np.flatnonzero(np.cumsum(right[order]) / (np.arange(len(order)) + 2) >= precision)
    return float(scores[order[enough[-1]]]) if len(enough) else NEVER


def derive_thresholds(
    dev: DevSet,
    evidence: Evidence,
    truth: np.ndarray,
    scores: np.ndarray,
    settings: ModelSettings,
    targets: Targets,
) -> Thresholds:
    """`evidence`, `truth` and `scores` are those of `dev` with the library in play."""
    synthetic, human = dev.kind == "synthetic", dev.kind == "human"
    accused, cleared = -NEVER, -NEVER
    if not np.isnan(evidence.synthetic).all():
        # Neither verdict is given against the weight of the evidence, however well dev separates.
        accused = max(
            exceeded_by(evidence.synthetic[human], targets.human_false_alarm), math.log(settings.least_ratio)
        )
        cleared = min(-exceeded_by(-evidence.synthetic[synthetic], targets.false_clearance), -1e-9)
    source = naming_threshold(scores[truth >= 0], scores[synthetic & (truth < 0)], targets)
    by_factor = {}
    for name, labels in settings.factors.items():
        # A named source brings its own factors, so these thresholds govern only the clips left unnamed.
        outputs = evidence.factors[name]
        guesses = np.array(labels)[outputs.argmax(1)]
        rows = synthetic & (scores < source) & (guesses != NONE_OF_THESE)
        if name not in _CLAIMS:
            rows &= getattr(dev, name) != ""
        outputs, right = outputs[rows], (guesses == getattr(dev, name))[rows]
        by_factor[name] = factor_threshold(outputs.max(1), right, targets.factor_precision)
    return Thresholds(source, accused, cleared, by_factor)
