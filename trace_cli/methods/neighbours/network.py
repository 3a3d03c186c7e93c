"""The baseline with nothing to train: a source's logit is the cosine to its nearest training clip."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize

from trace_cli.model.cosine import COSINE_SCALE, CosineMatching, Standardiser, human_apart
from trace_cli.model.interface import Reading


class Neighbours(CosineMatching[Tensor]):
    """`classes` counts the synthetic sources. With `human`, one more class follows them."""

    references: Tensor  # [N, D], unit rows
    labels: Tensor  # [N]

    def __init__(self, inputs: Mapping[str, int], classes: int, references: int, human: bool) -> None:
        super().__init__()
        self.classes, self.human = classes, human
        self.scaler = Standardiser(inputs)
        self.register_buffer("references", torch.zeros(references, sum(inputs.values())))
        self.register_buffer("labels", torch.zeros(references, dtype=torch.long))

    def embed(self, features: Mapping[str, Tensor]) -> Tensor:
        return normalize(self.scaler(features), dim=-1)

    def read(self, embeddings: Tensor) -> Reading:
        cosines = embeddings @ self.references.T
        nearest = cosines.new_full((len(cosines), self.classes + self.human), -1.0)
        nearest.scatter_reduce_(1, self.labels.expand_as(cosines), cosines, "amax")
        logits, synthetic = human_apart(COSINE_SCALE * nearest, self.human)
        return Reading(logits, synthetic=synthetic)

    def identity(self, embeddings: Tensor) -> Tensor:
        return normalize(embeddings, dim=-1)


NETWORK = Neighbours
