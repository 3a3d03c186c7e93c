"""The small parts of the factored network."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


def columns_of(name: str) -> tuple[str, slice]:
    """An input is a branch, such as `ssl`, or some of its values, such as `ssl[0:2048]`."""
    part = re.fullmatch(r"(.+)\[(\d+):(\d+)\]", name)
    return (part[1], slice(int(part[2]), int(part[3]))) if part else (name, slice(None))


def joined(features: Mapping[str, Tensor], inputs: Sequence[str]) -> Tensor:
    return torch.cat([features[branch][:, columns] for branch, columns in map(columns_of, inputs)], 1)


class Standardised(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation


class Expert(nn.Module):
    """A unit vector from some branches, whitened so that what varies within one source counts for little."""

    projection: Tensor

    def __init__(self, inputs: list[str], size: int, width: int) -> None:
        super().__init__()
        self.inputs = inputs
        self.standardised = Standardised(size)
        self.register_buffer("projection", torch.zeros(size, width))

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        return normalize(self.standardised(joined(features, self.inputs)) @ self.projection, dim=1)


class Probe(nn.Module):
    """Log odds [B, 1] for one yes-or-no question: linear in its inputs, each scaled to unit length."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        super().__init__()
        self.inputs = list(sizes)
        self.scalings = nn.ModuleList(map(Standardised, sizes.values()))
        self.linear = nn.Linear(sum(sizes.values()), 1)

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        parts = zip(self.inputs, self.scalings, strict=True)
        return self.linear(
            torch.cat([normalize(scaled(joined(features, [name]))) for name, scaled in parts], 1)
        )


class Gate(nn.Module):
    """Weighs a few clues [..., clues] into one logit [...]."""

    def __init__(self, clues: int, hidden: int = 32) -> None:
        super().__init__()
        self.standardised = Standardised(clues)
        self.direct = nn.Linear(clues, 1)
        self.bend = nn.Sequential(nn.Linear(clues, hidden), nn.Tanh(), nn.Linear(hidden, 1))

    def forward(self, clues: Tensor) -> Tensor:
        clues = self.standardised(clues)
        return (self.direct(clues) + self.bend(clues))[..., 0]
