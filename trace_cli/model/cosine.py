"""What the methods' networks share: scaled inputs, and enrolled sources scored by cosine."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.model.interface import Network

# Logits of the networks that infer by cosine. Wide enough for a softmax to tell sources apart.
COSINE_SCALE = 30.0


class Standardiser(nn.Module):
    """Joins the branches in `inputs` (name to size), scaled by the training data's mean and deviation."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: Mapping[str, int]) -> None:
        super().__init__()
        self.inputs = dict(inputs)
        self.register_buffer("mean", torch.zeros(sum(inputs.values())))
        self.register_buffer("deviation", torch.ones(sum(inputs.values())))

    def fit(self, features: Mapping[str, Tensor]) -> None:
        deviation, mean = torch.std_mean(self._joined(features), 0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.clamp(min=1e-6))

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        return (self._joined(features) - self.mean) / self.deviation

    def _joined(self, features: Mapping[str, Tensor]) -> Tensor:
        return torch.cat([features[name].flatten(1) for name in self.inputs], 1)


class CosineMatching[E](Network[E]):
    """An enrolled source's logit is a line in its cosine, which `training/trial_enrolments.py` fits on dev.

    There is a line for a prototype of one clip and one for a prototype of many. The noise in a mean of K
    clips falls as 1/K, so that is how the two are mixed.
    """

    lines: Tensor  # [one clip or many, slope or offset]

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("lines", torch.tensor([[COSINE_SCALE, 0.0]] * 2))

    def match(self, identities: Tensor, quality: Tensor, prototypes: Tensor, counts: Tensor) -> Tensor:
        slope, offset = torch.lerp(self.lines[1], self.lines[0], 1 / counts[:, None].clamp(min=1)).T
        return identities @ normalize(prototypes, dim=-1).T * slope + offset


def human_apart(logits: Tensor, human: bool) -> tuple[Tensor, Tensor | None]:
    """Where the last class is human speech: the other logits, and the best one's lead over it."""
    if not human:
        return logits, None
    return logits[:, :-1], logits[:, :-1].amax(1) - logits[:, -1]
