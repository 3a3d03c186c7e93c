"""Another network, with linear corrections read from its embedding."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from trace_cli.model.interface import Network, Reading
from trace_cli.model.methods import build_network


class Adapted(Network[Any]):
    """`columns` are the logits of the user's sources, among all `sources`. Those past the base's are new."""

    logits_are_odds = True

    # For each of `width` values and a constant: the change in the synthetic score, then each source's logit.
    corrections: Tensor

    def __init__(self, base: Mapping[str, Any], width: int, columns: list[int], sources: int) -> None:
        super().__init__()
        self.base, self.columns, self.sources = build_network(base), columns, sources
        self.register_buffer("corrections", torch.zeros(1 + len(columns), width + 1))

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
        reading, slopes, offsets = (
            self.base.read(embeddings),
            self.corrections[:, :-1],
            self.corrections[:, -1],
        )
        assert reading.synthetic is not None
        outputs = nn.functional.linear(self.identity(embeddings), slopes, offsets)
        logits = self.with_own(reading.logits, outputs[:, 1:])
        return replace(reading, logits=logits, synthetic=reading.synthetic + outputs[:, 0])

    def with_own(self, logits: Tensor, own: Tensor) -> Tensor:
        """The base's logits and the user's sources'. Where both know a source, the better match speaks."""
        joined = pad(logits, (0, self.sources - logits.shape[1]), value=-torch.inf)
        joined[:, self.columns] = joined[:, self.columns].maximum(own)
        return joined


NETWORK = Adapted
