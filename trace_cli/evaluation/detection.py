"""How well a score tells synthetic speech from people, whoever gave it."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from trace_cli import metrics
from trace_cli.evaluation.figures import Figure, Floor, contrast, rate_floor
from trace_cli.evaluation.outcomes import Outcomes
from trace_cli.evaluation.trials import group_codes

# Each with what one unit of false-alarm rate adds to it.
DETECTION_METRICS = {
    "detection_eer": (metrics.eer, 1.0),
    "min_dcf": (metrics.min_dcf, metrics.FALSE_ALARM_WEIGHT),
}
_MOST_UNITS = 500  # redrawn in a class; further ones are merged at random, which keeps the variance


class Detector:
    """The `chosen` clips under `scores`. Both are [N]. Of the outcomes, only the labels are read."""

    def __init__(self, outcomes: Outcomes, scores: np.ndarray, chosen: np.ndarray) -> None:
        self._outcomes, self._scores, self._chosen = outcomes, scores, chosen
        self.rows = np.flatnonzero(chosen)
        self.synthetic = outcomes.kind[self.rows] == "synthetic"
        self._source = outcomes.source[self.rows]

    def part(self, rows: np.ndarray) -> Detector:
        """Those clips alone. If they are all of one class, they are set against all of the other."""
        own, synthetic = rows & self._chosen, self._outcomes.synthetic
        if len(classes := np.unique(synthetic[own])) == 1:
            own |= self._chosen & (synthetic != classes[0])
        return Detector(self._outcomes, self._scores, own)

    def figures(self) -> dict[str, Figure]:
        return {
            name: self.figure(self._metric(name), partial(_cost_floor, weight))
            for name, (_, weight) in DETECTION_METRICS.items()
        }

    def differences(self, other: Detector) -> dict[str, Figure]:
        """This one's figures less those of another on the same clips. Each redraw serves both."""

        def difference(name: str, weight: float) -> Figure:
            own, others = self._metric(name), other._metric(name)
            return self.figure(lambda weights: own(weights) - others(weights), partial(_gap_floor, weight))

        return {name: difference(name, weight) for name, (_, weight) in DETECTION_METRICS.items()}

    def figure(self, metric: Callable[[np.ndarray], Any], floor: Floor | None) -> Figure:
        return contrast(metric, self._source, self.synthetic, floor, self._units)

    def by_source(self) -> dict[str, dict[str, float]]:
        """Each system against all people, and each corpus of people against all systems."""
        if self.synthetic.all() or not self.synthetic.any():
            return {}
        scores, values = self._scores[self.rows], {}
        names, first, codes = np.unique(self._source, return_index=True, return_inverse=True)
        for code, name in enumerate(names):
            rows = (codes == code) | (self.synthetic != self.synthetic[first[code]])
            values[str(name)] = {
                key: float(metric(scores[rows], self.synthetic[rows]))
                for key, (metric, _) in DETECTION_METRICS.items()
            }
        return values

    def _metric(self, name: str) -> Callable[[np.ndarray], Any]:
        order = np.argsort(-self._scores[self.rows])  # once here, which makes the bootstrap's many sorts free
        metric = partial(DETECTION_METRICS[name][0], self._scores[self.rows][order], self.synthetic[order])
        return lambda weights: metric(weights.take(order, -1))

    @cached_property
    def _units(self) -> np.ndarray:
        """What is redrawn: a class's sources, or if it has just one, that source's groups or clips."""
        units = np.zeros(len(self.rows), int)
        for number, side in enumerate((self.synthetic, ~self.synthetic)):
            codes = np.unique(self._source[side], return_inverse=True)[1]
            if side.any() and not codes.any():
                codes = group_codes(self._outcomes.group[self.rows[side]])
                codes = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % _MOST_UNITS
            units[side] = 2 * codes + number
        return units


def _cost_floor(weight: float, cost: float, people: float) -> tuple[float, float]:
    """The binomial interval, as if false alarms made all of the cost."""
    low, high = rate_floor(cost / weight, people)
    return weight * low, min(1.0, weight * high)


def _gap_floor(weight: float, gap: float, people: float) -> tuple[float, float]:
    """Two detectors may differ by errors too rare to have been seen."""
    unseen = _cost_floor(weight, 0, people)[1]
    return max(-1.0, gap - unseen), min(1.0, gap + unseen)
