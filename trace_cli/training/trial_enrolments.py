"""Puts enrolled sources on the scale of a network's own logits, from trial enrolments on dev."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from trace_cli.model.cosine import CosineMatching
from trace_cli.model.devset import DevSet
from trace_cli.model.interface import ENROLLED_CONDITIONS
from trace_cli.verdicts.thresholds import Targets, naming_threshold

_SHOTS = (1, 5)
_TRIALS = 8  # for each pool
_MOST_TRIALS = 600
_FALSE_MATCHES = 0.005  # of other systems' clips, for each enrolled source
_MOST_QUERIES = 2000


def fit_matching(network: CosineMatching[Any], dev: DevSet, seed: int) -> bool:
    """A cosine gets the logit with the same odds of being right. False if dev is too small."""
    rng = np.random.default_rng(seed)
    dev = dev[dev.kind == "synthetic"]
    queries = dev[rng.permutation(len(dev))[:_MOST_QUERIES]]
    logits = queries.observed.evidence.logits
    own = _log_odds(logits.ravel(), (queries.truth[:, None] == np.arange(logits.shape[1])).ravel())
    one, few = (_log_odds(*_trials(dev, dev.source, queries, shots, rng)) for shots in _SHOTS)
    if own is None or one is None:
        return False
    slope, offset = own
    _set_lines(network, (one - [0, offset]) / slope, None if few is None else (few - [0, offset]) / slope)
    return True


def fit_matching_by_rate(
    network: CosineMatching[Any], dev: DevSet, places: np.ndarray, shipped: DevSet, seed: int
) -> bool:
    """A cosine is as convincing as the default threshold where few clips of other systems reach it.

    Each trial enrols clips from one of `places`, as a user does. False if dev is too small.
    """
    rng, synthetic = np.random.default_rng(seed), dev.kind == "synthetic"
    dev, places = dev[synthetic], places[synthetic]
    queries = dev[rng.permutation(len(dev))[:_MOST_QUERIES]]
    best = shipped.observed.evidence.logits.max(1)
    unknown = (shipped.kind == "synthetic") & (shipped.truth < 0)
    threshold = naming_threshold(best[shipped.truth >= 0], best[unknown], Targets())

    def line(shots: int) -> np.ndarray | None:
        cosines, same = _trials(dev, places, queries, shots, rng)
        if (odds := _log_odds(cosines, same)) is None:
            return None
        return np.array([odds[0], threshold - odds[0] * np.quantile(cosines[~same], 1 - _FALSE_MATCHES)])

    one, few = map(line, _SHOTS)
    if one is not None:
        _set_lines(network, one, few)
    return one is not None


def _set_lines(network: CosineMatching[Any], one: np.ndarray, few: np.ndarray | None) -> None:
    # The network mixes its two lines by 1/K; this is the second that gives `few` at its K.
    many = one if few is None else one + (few - one) / (1 - 1 / _SHOTS[1])
    network.lines.copy_(torch.from_numpy(np.stack([one, many if many[0] > 0 else one])))


def _trials(
    dev: DevSet, pools: np.ndarray, queries: DevSet, shots: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cosines to prototypes of `shots` clips from one pool, and whether each query is of their source."""
    rows: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in np.flatnonzero(np.isin(dev.condition, ENROLLED_CONDITIONS)):
        rows[pools[row]][dev.sha256[row]].append(int(row))
    large = [clips for clips in rows.values() if len(clips) > shots]
    prototypes, same, others = [], [], []
    for clips in (large * _TRIALS)[: max(_MOST_TRIALS, len(large))]:
        support = rng.choice(list(clips), shots, replace=False)
        prototype = sum(dev.observed.identities[clips[sha256]].mean(0) for sha256 in support)
        prototypes.append(prototype / np.linalg.norm(prototype))
        same.append(queries.source == dev.source[clips[support[0]][0]])
        others.append(~np.isin(queries.sha256, support))
    if not prototypes:
        return np.empty(0), np.empty(0, bool)
    kept = np.array(others)
    return (np.array(prototypes) @ queries.observed.identities.T)[kept], np.array(same)[kept]


def _log_odds(scores: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """Slope and offset of a logistic fit at equal priors; None unless higher scores are more often right."""
    if right.all() or not right.any():
        return None
    centre, spread = scores.mean(), scores.std() + 1e-9
    fit = LogisticRegression(class_weight="balanced").fit((scores[:, None] - centre) / spread, right)
    slope = fit.coef_[0, 0] / spread
    return np.array([slope, fit.intercept_[0] - slope * centre]) if slope > 0 else None
