"""Which of a track's rows are synthetic, which are in doubt, and which are neither.

A run of rows is weighed by its area: how far its scores lie past a level, times its seconds. The level
follows the rest of the track, since one voice on one channel keeps to a narrow range.
"""

import math
from enum import IntEnum
from itertools import pairwise

import numpy as np

# In natural-log likelihood ratios.
RISE = 3.0  # the least between a level and the rest
PULL = 1 / 3  # of the way from the threshold down to the rest
DOUBT_PULL = 1 / 2
CLIP = 6.0  # the most that one row says towards an accusation
# Areas, in those units times seconds.
SYNTHETIC_AREA = 9.0
OTHER_AREA = 15.0  # amid synthetic speech, which wanders more
DOUBT_AREA = 2.0
DOUBT_GROWTH = 3.0  # for each e-fold of speech searched: the best of many places looks better than it is
_SEARCHED = 20.0  # seconds up to which the bar does not grow
_TRIM = 3  # rows at each end
_FRINGE = 2  # rows


class Kind(IntEnum):
    REST = 0
    DOUBTED = 1
    SYNTHETIC = 2


def kinds_of(scores: np.ndarray, seconds: np.ndarray, threshold: float, searched: float) -> np.ndarray:
    """The burden lies on the parts that contradict the whole."""
    doubt_area = min(DOUBT_AREA + DOUBT_GROWTH * math.log(max(searched / _SEARCHED, 1)), SYNTHETIC_AREA)
    if _mean(scores, seconds) >= threshold:
        raised = ~_apart(-scores, seconds, -threshold, OTHER_AREA, pull=0)
    else:
        raised = _apart(scores, seconds, threshold, SYNTHETIC_AREA)
    if raised.all():
        return np.full(len(scores), Kind.SYNTHETIC)
    kinds = np.full(len(scores), Kind.REST)
    rest = _mean(scores[~raised], seconds[~raised])
    for rows in runs(raised):
        if not raised[rows.start]:
            gains = (scores[rows] - _level(rest, threshold, DOUBT_PULL)) * seconds[rows]
            kinds[rows][_gaining(gains, doubt_area)] = Kind.DOUBTED
        elif _mean(scores[core := _trimmed(scores, seconds, rows, rest)], seconds[core]) >= threshold:
            area = gains_over(_level(rest, threshold, PULL), scores[rows], seconds[rows]).sum()
            kinds[core] = Kind.SYNTHETIC if area >= SYNTHETIC_AREA else Kind.DOUBTED
        else:  # another voice, perhaps, against which a clone must stand out in turn
            kinds[core] = kinds_of(scores[core], seconds[core], threshold, searched).clip(min=Kind.DOUBTED)
    return _without_fringes(kinds)


def _without_fringes(kinds: np.ndarray) -> np.ndarray:
    """A little doubt between a synthetic part and the rest is only the edge between them."""
    parts = runs(kinds)
    for before, rows, after in zip(parts, parts[1:], parts[2:], strict=False):
        between = {kinds[before.start], kinds[after.start]} == {Kind.REST, Kind.SYNTHETIC}
        if between and rows.stop - rows.start <= _FRINGE:
            kinds[rows] = Kind.REST
    return kinds


def _trimmed(scores: np.ndarray, seconds: np.ndarray, rows: slice, rest: float) -> slice:
    """Without the rows at its ends that are nearer the rest. A clone lifts the whole of a window a little."""
    first, last = rows.start, rows.stop
    for _ in range(2):
        halfway = (rest + _mean(scores[first:last], seconds[first:last])) / 2
        totals = np.append(0, ((scores[rows] - halfway) * seconds[rows]).cumsum())
        lead = int(totals[: min(_TRIM + 1, len(totals) - 1)].argmin()) if rows.start else 0
        tail = int(totals[:lead:-1][: _TRIM + 1].argmax()) if rows.stop < len(scores) else 0
        first, last = rows.start + lead, rows.stop - tail
    return slice(first, last)


def runs(states: np.ndarray) -> list[slice]:
    changes = np.flatnonzero(states[1:] != states[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *changes.tolist(), len(states)])]


def _apart(
    scores: np.ndarray, seconds: np.ndarray, threshold: float, area: float, pull: float = PULL
) -> np.ndarray:
    """The rows that stand above the rest, which are never all. A first look takes the whole for the rest."""
    raised = np.zeros(len(scores), bool)
    for needed in (area / 2, area):
        level = _level(_mean(scores[~raised], seconds[~raised]), threshold, pull)
        raised = _gaining(gains_over(level, scores, seconds), needed)
        if raised.all() or not raised.any():
            return np.zeros(len(scores), bool)
    return raised


def _level(rest: float, threshold: float, pull: float) -> float:
    return max(rest + RISE, threshold - pull * (threshold - rest))


def _mean(scores: np.ndarray, seconds: np.ndarray) -> float:
    return float(scores @ seconds / seconds.sum())


def gains_over(level: float, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return (scores - level).clip(-CLIP, CLIP) * seconds


def _gaining(gains: np.ndarray, area: float) -> np.ndarray:
    """The runs with the highest total, less `area` for each: a Viterbi path that starts and ends outside."""
    chosen = np.zeros(len(gains), bool)
    if gains.clip(min=0).sum() < area:
        return chosen
    leads, lead = [], -area
    for gain in gains.tolist():
        leads.append(lead := min(max(lead, -area), 0.0) + gain)
    inside = False
    for row in reversed(range(len(gains))):
        chosen[row] = inside = leads[row] > 0 or (inside and leads[row] > -area)
    return chosen
