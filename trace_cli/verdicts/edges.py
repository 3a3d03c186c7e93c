"""Where one part of a track gives way to the next, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

AT_SILENCE = 0.5  # windows keep this much around speech
BY_WINDOWS = 2.0  # where only whole windows tell, as between two sources
_NEAR = 4  # rows
_NOISE = 3.0  # of one second's score
_SURE = 0.9
_REACH = 0.35  # seconds from which a pause draws an edge
_GAP = 0.3  # seconds between windows


@dataclass(frozen=True)
class Edge:
    """The earlier part's end and the later one's start, which differ only across a pause."""

    end: float
    start: float
    uncertainty: float


def place_edge(times: np.ndarray, scores: np.ndarray, at: int, pauses: Sequence[float]) -> Edge:
    """Between two parts' rows, `times` [N, 2] and `scores` [N], of which the later begins at row `at`.

    A row that is part person and part machine scores between the two, about in proportion.
    """
    end, start = float(times[at - 1, 1]), float(times[at, 0])
    before, after = _usual(scores[:at][::-1]), _usual(scores[at:])
    uncertainty = _uncertainty(times, scores, at, before, after)
    if start - end >= _GAP or abs(after - before) < _NOISE:
        return Edge(end, start, uncertainty)
    early, late = ((scores[at - 1 : at + 1] - before) / (after - before)).clip(0, 1)
    lengths = np.diff(times[at - 1 : at + 1])[:, 0].clip(max=1)
    # Neither part gives up more than half of itself, so that its two edges never cross.
    earliest, latest = (times[0, 0] + end) / 2, (start + times[-1, 1]) / 2
    edge = float(np.clip((end + start) / 2 - early * lengths[0] + (1 - late) * lengths[1], earliest, latest))
    near = [pause for pause in pauses if abs(pause - edge) <= _REACH and earliest < pause < latest]
    edge = min(near, key=lambda pause: abs(pause - edge), default=edge)
    return Edge(edge, edge, uncertainty)


def _usual(scores: np.ndarray) -> float:
    """A part's score near an edge, from its rows in order from that edge. The first may be a mixture."""
    return float(scores[1 if len(scores) > 2 else 0 : 2 * _NEAR].mean())


def _uncertainty(times: np.ndarray, scores: np.ndarray, at: int, before: float, after: float) -> float:
    """How far off the other edges lie that would explain the scores nearly as well, and half a row."""
    rows = np.arange(max(0, at - _NEAR), min(len(scores), at + _NEAR))
    gains = ((scores[rows] - after) ** 2 - (scores[rows] - before) ** 2) / (2 * _NOISE**2)
    fits = np.append(0, gains.cumsum())
    odds = np.exp(fits - fits.max())
    edges = np.append(times[rows, 0], times[rows[-1], 1])
    distances = np.abs(edges - times[at, 0])
    return AT_SILENCE + float(np.quantile(distances, _SURE, weights=odds, method="inverted_cdf"))
