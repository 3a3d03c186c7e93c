"""Divide a track's windows into parts that differ, and only where the evidence demands it.

Viterbi paths propose parts. Each must then stand on its pooled evidence, against a bar that rises with the
amount of speech searched, or it is folded into its neighbours.
"""

import math
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from trace_cli.audio.windows import WINDOW_SECONDS
from trace_cli.model.evidence import Evidence

if TYPE_CHECKING:
    from trace_cli.verdicts.tracer import Tracer

# In natural-log likelihood ratios.
CLIP = 4.0  # the most that one window says
SWITCH = 0.5
MARGIN = 1.1
CONTRAST = 3.0
CONTRAST_NOISE = 4.5
# In windows that name a source.
SOURCE_SWITCH = 1.0
SOURCE_SWITCH_GROWTH = 0.25

OWN_VERDICT_SECONDS = 12.0  # this much doubtful speech is never called synthetic for its neighbours' sake
_RIVALS = 3
_NEAR = 3  # windows


def margin(seconds: float, searched: float) -> float:
    """How far past its threshold a part must lie. The best of many places looks better than it is."""
    places = math.log(max(searched / seconds, 1.0))
    return MARGIN * places / math.sqrt(seconds / WINDOW_SECONDS)


def contrast(seconds: float, other_seconds: float) -> float:
    """How far a part must lie from the rest. One voice near a threshold wanders across it."""
    return CONTRAST + CONTRAST_NOISE * math.sqrt(WINDOW_SECONDS / seconds + WINDOW_SECONDS / other_seconds)


def best_path(gains: np.ndarray, switch: float) -> np.ndarray:
    """The states [N] with the highest total of `gains` [N, K], less `switch` for each change."""
    totals, states = np.zeros(gains.shape[1]), np.arange(gains.shape[1])
    came_from = np.empty(gains.shape, int)
    for row, gain in enumerate(gains):
        leader = totals.argmax()
        came_from[row] = np.where(totals >= totals[leader] - switch, states, leader)
        totals = np.maximum(totals, totals[leader] - switch) + gain
    path = np.full(len(gains), totals.argmax())
    for row in range(len(gains) - 1, 0, -1):
        path[row - 1] = came_from[row, path[row]]
    return path


def divide(evidence: Evidence, tracer: "Tracer", searched: float) -> tuple[list[int], np.ndarray]:
    """The first row of each part, and which rows looked synthetic without clearing the bar."""
    if len(evidence) == 1:
        return [0], np.zeros(1, bool)
    if tracer.model.assumes_synthetic:
        synthetic = proposed = np.ones(len(evidence), bool)
    else:
        synthetic, proposed = _by_kind(evidence, tracer, searched)
    starts = []
    for first, last in _runs(synthetic):
        within = _by_source(evidence[first:last], tracer, searched) if synthetic[first] else [0]
        starts += [first + row for row in within]
    return starts, proposed & ~synthetic


def edge_shift(before: np.ndarray, after: np.ndarray, threshold: float) -> float:
    """Where the edge between two parts lies, in windows from their meeting, given their windows' ratios.

    A window that is part person and part machine scores between the two, about in proportion.
    """
    near = before[-_NEAR:], after[:_NEAR]
    machine = [side.mean() >= threshold for side in (before, after)]
    if machine[0] == machine[1]:
        return 0.0
    # A short synthetic part may have only one window that is wholly so.
    left, right = (side.max() if high else np.median(side) for side, high in zip(near, machine, strict=True))
    if abs(right - left) < CONTRAST:
        return 0.0
    shares = np.clip((np.array([before[-1], after[0]]) - left) / (right - left), 0, 1)
    return float(np.clip(1 - shares.sum(), -0.5, 0.5))


def sources_differ(pair: Evidence, tracer: "Tracer") -> bool:
    """Whether two synthetic rows have different sources: one is named, and is no candidate for the other."""
    named = tracer.scores(pair) >= tracer.thresholds.source
    ranking = np.lexsort((-pair.logits, -tracer.contenders(pair)))
    rivals = ranking[:, : max(1, min(_RIVALS, ranking.shape[1] - 1))]
    return bool(named.any()) and all(ranking[i, 0] not in rivals[1 - i] for i in np.flatnonzero(named))


def _by_kind(evidence: Evidence, tracer: "Tracer", searched: float) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are synthetic, and which were proposed as such."""
    ratios, seconds, limits = evidence.synthetic, evidence.seconds, tracer.thresholds

    def pooled(rows: slice | np.ndarray) -> tuple[float, float]:
        return np.average(ratios[rows], weights=seconds[rows]), seconds[rows].sum()

    gains = np.clip(ratios - limits.synthetic, -CLIP, CLIP) * seconds / WINDOW_SECONDS
    proposed = best_path(np.stack([np.zeros_like(gains), gains], axis=1), SWITCH).astype(bool)
    if proposed.all() or not proposed.any():
        return proposed, proposed
    # The burden lies on the parts that contradict the whole.
    whole = pooled(slice(None))[0] >= limits.synthetic
    background, background_length = pooled(proposed == whole)
    synthetic = np.full(len(ratios), whole)
    for first, last in _runs(proposed):
        if proposed[first] != whole:
            ratio, length = pooled(slice(first, last))
            bar = margin(length, searched)
            if not whole:
                clear = ratio >= limits.synthetic + bar
            elif length >= min(OWN_VERDICT_SECONDS, background_length):
                clear = ratio <= limits.synthetic - bar
            else:
                clear = ratio <= limits.human - bar
            if clear and abs(ratio - background) >= contrast(length, background_length):
                synthetic[first:last] = not whole
    return synthetic, proposed


def _by_source(evidence: Evidence, tracer: "Tracer", searched: float) -> list[int]:
    # Windows vote, since the scale of logits is each model's own. The last state is "unknown".
    unknown = evidence.logits.shape[1]
    named = tracer.scores(evidence) >= tracer.thresholds.source
    votes = np.where(named, tracer.contenders(evidence).argmax(1), unknown)
    states = np.unique(votes)
    gains = (votes[:, None] == states) * (evidence.seconds / WINDOW_SECONDS)[:, None]
    switch = SOURCE_SWITCH + SOURCE_SWITCH_GROWTH * math.log(max(searched / WINDOW_SECONDS, 1.0))
    starts = [first for first, _ in _runs(best_path(gains, switch))]
    at = 1
    while at < len(starts):
        if sources_differ(evidence.pooled(starts)[at - 1 : at + 1], tracer):
            at += 1
        else:
            del starts[at]
            at = max(1, at - 1)
    return starts


def _runs(states: np.ndarray) -> list[tuple[int, int]]:
    changes = np.flatnonzero(states[1:] != states[:-1]) + 1
    return list(pairwise([0, *changes.tolist(), len(states)]))
