"""The linear algebra of the default model."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def class_means(values: Tensor, classes: Tensor, count: int) -> Tensor:
    sums = values.new_zeros(count, values.shape[1]).index_add_(0, classes, values)
    return sums / torch.bincount(classes, minlength=count).clamp(min=1)[:, None]


def principal_axes(values: Tensor, count: int) -> Tensor:
    """[size, count] for centred values."""
    if count == values.shape[1]:
        return torch.eye(count)
    return torch.linalg.eigh(values.T @ values).eigenvectors[:, -count:]


def whitening(values: Tensor, classes: Tensor, shrinkage: float) -> Tensor:
    """The inverse root of the within-class covariance, shrunk toward identity.

    It is the symmetric root, so fits on different folds give nearly the same space.
    """
    residuals = values - class_means(values, classes, int(classes.max()) + 1)[classes]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
    shrunk = (1 - shrinkage) * variances.clamp(min=0) + shrinkage * variances.mean() + 1e-9
    return axes * shrunk.rsqrt() @ axes.T


def crowd(prototypes: Tensor, rank: int, strength: float) -> Tensor:
    """C [width, rank] with I - C Cᵀ = (I + strength PᵀP)⁻¹, which damps what the prototypes P have in common."""
    _, values, axes = torch.linalg.svd(prototypes, full_matrices=False)
    damping = strength * values**2 / (1 + strength * values**2)
    kept = (axes.T * damping.sqrt())[:, :rank]
    return torch.nn.functional.pad(kept, (0, rank - kept.shape[1]))


def ridge(values: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """Weights [width, outputs], by the dual form, for fewer rows than columns."""
    return values.T @ torch.linalg.solve(values @ values.T + penalty * torch.eye(len(values)), targets)


def balanced(groups: np.ndarray, positive: np.ndarray) -> Tensor:
    """Weights that give each side half the total, and each group a share that grows as the root of its size."""
    _, index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = sizes[index] ** -0.5
    totals = np.where(positive, weights[positive].sum(), weights[~positive].sum())
    return torch.from_numpy(weights / totals / 2).float()


def logistic(values: Tensor, positive: Tensor, weights: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Weights [size] and bias of an L2-penalised logistic regression."""
    slope, bias = torch.zeros(values.shape[1], requires_grad=True), torch.zeros(1, requires_grad=True)
    optimiser = torch.optim.LBFGS([slope, bias], max_iter=40, history_size=20, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        misfit = binary_cross_entropy_with_logits(
            values @ slope + bias, positive.float(), weights, reduction="sum"
        )
        total = misfit + penalty * slope.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return slope.detach(), bias.detach()
