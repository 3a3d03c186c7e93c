"""Another network, with a second detector for audio like the user's, and the user's sources."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from trace_cli.model.interface import Network, Reading
from trace_cli.model.methods import build_network


class Adapted(Network[Any]):
    """`columns` are the logits of the user's sources, among all `sources`. Those past the base's are new.

    The read-outs are linear in the base's embedding, of `width` values and a constant.
    """

    logits_are_odds = True

    calibration: Tensor  # the base's scale and offset
    familiar: Tensor  # log odds that audio is like the user's
    detector: Tensor  # the log LR on such audio, less `trust` times the base's
    trust: Tensor
    own: Tensor  # the logit of each of the user's sources

    def __init__(self, base: Mapping[str, Any], width: int, columns: list[int], sources: int) -> None:
        super().__init__()
        self.base, self.columns, self.sources = build_network(base), columns, sources
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))
        self.register_buffer("familiar", torch.zeros(width + 1))
        self.register_buffer("detector", torch.zeros(width + 1))
        self.register_buffer("trust", torch.ones(1))
        self.register_buffer("own", torch.zeros(len(columns), width + 1))

    def embed(self, features: Mapping[str, Tensor]) -> Any:
        return self.base.embed(features)

    def identity(self, embeddings: Any) -> Tensor:
        return self.base.identity(embeddings)

    def profile(self, identities: Tensor) -> Tensor:
        return self.base.profile(identities)

    def match(self, identities: Tensor, quality: Tensor, prototypes: Tensor, counts: Tensor) -> Tensor:
        return self.base.match(identities, quality, prototypes, counts)

    def storage(self) -> dict[str, int]:
        return {f"base.{name}": bits for name, bits in self.base.storage().items()}

    def read(self, embeddings: Any) -> Reading:
        reading, inputs = self.base.read(embeddings), pad(self.identity(embeddings), (0, 1), value=1.0)
        assert reading.synthetic is not None
        (scale, offset), familiar, quarters = self.calibration, inputs @ self.familiar, reading.quarters
        synthetic = self.blended(scale * reading.synthetic + offset, familiar, inputs @ self.detector)
        if quarters:
            swings = self.blended(scale * quarters.swings, familiar[:, None], familiar.new_zeros(1))
            quarters = quarters._replace(swings=swings)
        logits = self.with_own(reading.logits, nn.functional.linear(inputs, self.own))
        return replace(reading, logits=logits, synthetic=synthetic, quarters=quarters)

    def blended(self, ratios: Tensor, familiar: Tensor, detected: Tensor) -> Tensor:
        """The base's log LR, replaced as far as the audio is like the user's."""
        return ratios + familiar.sigmoid() * (detected + (self.trust - 1) * ratios)

    def with_own(self, logits: Tensor, own: Tensor) -> Tensor:
        """The base's logits and the user's sources'. Where both know a source, the better match speaks."""
        joined = pad(logits, (0, self.sources - logits.shape[1]), value=-torch.inf)
        joined[:, self.columns] = joined[:, self.columns].maximum(own)
        return joined


NETWORK = Adapted
