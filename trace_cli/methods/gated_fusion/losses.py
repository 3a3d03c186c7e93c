"""The terms of Khan et al.'s loss. Each is a mean over the batch."""

from torch import Tensor
from torch.nn.functional import relu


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
