"""The terms of both papers' losses. Each is a mean over the batch."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot, relu


def energy_loss(known: Tensor, ood: Tensor, known_margin: float = -15, ood_margin: float = -2) -> Tensor:
    """A squared hinge on E = −logsumexp(logits): known clips below one margin, OOD clips above the other."""
    too_high = relu(-known.logsumexp(-1) - known_margin)
    too_low = relu(ood_margin + ood.logsumexp(-1))
    return too_high.square().mean() + too_low.square().mean()


def gate_divergence_loss(known: Tensor, ood: Tensor, floor: float = 0.01) -> Tensor:
    """−KL(mean α of known clips ‖ mean α of OOD clips). Without the floor it has no lower bound."""
    p, q = known.mean(0).clamp(min=floor), ood.mean(0).clamp(min=floor)
    return -(p * (p / q).log()).sum()


def gate_entropy_loss(weights: Tensor) -> Tensor:
    """Σ α log α, which is least when the experts share the weight."""
    return (weights * weights.clamp(min=1e-12).log()).sum(-1).mean()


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
