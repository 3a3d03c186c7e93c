"""Puts enrolled sources on the scale of a network's own logits, from trial enrolments on dev."""

from collections import defaultdict

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from trace_cli.model.cosine import CosineMatching
from trace_cli.model.devset import DevSet
from trace_cli.model.interface import ENROLLED_CONDITIONS

_SHOTS = (1, 5)
_TRIALS = 8
_MOST_QUERIES = 2000


def fit_matching(network: CosineMatching, dev: DevSet, seed: int) -> bool:
    """A cosine gets the logit with the same odds of being right. False if dev is too small."""
    rng = np.random.default_rng(seed)
    dev = dev[dev.kind == "synthetic"]
    queries = dev[rng.permutation(len(dev))[:_MOST_QUERIES]]
    logits = queries.observed.evidence.logits
    own = _log_odds(logits.ravel(), (queries.truth[:, None] == np.arange(logits.shape[1])).ravel())
    one, few = (_log_odds(*_trials(dev, queries, shots, rng)) for shots in _SHOTS)
    if own is None or one is None:
        return False
    # The network mixes its two lines by 1/K; this is the second that gives `few` at its K.
    many = one if few is None else one + (few - one) / (1 - 1 / _SHOTS[1])
    lines = (np.stack([one, many if many[0] > 0 else one]) - [0, own[1]]) / own[0]
    network.lines.copy_(torch.from_numpy(lines))
    return True


def _trials(
    dev: DevSet, queries: DevSet, shots: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cosines to prototypes of `shots` clips, and whether each query is of the prototype's source."""
    rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in np.flatnonzero(np.isin(dev.condition, ENROLLED_CONDITIONS)):
        rows[dev.source[row]][dev.sha256[row]].append(int(row))
    cosines, same = [np.empty(0)], [np.empty(0, bool)]
    for source, clips in rows.items():
        for _ in range(_TRIALS if len(clips) > shots else 0):
            support = rng.choice(list(clips), shots, replace=False)
            prototype = sum(dev.observed.identities[clips[sha256]].mean(0) for sha256 in support)
            others = ~np.isin(queries.sha256, support)
            cosines.append((queries.observed.identities @ prototype / np.linalg.norm(prototype))[others])
            same.append(queries.source[others] == source)
    return np.concatenate(cosines), np.concatenate(same)


def _log_odds(scores: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """Slope and offset of a logistic fit at equal priors; None unless higher scores are more often right."""
    if right.all() or not right.any():
        return None
    centre, spread = scores.mean(), scores.std() + 1e-9
    fit = LogisticRegression(class_weight="balanced").fit((scores[:, None] - centre) / spread, right)
    slope = fit.coef_[0, 0] / spread
    return np.array([slope, fit.intercept_[0] - slope * centre]) if slope > 0 else None
