"""The encoder's weights, ready to run."""

from collections.abc import Iterator

import torch
from safetensors.torch import load_file

from trace_cli.features import weights
from trace_cli.features.folding import Tensors, fold_layer, fold_projection


def load_prepared(layers: int, precision: str, device: torch.device) -> Iterator[Tensors]:
    """The input projection, then each layer."""
    folder = weights.ensure_encoder(layers)
    for index, part in enumerate(weights.parts_for(layers)):
        raw = load_file(weights.checked_path(part, folder))
        folded = fold_layer(raw, precision) if index else fold_projection(raw)
        yield {name: tensor.to(device) for name, tensor in folded.items()}
