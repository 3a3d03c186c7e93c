"""The linear algebra of the default model."""

import numpy as np
import torch
from torch import Tensor

_AXES_ROWS = 10_000


def class_means(values: Tensor, classes: Tensor, count: int) -> Tensor:
    sums = values.new_zeros(count, values.shape[1]).index_add_(0, classes, values)
    return sums / torch.bincount(classes, minlength=count).clamp(min=1)[:, None]


def principal_axes(values: Tensor, count: int) -> Tensor:
    """[size, count] for centred values."""
    if count >= values.shape[1]:
        return torch.eye(values.shape[1])
    sample = values[torch.randperm(len(values))[:_AXES_ROWS]]
    axes = torch.svd_lowrank(sample, min(count, len(sample)), niter=2)[2]
    return torch.nn.functional.pad(axes, (0, count - axes.shape[1]))


def whitening(values: Tensor, classes: Tensor, shrinkage: float) -> Tensor:
    """The inverse root of the within-class covariance, shrunk toward identity.

    It is the symmetric root, so fits on different folds give nearly the same space.
    """
    residuals = values - class_means(values, classes, int(classes.max()) + 1)[classes]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
    shrunk = (1 - shrinkage) * variances.clamp(min=0) + shrinkage * variances.mean() + 1e-9
    return axes * shrunk.rsqrt() @ axes.T


def ridge(values: Tensor, targets: Tensor, penalty: float, weights: Tensor | None = None) -> Tensor:
    """[width, outputs] that minimise the weighted squared error plus `penalty` times their own squares."""
    weighted = values.T if weights is None else values.T * weights
    if len(values) < values.shape[1]:  # the same answer from the smaller system
        return weighted @ torch.linalg.solve(values @ weighted + penalty * torch.eye(len(values)), targets)
    gram = weighted @ values + penalty * torch.eye(values.shape[1])
    return torch.linalg.solve(gram, weighted @ targets)


def balanced(groups: np.ndarray, positive: np.ndarray) -> Tensor:
    """Weights that give each side half the total, and each group a share that grows as the root of its size."""
    _, index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = sizes[index] ** -0.5
    totals = np.where(positive, weights[positive].sum(), weights[~positive].sum())
    return torch.from_numpy(weights / totals / 2).float()
