"""Error rates, as fractions, and their intervals.

Higher scores mean `positive` (known, or synthetic), and a score at or above a threshold is accepted.
`weights` is [N], or [B, N] for B weightings at once, which gives B results. A metric that lacks the clips
it needs is NaN.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

type Weights = np.ndarray | None
type Result = Any  # a float, or [B] of them

# Those of ASVspoof 5, track 1. There a "miss" is a person rejected, and a "false alarm" a spoof accepted.
DCF = {"prior_synthetic": 0.05, "cost_accusing": 1, "cost_clearing": 10}
FALSE_ALARM_WEIGHT = (
    DCF["cost_accusing"] * (1 - DCF["prior_synthetic"]) / (DCF["cost_clearing"] * DCF["prior_synthetic"])
)


def accuracy(right: np.ndarray, weights: Weights = None) -> Result:
    """The weighted mean of `right`, and so any other rate too."""
    weights = _or_ones(weights, len(right))
    return _ratio(weights @ np.asarray(right, float), weights.sum(-1))


def det_points(
    scores: np.ndarray, positive: np.ndarray, weights: Weights = None, right: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """False acceptance and miss rates, from accepting nothing to accepting everything.

    A positive that is not `right` is a miss even when it is accepted.
    """
    order = np.argsort(-scores, kind="stable")
    scores, positive = scores[order], np.asarray(positive, bool)[order]
    weights = _or_ones(weights, len(order)).take(order, -1)
    ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], len(scores) > 0))  # ties move together

    def accepted(counted: np.ndarray, among: np.ndarray) -> np.ndarray:
        running = np.insert(np.cumsum(weights * counted, -1)[..., ends], 0, 0, axis=-1)
        return _ratio(running, (weights @ among.astype(float))[..., None])

    hits = positive if right is None else positive & np.asarray(right, bool)[order]
    return accepted(~positive, ~positive), 1 - accepted(hits, positive)


def fpr95(scores: np.ndarray, positive: np.ndarray, weights: Weights = None) -> Result:
    """Negatives accepted at the highest threshold that accepts 95% of positives."""
    false, miss = det_points(scores, positive, weights)
    first = np.argmax(miss <= 0.05 + 1e-9, -1)
    return np.where(np.isnan(miss[..., 0]), np.nan, _at(false, first))[()]


def eer(scores: np.ndarray, positive: np.ndarray, weights: Weights = None) -> Result:
    """The rate at which misses equal false acceptances, interpolated between thresholds."""
    return _crossing(*det_points(scores, positive, weights))


def min_dcf(scores: np.ndarray, synthetic: np.ndarray, weights: Weights = None) -> Result:
    """ASVspoof 5's minimum normalised detection cost: 0 is perfect, and 1 is that of clearing everything."""
    false, miss = det_points(scores, synthetic, weights)
    return (FALSE_ALARM_WEIGHT * false + miss).min(-1)


def eerc(scores: np.ndarray, known: np.ndarray, right: np.ndarray, weights: Weights = None) -> Result:
    """The rate at which P(rejected or misnamed | known) = P(accepted | unknown)."""
    return _crossing(*det_points(scores, known, weights, right))


def auroc(scores: np.ndarray, positive: np.ndarray, weights: Weights = None) -> Result:
    """The chance that a positive outscores a negative; a tie counts half."""
    false, miss = det_points(scores, positive, weights)
    return np.trapezoid(1 - miss, false, axis=-1) if len(scores) else np.nan


def cllr(log_lr: np.ndarray, positive: np.ndarray, weights: Weights = None) -> Result:
    """The cost in bits of natural-log likelihood ratios: 0 is perfect, and 1 is no better than silence."""
    weights, positive = _or_ones(weights, len(log_lr)), np.asarray(positive, bool)
    bits = np.logaddexp(0, np.where(positive, -log_lr, log_lr)) / np.log(2)
    return (accuracy(bits, weights * positive) + accuracy(bits, weights * ~positive)) / 2


def f1_scores(truth: np.ndarray, guess: np.ndarray, classes: int, weights: Weights = None) -> np.ndarray:
    """[classes], NaN for a class that is never the truth. A guess of -1 is no answer. `weights` is [N]."""
    weights = _or_ones(weights, len(truth))
    actual = np.bincount(truth, weights, classes)
    guessed = np.bincount(guess + 1, weights, classes + 1)[1:]
    hits = np.bincount(truth, weights * (truth == guess), classes)
    return np.where(actual > 0, _ratio(2 * hits, actual + guessed), np.nan)


def macro_f1(truth: np.ndarray, guess: np.ndarray, weights: Weights = None) -> float:
    """Mean F1 of the classes that occur in `truth`. Labels are of any type; `weights` is [N]."""
    names, codes = np.unique(np.concatenate([truth, guess]), return_inverse=True)
    scores = f1_scores(codes[: len(truth)], codes[len(truth) :], len(names), weights)
    return float(accuracy(scores[~np.isnan(scores)]))


def equal_weights(sources: np.ndarray) -> np.ndarray:
    """Clip weights under which every source counts the same."""
    _, codes, counts = np.unique(sources, return_inverse=True, return_counts=True)
    return 1 / counts[codes]


def binomial_interval(events: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """Clopper and Pearson's exact interval."""
    from scipy.special import betaincinv

    tail = (1 - confidence) / 2
    low = betaincinv(events, trials - events + 1, tail) if events > 0 else 0.0
    high = betaincinv(events + 1, trials - events, 1 - tail) if events < trials else 1.0
    return float(low), float(high)


def bootstrap(
    metric: Callable[[np.ndarray], Result],
    sources: np.ndarray,
    strata: np.ndarray | None = None,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
) -> tuple[float, float]:
    """A percentile interval from redrawing whole sources, within each of `strata` (known and unknown, say).

    `metric` maps weights [B, N], the number of times that each clip was drawn, to B results.
    """
    names, first, codes = np.unique(sources, return_index=True, return_inverse=True)
    stratum = np.zeros(len(names)) if strata is None else strata[first]
    random = np.random.default_rng(seed)
    drawn = np.zeros((resamples, len(names)))
    for members in (stratum == value for value in np.unique(stratum)):
        size = members.sum()
        drawn[:, members] = random.multinomial(size, np.full(size, 1 / size), resamples)
    step = max(1, 200_000 // max(1, len(codes)))  # blocks that stay in the processor's cache
    results = np.hstack([metric(drawn[i : i + step].take(codes, 1)) for i in range(0, resamples, step)])
    low, high = np.quantile(results, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


def _crossing(false: np.ndarray, miss: np.ndarray) -> Result:
    gap = miss - false
    after = np.argmax(gap <= 1e-12, -1)
    share = _ratio(_at(gap, after - 1), _at(gap, after - 1) - _at(gap, after))
    return _at(false, after - 1) + share * (_at(false, after) - _at(false, after - 1))


def _at(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.take_along_axis(rows, np.asarray(columns)[..., None], -1)[..., 0]


def _or_ones(weights: Weights, count: int) -> np.ndarray:
    return np.ones(count) if weights is None else np.asarray(weights, float)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> Result:
    with np.errstate(invalid="ignore", divide="ignore"):
        return top / bottom
