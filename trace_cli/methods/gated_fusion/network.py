"""Dual-branch gated fusion (Khan et al., arXiv 2606.10223), and its ablations."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.model.cosine import CosineMatching, Standardiser
from trace_cli.model.interface import Reading

WIDTH = 256


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(), nn.Dropout(0.3)]


class Embedding(NamedTuple):
    fused: Tensor
    gate: dict[str, Tensor]  # [B] for each branch; empty without a gate


class GatedFusion(CosineMatching[Embedding]):
    """An expert for each of `inputs` (branch name to size). Without a gate, they are concatenated."""

    def __init__(self, inputs: Mapping[str, int], classes: int, gated: bool = True) -> None:
        super().__init__()
        self.inputs = dict(inputs)
        self.scaler = Standardiser(inputs)
        self.experts = nn.ModuleList(
            nn.Sequential(*_layer(size, 512), *_layer(512, WIDTH)) for size in inputs.values()
        )
        joined = WIDTH * len(inputs)
        self.gate = None
        if gated and len(inputs) > 1:
            self.gate = nn.Sequential(
                nn.Linear(joined, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, len(inputs))
            )
        self.width = joined if self.gate is None else WIDTH
        self.classifier = nn.Linear(self.width, classes)

    def embed(self, features: Mapping[str, Tensor]) -> Embedding:
        branches = self.scaler(features).split(list(self.inputs.values()), 1)
        opinions = torch.stack([expert(x) for expert, x in zip(self.experts, branches, strict=True)], 1)
        if self.gate is None:
            return Embedding(opinions.flatten(1), {})
        weights = self.gate(opinions.flatten(1)).float().softmax(-1)
        return Embedding(
            (weights[:, :, None] * opinions).sum(1), dict(zip(self.inputs, weights.T, strict=True))
        )

    def read(self, embeddings: Embedding) -> Reading:
        return Reading(self.classifier(embeddings.fused), gate=embeddings.gate)

    def identity(self, embeddings: Embedding) -> Tensor:
        # ReLU can silence every unit, and a zero vector has no direction.
        return normalize(embeddings.fused + 1e-6, dim=-1)


NETWORK = GatedFusion
