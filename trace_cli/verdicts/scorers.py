"""Scores of logits [N, C] for which higher means known. A logit of -inf is a class that is not there."""

from collections.abc import Callable

import numpy as np

from trace_cli.errors import UsageError


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def maxlogit(logits: np.ndarray, temperature: float) -> np.ndarray:
    """max z: the best source's own evidence, whatever else is enrolled."""
    return logits.max(-1)


def msp(logits: np.ndarray, temperature: float) -> np.ndarray:
    """max softmax(z)."""
    return _softmax(logits).max(-1)


def energy(logits: np.ndarray, temperature: float) -> np.ndarray:
    """T logsumexp(z / T)."""
    return temperature * np.logaddexp.reduce(logits / temperature, axis=-1)


def sme(logits: np.ndarray, temperature: float) -> np.ndarray:
    """Softmax energy (Klein et al.), logsumexp(softmax(z / T)), from 0 when uniform to 1 when one-hot."""
    classes = np.maximum(np.isfinite(logits).sum(-1), 2)
    raw = np.log1p(np.expm1(_softmax(logits / temperature)).sum(-1) / classes)  # less log(classes)
    uniform, one_hot = 1 / classes, np.log1p((np.e - 1) / classes)
    return (raw - uniform) / (one_hot - uniform)


SCORERS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "maxlogit": maxlogit,
    "sme": sme,
    "energy": energy,
    "msp": msp,
}
RELATIVE_SCORERS = ("sme", "msp")  # from 0 to 1, and unchanged by adding the same to every logit


def score(scorer: str, logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """In float64, because SME's whole range is a few hundredths before it is rescaled."""
    if scorer not in SCORERS:
        raise UsageError(f"Unknown scorer: {scorer}. Choose from: {', '.join(SCORERS)}.")
    return SCORERS[scorer](logits.astype(np.float64), temperature)
