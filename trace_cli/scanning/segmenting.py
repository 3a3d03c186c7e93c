"""Divide a track's windows into parts that differ, and only where the evidence demands it.

Viterbi paths propose parts. Each must then stand on its pooled evidence, against a bar that rises with the
amount of speech searched, or it is folded into its neighbours.
"""

import math
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from trace_cli.audio.windows import WINDOW_SECONDS
from trace_cli.tracing.evidence import Evidence

if TYPE_CHECKING:
    from trace_cli.tracing.tracer import Tracer

# In natural-log likelihood ratios.
CLIP = 4.0  # the most that one window says
SWITCH = 0.5
MARGIN = 1.0
MARGIN_GROWTH = 0.5
# In windows that name a source.
SOURCE_SWITCH = 1.0
SOURCE_SWITCH_GROWTH = 0.25

OWN_VERDICT_SECONDS = 12.0  # this much doubtful speech is never called synthetic for its neighbours' sake
_RIVALS = 3


def margin(seconds: float, searched: float) -> float:
    """How far past its threshold a part must lie. The best of many places looks better than it is."""
    places = math.log(max(searched / seconds, 1.0))
    return MARGIN + MARGIN_GROWTH * places / math.sqrt(seconds / WINDOW_SECONDS)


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


def sources_differ(pair: Evidence, tracer: "Tracer") -> bool:
    """Whether two synthetic rows have different sources: one is named, and is no candidate for the other."""
    named = tracer.scores(pair) >= tracer.thresholds.source
    ranking = np.argsort(-pair.logits, axis=1)
    rivals = ranking[:, : max(1, min(_RIVALS, ranking.shape[1] - 1))]
    return bool(named.any()) and all(ranking[i, 0] not in rivals[1 - i] for i in np.flatnonzero(named))


def _by_kind(evidence: Evidence, tracer: "Tracer", searched: float) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are synthetic, and which were proposed as such."""
    ratios, seconds, limits = evidence.synthetic, evidence.seconds, tracer.thresholds

    def pooled(first: int, last: int) -> tuple[float, float]:
        return np.average(ratios[first:last], weights=seconds[first:last]), seconds[first:last].sum()

    gains = np.clip(ratios - limits.synthetic, -CLIP, CLIP) * seconds / WINDOW_SECONDS
    proposed = best_path(np.stack([np.zeros_like(gains), gains], axis=1), SWITCH).astype(bool)
    overall, total = pooled(0, len(ratios))
    mostly_synthetic = overall >= limits.synthetic and seconds[proposed].sum() > total / 2
    synthetic = proposed.copy()
    for first, last in _runs(proposed):
        ratio, length = pooled(first, last)
        if mostly_synthetic and not proposed[first]:
            apart = ratio <= limits.human - margin(length, searched)
            apart |= length >= OWN_VERDICT_SECONDS and ratio <= limits.synthetic - margin(length, searched)
            synthetic[first:last] = not apart
        elif proposed[first] and not mostly_synthetic:
            synthetic[first:last] = ratio >= limits.synthetic + margin(length, searched)
    return synthetic, proposed


def _by_source(evidence: Evidence, tracer: "Tracer", searched: float) -> list[int]:
    # Windows vote, since the scale of logits is each model's own. The last state is "unknown".
    unknown = evidence.logits.shape[1]
    votes = np.where(tracer.scores(evidence) >= tracer.thresholds.source, evidence.logits.argmax(1), unknown)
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
