"""The linear algebra of the default model."""

import numpy as np
import torch
from torch import Tensor


def class_means(values: Tensor, classes: Tensor, count: int) -> Tensor:
    sums = values.new_zeros(count, values.shape[1]).index_add_(0, classes, values)
    return sums / torch.bincount(classes, minlength=count).clamp(min=1)[:, None]


def residuals(values: Tensor, classes: Tensor) -> Tensor:
    return values - class_means(values, classes, int(classes.max()) + 1)[classes]


def within_covariance(values: Tensor, classes: Tensor) -> Tensor:
    within = residuals(values, classes)
    return within.T @ within / len(within)


def principal_axes(values: Tensor, count: int) -> Tensor:
    """[size, count] for centred values."""
    if count >= values.shape[1]:
        return torch.eye(values.shape[1])
    axes = torch.svd_lowrank(values, min(count, len(values)), niter=2)[2]
    return torch.nn.functional.pad(axes, (0, count - axes.shape[1]))


def whitening(covariance: Tensor, shrinkage: float) -> Tensor:
    """The inverse root of a covariance, shrunk toward identity.

    It is the symmetric root, so fits on different folds give nearly the same space.
    """
    variances, axes = torch.linalg.eigh(covariance)
    shrunk = (1 - shrinkage) * variances.clamp(min=0) + shrinkage * variances.mean() + 1e-9
    return axes * shrunk.rsqrt() @ axes.T


def ridge(values: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """[width, outputs], by the dual form, which suits fewer rows than columns."""
    return values.T @ torch.linalg.solve(values @ values.T + penalty * torch.eye(len(values)), targets)


def cross_validated_ridge(
    values: Tensor, targets: Tensor, weights: Tensor, penalty: float, units: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Weighted ridge's solution, and for each row the exact prediction of a fit without that row's unit."""
    used = (weights > 0).numpy()
    identity = torch.eye(values.shape[1])
    root = torch.linalg.cholesky((values[used].T * weights[used]) @ values[used] + penalty * identity)
    white = torch.linalg.solve_triangular(root.T, values, upper=True, left=False)
    solution = white.T @ (weights * targets)
    held_out = white @ solution
    for unit in np.unique(units[used]):
        rows, own = units == unit, (units == unit) & used
        scaled = white[own] * weights[own, None].sqrt()
        misfit = (held_out[own] - targets[own]) * weights[own].sqrt()
        if len(scaled) < len(identity):  # Woodbury, on whichever side is smaller
            change = scaled.T @ torch.linalg.solve(torch.eye(len(scaled)) - scaled @ scaled.T, misfit)
        else:
            change = torch.linalg.solve(identity - scaled.T @ scaled, scaled.T @ misfit)
        held_out[rows] += white[rows] @ change
    return torch.linalg.solve_triangular(root.T, solution[:, None], upper=True)[:, 0], held_out


def balanced(groups: np.ndarray, positive: np.ndarray) -> Tensor:
    """Weights that give each side half, and each group a share that grows as the root of its size."""
    _, index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = sizes[index] ** -0.5
    totals = np.where(positive, weights[positive].sum(), weights[~positive].sum())
    return torch.from_numpy(weights / totals / 2).float()
