"""Structured prototypes (Rubio et al., arXiv 2607.03134), and their ArcFace baseline."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.features.logmel import frames_in
from trace_cli.features.quality import SECONDS
from trace_cli.methods.prototypes.crops import covering_crops
from trace_cli.methods.prototypes.resnet import ResNet18
from trace_cli.model.cosine import COSINE_SCALE, CosineMatching, human_apart
from trace_cli.model.interface import Reading

FACTORS = ("architecture", "dataset")
_CROPS_AT_ONCE = 64


class Prototypes(CosineMatching[Tensor]):
    """z = z_A ⊕ z_D ⊕ z_R where `factor_size` is not 0. `labels` counts each factor's labels.

    `classes` counts the synthetic sources. With `human`, one more class follows them.
    """

    label_vectors: Tensor  # [each factor's labels in turn, factor_size]

    def __init__(
        self,
        branch: str,
        bands: int,
        classes: int,
        human: bool,
        size: int,
        factor_size: int,
        labels: Sequence[int],
        width: int,
        stride: Sequence[int],
        crop_frames: int,
    ) -> None:
        super().__init__()
        self.branch, self.human, self.crop_frames = branch, human, crop_frames
        self.factor_size, self.labels = factor_size, list(labels)
        self.guided = 2 * factor_size or size  # the values of z that have a prototype
        self.resnet = ResNet18(bands, size, width, stride)
        self.prototypes = nn.Parameter(torch.zeros(classes + human, self.guided), requires_grad=False)
        self.register_buffer("label_vectors", torch.zeros(sum(labels), factor_size))

    def embed(self, features: Mapping[str, Tensor]) -> Tensor:
        """The mean over crops as long as those of training."""
        frames = frames_in(features["quality"][:, SECONDS])
        crops, owner = covering_crops(features[self.branch], frames, self.crop_frames)
        parts = torch.cat([self.resnet(batch) for batch in crops.split(_CROPS_AT_ONCE)])
        return torch.stack([rows.mean(0) for rows in parts.split(owner.bincount().tolist())])

    def cosines(self, embeddings: Tensor) -> Tensor:
        return normalize(embeddings[:, : self.guided], dim=-1) @ normalize(self.prototypes, dim=-1).T

    def read(self, embeddings: Tensor) -> Reading:
        logits, synthetic = human_apart(COSINE_SCALE * self.cosines(embeddings), self.human)
        factors = {}
        if self.factor_size:
            parts, vectors = embeddings.split(self.factor_size, 1), self.label_vectors.split(self.labels)
            for name, part, known in zip(FACTORS, parts, vectors, strict=False):
                if len(known):
                    factors[name] = normalize(part, dim=-1) @ known.T
        return Reading(logits, factors, synthetic)

    def identity(self, embeddings: Tensor) -> Tensor:
        return normalize(embeddings, dim=-1)


NETWORK = Prototypes
