"""Likelihood ratios that two windows share a source or a factor, calibrated on the model's held-out clips."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from trace_cli.errors import TraceError
from trace_cli.model.folder import Model
from trace_cli.model.interface import ENROLLED_CONDITIONS
from trace_cli.model.observed import Observed
from trace_cli.verdicts.operating import roles

FACTORS = ("architecture", "dataset")
_ROWS = 1000  # of dev
_PAIRS = 30_000  # of each answer, for a fit
_FEWEST_SOURCES = 3
_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Scale:
    """A line from clues to a natural log LR. Dev supports nothing beyond `bound`, either way."""

    slopes: np.ndarray
    offset: float
    bound: float

    def __call__(self, clues: Iterable[np.ndarray]) -> np.ndarray:
        terms = (slope * clue for slope, clue in zip(self.slopes, clues, strict=True))
        return sum(terms, next(terms)) + self.offset


class Linker:
    """The clues are how well each window matches the other as an enrolled clip, their cosine, and what that
    is worth: each window's length, its channel, and how it scores against dev's sources at large.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.warnings = model, []
        rows = roles(model.dev, model.dev.truth)["unknown"]
        if len(set(model.dev.source[rows])) < _FEWEST_SOURCES:
            rows = model.dev.kind == "synthetic"
            self.warnings.append(
                "This model was calibrated on sources that it knows, so it overstates others."
            )
        self._dev = dev = model.dev[_sample(np.flatnonzero(rows), model.dev.condition)]
        self.sources, self.clips = len(set(dev.source)), len(set(dev.sha256))
        if not _FEWEST_SOURCES <= self.sources <= self.clips / 2:
            raise TraceError(
                "This model's dev data is too small to calibrate a comparison. "
                f"Train it with several dev clips from each of {_FEWEST_SOURCES} sources or more."
            )
        same = dev.source[:, None] == dev.source
        traits = self._traits(dev.observed, left_out=same)
        self._range = traits.min(0), traits.max(0)
        clues = list(self._clues(dev.observed, dev.observed, traits, traits))
        # Pairs of clips are far from independent, so the bound counts the pairs of sources behind them.
        self.scale = self._fit(clues, same, np.ones_like(same), min(self.clips, math.comb(self.sources, 2)))
        self._dev_ratios = self.scale(clues)

    def ratios(self, a: Observed, b: Observed) -> np.ndarray:
        """[A, B] natural log LRs for the same source, before the bound is applied."""
        of_a, of_b = (np.clip(self._traits(side), *self._range) for side in (a, b))
        return self.scale(self._clues(a, b, of_a, of_b))

    def factor_ratios(
        self, factor: str, a: Observed, b: Observed, ratios: np.ndarray
    ) -> tuple[np.ndarray, float] | None:
        """The same for a factor, with its bound. None where dev has too few sources that share a label."""
        dev, labels = self._dev, getattr(self._dev, factor)
        shares = np.unique(
            [label for label, _ in set(zip(labels, dev.source, strict=True)) if label], return_counts=True
        )[1]
        sharing = sum(math.comb(count, 2) for count in shares)
        if (trials := min(sharing, math.comb(int(shares.sum()), 2) - sharing, self.clips)) < _FEWEST_SOURCES:
            return None
        clues = _factor_clues(factor, dev.observed, dev.observed, self._dev_ratios)
        scale = self._fit(clues, labels[:, None] == labels, np.outer(labels != "", labels != ""), trials)
        return scale(_factor_clues(factor, a, b, ratios)), scale.bound

    def _traits(self, side: Observed, left_out: np.ndarray | None = None) -> np.ndarray:
        cosines = side.identities @ self._dev.observed.identities.T
        among = True if left_out is None else ~left_out
        spread = [cosines.mean(1, where=among), cosines.std(1, where=among)]
        return np.column_stack([side.evidence.quality, *spread]).astype(np.float32)

    def _clues(self, a: Observed, b: Observed, of_a: np.ndarray, of_b: np.ndarray) -> Iterator[np.ndarray]:
        there = self._matches(a, b)
        yield there + (there if a is b else self._matches(b, a)).T
        yield a.identities @ b.identities.T
        for x, y in zip(of_a.T, of_b.T, strict=True):
            yield x[:, None] + y
            yield np.abs(x[:, None] - y)

    def _matches(self, a: Observed, b: Observed) -> np.ndarray:
        """Dev has no degraded copies to enrol, so a window stands in for its own."""
        prototypes = self.model.profiles(np.repeat(b.identities[:, None], len(ENROLLED_CONDITIONS), 1))
        parts = (
            self.model.match(a.identities[rows], a.evidence.quality[rows], prototypes, np.ones(len(b)))
            for rows in _blocks(len(a), max(1, _PAIRS_AT_ONCE // len(b)))
        )
        return np.concatenate([part.astype(np.float32) for part in parts])

    def _fit(self, clues: list[np.ndarray], same: np.ndarray, usable: np.ndarray, trials: int) -> Scale:
        """Logistic regression at equal priors. Pairs that share a channel carry half of the weight."""
        dev, random = self._dev, np.random.default_rng(0)
        usable = np.triu(usable & (dev.sha256[:, None] != dev.sha256))
        shared = dev.condition[:, None] == dev.condition
        cells = [
            np.flatnonzero(usable & (same == answer) & (shared == s)) for answer in (0, 1) for s in (0, 1)
        ]
        cells = [random.permutation(cell)[: _PAIRS // 2] for cell in cells]
        pairs = np.concatenate(cells)
        answers, weights = same.flat[pairs], np.concatenate([np.ones(len(c)) / max(1, len(c)) for c in cells])
        weights /= np.bincount(answers, weights)[answers.astype(int)]
        values = np.column_stack([clue.flat[pairs] for clue in clues]).astype(float)
        mean, deviation = values.mean(0), values.std(0) + 1e-6
        # The weights sum to the number of clips, so that a small dev set is shrunk as it should be.
        fit = LogisticRegression(max_iter=500).fit(
            (values - mean) / deviation, answers, weights * self.clips / 2
        )
        slopes = fit.coef_[0] / deviation
        return Scale(
            slopes.astype(np.float32), float(fit.intercept_[0] - slopes @ mean), math.log(trials + 1)
        )


def _factor_clues(factor: str, a: Observed, b: Observed, ratios: np.ndarray) -> list[np.ndarray]:
    """The source's ratio, and how alike the model's outputs for that factor are, if it has any."""
    if factor not in a.evidence.factors:
        return [ratios]
    x, y = (side.evidence.factors[factor] for side in (a, b))
    x, y = x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)
    lengths = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(y, axis=1))
    return [ratios, x @ y.T / (lengths + 1e-12)]


def _sample(rows: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """Up to half of it clean: that is one condition among many in dev, and the commonest in use."""
    rows = np.random.default_rng(0).permutation(rows)
    clean = rows[conditions[rows] == "clean"][: _ROWS // 2]
    return np.concatenate([clean, rows[~np.isin(rows, clean)]])[:_ROWS]


def _blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
