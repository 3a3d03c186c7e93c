"""The linear algebra of the default method."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor

_BIAS = 0.5  # the constant input, which the penalty hardly touches
_SAMPLE = 8000


def principal_axes(values: Tensor, count: int) -> Tensor:
    """[size, at most count] for centred values."""
    if count >= values.shape[1]:
        return torch.eye(values.shape[1])
    sample = values[torch.randperm(len(values))[:_SAMPLE]]
    return torch.svd_lowrank(sample, min(count, len(sample)), niter=1)[2]


def within_covariance(values: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    totals = torch.bincount(classes, weights).clamp(min=1e-9)
    sums = values.new_zeros(len(totals), values.shape[1]).index_add_(0, classes, values * weights[:, None])
    residuals = (values - (sums / totals[:, None])[classes]) * weights.sqrt()[:, None]
    return residuals.T @ residuals / weights.sum()


def whitening(covariance: Tensor, shrinkage: float) -> Tensor:
    """The inverse root of a covariance, shrunk toward identity.

    It is the symmetric root, so fits on different folds give nearly the same space.
    """
    variances, axes = torch.linalg.eigh(covariance)
    shrunk = (1 - shrinkage) * variances.clamp(min=0) + shrinkage * variances.mean() + 1e-9
    return axes * shrunk.rsqrt() @ axes.T


class Regression:
    """Weighted ridge regressions on one set of inputs. Each may weigh whole strata of rows anew."""

    def __init__(self, inputs: Tensor, weights: np.ndarray, strata: np.ndarray) -> None:
        self._inputs = torch.nn.functional.pad(inputs, (0, 1), value=_BIAS)
        self._weights = torch.from_numpy(weights).float()
        self._grams = {}  # by a row that stands for the stratum
        for stratum in np.unique(strata[weights > 0]):
            rows = np.flatnonzero((strata == stratum) & (weights > 0))
            scaled = self._inputs[rows] * self._weights[rows, None].sqrt()
            self._grams[rows[0]] = scaled.T @ scaled

    def solve(self, targets: Tensor, emphasis: np.ndarray, penalty: float) -> tuple[Tensor, Tensor]:
        """Slopes [outputs, width] and offsets. `emphasis` [rows] is the same throughout a stratum."""
        gram = penalty * torch.eye(self._inputs.shape[1])
        for row, part in self._grams.items():
            gram.add_(part, alpha=float(emphasis[row]))
        weights = self._weights * torch.from_numpy(emphasis).float()
        solution = torch.cholesky_solve(
            self._inputs.T @ (targets * weights[:, None]), torch.linalg.cholesky(gram)
        )
        return solution[:-1].T.contiguous(), solution[-1] * _BIAS


def logistic(inputs: Sequence[Tensor], answers: np.ndarray, weights: np.ndarray, rising: int) -> Tensor:
    """Slopes and an offset for log odds. The first `rising` inputs are evidence for yes, never against it."""
    values = np.column_stack([*inputs, np.ones(len(answers))])
    signs, penalty = np.where(answers, 1.0, -1.0), 1e-5 * weights.sum()

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (values @ slopes)
        total = weights @ np.logaddexp(0, -margins) + penalty * slopes @ slopes / 2
        return total, penalty * slopes - values.T @ (weights * signs * expit(-margins))

    # Above 0, so that even a corpus that tells nothing leaves the candidates in order.
    bounds = [(0.01, None)] * rising + [(None, None)] * (values.shape[1] - rising)
    return torch.from_numpy(minimize(loss, np.ones(len(bounds)), jac=True, bounds=bounds).x).float()
