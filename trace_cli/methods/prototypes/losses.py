"""The terms of Rubio et al.'s loss. Each is a mean over the batch."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot


def inverse_frequencies(labels: Tensor, classes: int) -> Tensor:
    """Class weights for weighted cross-entropy."""
    return len(labels) / (classes * torch.bincount(labels, minlength=classes).clamp(min=1))


def arcface_loss(cosines: Tensor, labels: Tensor, weights: Tensor, margin: float, scale: float) -> Tensor:
    """Weighted cross-entropy of s·cos θ, with s·cos(θ + m) for the true class."""
    angles = cosines.clamp(-1 + 1e-6, 1 - 1e-6).acos()
    # Past π the cosine would rise again, and reward the worst embeddings.
    widened = torch.where(angles + margin < math.pi, (angles + margin).cos(), cosines + math.cos(margin) - 1)
    is_true = one_hot(labels, cosines.shape[1]).bool()
    return cross_entropy(scale * torch.where(is_true, widened, cosines), labels, weights)


def prototype_loss(embeddings: Tensor, prototypes: Tensor) -> Tensor:
    """‖z − p‖². With p = u ⊕ v, this is ‖z_A − u‖² + ‖z_D − v‖²."""
    return (embeddings - prototypes).square().sum(-1).mean()


def residual_loss(residuals: Tensor) -> Tensor:
    """(‖z_R‖ − 1)²."""
    return (residuals.norm(dim=-1) - 1).square().mean()
