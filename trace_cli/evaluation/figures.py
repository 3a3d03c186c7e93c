"""A measured figure: per clip and with sources weighted equally, each with a 95% interval."""

from collections.abc import Callable
from typing import Any

import numpy as np

from trace_cli import metrics

Figure = dict[str, Any] | None  # None where there are no clips to measure it on
# From a value and a number of clips, the least that an interval must span. Where no error happened to be
# seen, a bootstrap alone claims certainty.
Floor = Callable[[float, float], tuple[float, float]]


def rate_floor(rate: float, trials: float) -> tuple[float, float]:
    return metrics.binomial_interval(min(rate, 1) * trials, trials)


def share(event: np.ndarray, source: np.ndarray, distinct: int | None = None) -> Figure:
    """The rate of an event. `distinct` counts the clips, where each has several rows."""
    if not len(event):
        return None
    names, codes, counts = np.unique(source, return_inverse=True, return_counts=True)
    rates = np.bincount(codes, event) / counts
    clips = distinct or len(event)

    def estimate(weights: np.ndarray) -> dict[str, float]:
        value = float(metrics.accuracy(rates, weights))
        drawn = metrics.bootstrap(lambda times: metrics.accuracy(rates, times * weights), names)
        trials = _effective_size((weights / counts)[codes]) * clips / len(event)
        low, high = _widened(drawn, rate_floor(value, trials))
        return {"value": value, "low": low, "high": high}

    balanced = estimate(np.ones(len(names)))
    return {**estimate(counts), "balanced": balanced, "clips": clips, "sources": len(names)}


def contrast(
    metric: Callable[[np.ndarray], Any],
    source: np.ndarray,
    positive: np.ndarray,
    floor: Floor | None = rate_floor,
    units: np.ndarray | None = None,
) -> Figure:
    """A metric of two classes, as a function of clip weights. Each class's sources are redrawn apart.

    `floor` is given the number of negatives. `units` are redrawn in place of the sources.
    """
    units = source if units is None else units
    if not (fewest := min(len(np.unique(units[side])) for side in (positive, ~positive))):
        return None

    def estimate(weights: np.ndarray) -> dict[str, float | None]:
        value = float(metric(weights))
        if fewest == 1:
            return {"value": value, "low": None, "high": None}
        drawn = metrics.bootstrap(lambda times: metric(times * weights), units, positive)
        low, high = _widened(drawn, floor(value, _effective_size(weights[~positive]))) if floor else drawn
        return {"value": value, "low": low, "high": high}

    per_clip, balanced = estimate(np.ones(len(source))), estimate(metrics.equal_weights(source))
    return {**per_clip, "balanced": balanced, "clips": len(source), "sources": len(np.unique(source))}


def mean_of_sources(values: np.ndarray, less: np.ndarray | None = None) -> Figure:
    """The mean of a value for each source, NaN ones left out; or its lead over the mean of `less`."""
    sides = [side[~np.isnan(side)] for side in (values, less) if side is not None]
    if not (fewest := min(map(len, sides))):
        return None
    terms = np.concatenate([sign * side / len(side) for sign, side in zip((1, -1), sides, strict=False)])
    numbers = np.arange(len(terms))
    drawn = metrics.bootstrap(lambda times: times @ terms, numbers, numbers < len(sides[0]))
    low, high = drawn if fewest > 1 else (None, None)
    return {"value": float(terms.sum()), "low": low, "high": high, "sources": len(terms)}


def _widened(drawn: tuple[float, float], floor: tuple[float, float]) -> tuple[float, float]:
    return min(drawn[0], floor[0]), max(drawn[1], floor[1])


def _effective_size(weights: np.ndarray) -> float:
    """Kish's number of equally weighted clips that would be as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())
