"""The branches that turn speech windows into features, by kind."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from trace_cli.errors import UsageError

BRANCHES = {
    "quality": "trace_cli.features.quality:Quality",
    "fingerprint": "trace_cli.features.fingerprint:Fingerprint",
    "w2vbert": "trace_cli.features.w2vbert:W2vBert",
    "wav2vec2": "trace_cli.features.wav2vec2:Wav2Vec2",
    "cores": "trace_cli.features.cores:Cores",
    "logmel": "trace_cli.features.logmel:LogMel",
}

# A name for each branch, and under it a `kind` and that kind's options.
BranchSettings = Mapping[str, Mapping[str, Any]]


class Branch(Protocol):
    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        """Float32 [B, ...] of a fixed shape. A row never depends on its neighbours."""


def with_quality(settings: BranchSettings) -> BranchSettings:
    """Every verdict needs a window's length and channel, whatever else the model reads."""
    return {**settings, "quality": {"kind": "quality"}}


def open_branch(settings: Mapping[str, Any], device: torch.device, precision: str = "auto") -> Branch:
    options = dict(settings)
    kind = options.pop("kind", None)
    if kind not in BRANCHES:
        raise UsageError(f"Unknown kind of branch: {kind}. Choose from: {', '.join(BRANCHES)}.")
    try:
        return resolve_name(BRANCHES[kind])(device, precision, **options)
    except TypeError as error:
        raise UsageError(f"Wrong setting for the {kind} branch: {error}") from error
