"""The encoder's weights, ready to run. Preparing them outlasts a short scan, so the result is cached."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from trace_cli.audio.hashing import file_sha256
from trace_cli.features import weights
from trace_cli.features.fused_weights import FOLDING_VERSION, Tensors, fold_layer, fold_projection
from trace_cli.writing import written_atomically


def load_prepared(layers: int, precision: str, device: torch.device) -> Iterator[Tensors]:
    """The input projection, then each layer."""
    folder = weights.ensure_encoder(layers)
    projection, *parts = weights.parts_for(layers)
    yield _moved(fold_projection(load_file(weights.checked_path(projection, folder))), device)
    for layer, part in enumerate(parts):
        yield _moved(_prepared_layer(layer, part, folder, precision), device)


def _moved(tensors: Tensors, device: torch.device) -> Tensors:
    return {name: tensor.to(device) for name, tensor in tensors.items()}


def _prepared_layer(layer: int, part: weights.Part, folder: Path, precision: str) -> Tensors:
    # A cached file is named after what it was made from, and then after its own SHA-256.
    cache = weights.cache_folder() / "prepared"
    origin = f"{part.sha256[:16]}-{precision}"
    stem = f"v{FOLDING_VERSION}-{origin}"
    with suppress(OSError):
        for path in cache.glob(f"v*-{origin}.*.safetensors"):
            if path.name == f"{stem}.{file_sha256(path)}.safetensors":
                return load_file(path)
            path.unlink()
    folded = fold_layer(load_file(weights.checked_path(part, folder)), layer, precision)
    if precision != "fp32":  # which would be as slow to check as to prepare
        data = save(folded)
        path = cache / f"{stem}.{hashlib.sha256(data).hexdigest()}.safetensors"
        # A read-only or full cache costs only time.
        with suppress(OSError), written_atomically(path) as temporary:
            temporary.write_bytes(data)
    return folded
