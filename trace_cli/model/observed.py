"""What a network makes of speech windows, before any library or threshold comes in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trace_cli.features.quality import SECONDS
from trace_cli.model.evidence import Evidence, without_quarters
from trace_cli.model.interface import Network, Reading


@dataclass(frozen=True)
class Observed:
    evidence: Evidence  # for the bundled sources only
    identities: np.ndarray  # float32 [N, I], unit rows

    def __len__(self) -> int:
        return len(self.identities)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Observed:
        return Observed(self.evidence[rows], self.identities[rows])

    @staticmethod
    def join(parts: Sequence[Observed]) -> Observed:
        evidence = Evidence.join([part.evidence for part in parts])
        return Observed(evidence, np.concatenate([part.identities for part in parts]))

    def pooled(self, starts: Sequence[int] | np.ndarray = (0,)) -> Observed:
        """One row for each run of rows that begins at `starts`."""
        sums = np.add.reduceat(self.identities * self.evidence.seconds[:, None].astype(np.float32), starts)
        return Observed(self.evidence.pooled(starts), sums / np.linalg.norm(sums, axis=1, keepdims=True))


@torch.no_grad()
def observe(network: Network[Any], features: Mapping[str, Tensor]) -> Observed:
    """The one path from features to scores, for fitting, evaluating, enrolling and scanning."""
    embeddings = network.embed(features)
    return observed_from(network.read(embeddings), network.identity(embeddings), features["quality"])


def observed_from(reading: Reading, identities: Tensor, measures: Tensor) -> Observed:
    quality = _array(measures)
    count = len(quality)
    quarters = without_quarters(count)
    if reading.quarters:
        quarters = {name: _array(values) for name, values in reading.quarters._asdict().items()}
    evidence = Evidence(
        seconds=quality[:, SECONDS],
        quality=quality,
        logits=_array(reading.logits),
        synthetic=np.full(count, np.nan) if reading.synthetic is None else _array(reading.synthetic),
        **quarters,
        from_library=np.zeros(count),
        speech=np.full(count, np.inf) if reading.speech is None else _array(reading.speech),
        factors={name: _array(scores) for name, scores in reading.factors.items()},
        gate={name: _array(weights) for name, weights in reading.gate.items()},
    )
    return Observed(evidence, identities.float().cpu().numpy())


def _array(values: Tensor) -> np.ndarray:
    return values.cpu().double().numpy()
