"""Divide a track's rows into parts: by their kind, then the synthetic ones by their source."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from trace_cli.audio.windows import WINDOW_SECONDS
from trace_cli.model.evidence import Evidence
from trace_cli.verdicts.kinds import Kind, kinds_of, runs

if TYPE_CHECKING:
    from trace_cli.verdicts.tracer import Tracer

MARGIN = 1.1  # in natural-log likelihood ratios
# In windows that name a source.
SOURCE_SWITCH = 1.0
SOURCE_SWITCH_GROWTH = 0.25
_RIVALS = 3


@dataclass(frozen=True)
class Part:
    """The rows from `first` up to `last`."""

    first: int
    last: int
    kind: Kind


def margin(seconds: float, searched: float) -> float:
    """How far past its threshold a track must lie. The best of many places looks better than it is."""
    places = math.log(max(searched / seconds, 1.0))
    return MARGIN * places / math.sqrt(seconds / WINDOW_SECONDS)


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


def divide(evidence: Evidence, tracer: Tracer, searched: float) -> list[Part]:
    if tracer.model.assumes_synthetic:
        kinds = np.full(len(evidence), Kind.SYNTHETIC)
    else:
        kinds = kinds_of(evidence.synthetic, evidence.seconds, tracer.thresholds.synthetic, searched)
    parts = []
    for rows in runs(kinds):
        kind = Kind(kinds[rows.start])
        several = kind is Kind.SYNTHETIC and evidence.seconds[rows].sum() > WINDOW_SECONDS
        starts = [
            rows.start + row for row in (_by_source(evidence[rows], tracer, searched) if several else [0])
        ]
        parts += [Part(first, last, kind) for first, last in pairwise([*starts, rows.stop])]
    return parts


def sources_differ(pair: Evidence, tracer: Tracer) -> bool:
    """Whether two synthetic rows have different sources: one is named, and is no candidate for the other."""
    named = tracer.scores(pair) >= tracer.thresholds.source
    ranking = np.lexsort((-pair.logits, -tracer.contenders(pair)))
    rivals = ranking[:, : max(1, min(_RIVALS, ranking.shape[1] - 1))]
    return bool(named.any()) and all(ranking[i, 0] not in rivals[1 - i] for i in np.flatnonzero(named))


def _by_source(evidence: Evidence, tracer: Tracer, searched: float) -> list[int]:
    # Windows vote, since the scale of logits is each model's own. The last state is "unknown".
    unknown = evidence.logits.shape[1]
    named = tracer.scores(evidence) >= tracer.thresholds.source
    votes = np.where(named, tracer.contenders(evidence).argmax(1), unknown)
    states = np.unique(votes)
    if len(states) == 1:
        return [0]
    gains = (votes[:, None] == states) * (evidence.seconds / WINDOW_SECONDS)[:, None]
    switch = SOURCE_SWITCH + SOURCE_SWITCH_GROWTH * math.log(max(searched / WINDOW_SECONDS, 1.0))
    starts = [rows.start for rows in runs(best_path(gains, switch))]
    at = 1
    while at < len(starts):
        if sources_differ(evidence.pooled(starts)[at - 1 : at + 1], tracer):
            at += 1
        else:
            del starts[at]
            at = max(1, at - 1)
    return starts
