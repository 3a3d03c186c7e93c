"""A frozen wav2vec 2.0 encoder, such as XLSR-53, averaged over time."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import layer_norm
from transformers import Wav2Vec2Config, Wav2Vec2Model

from trace_cli.errors import TraceError, UsageError
from trace_cli.features.hardware import FLOAT_TYPES, choose_precision, native_precisions

_BATCH = 16


class Wav2Vec2:
    """`checkpoint` is a Hugging Face name or a folder. `layer` counts from 1; None is the last."""

    def __init__(
        self,
        device: torch.device,
        precision: str = "auto",
        *,
        checkpoint: str,
        revision: str | None = None,
        layer: int | None = None,
    ) -> None:
        self.device = device
        chosen = choose_precision(device, precision)
        if chosen == "int8":  # which this encoder lacks
            chosen = next(name for name in native_precisions(device) if name != "int8")
        self.dtype = FLOAT_TYPES[chosen]
        self.model = _load(checkpoint, revision).to(device).eval()
        if layer is not None and not 1 <= layer <= len(self.model.encoder.layers):
            raise UsageError(f"{checkpoint} has layers 1 to {len(self.model.encoder.layers)}, not {layer}.")
        if layer is not None and layer < len(self.model.encoder.layers):
            del self.model.encoder.layers[layer:]
            if self.model.config.do_stable_layer_norm:  # that norm follows the last layer only
                self.model.encoder.layer_norm = torch.nn.Identity()

    @torch.no_grad()
    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        # Padding would reach the normalisation of base models, so only equal lengths share a batch.
        by_length = defaultdict(list)
        for row, window in enumerate(windows):
            by_length[len(window)].append(row)
        means = torch.empty(len(windows), self.model.config.hidden_size, device=self.device)
        for length, rows in by_length.items():
            for batch in (rows[i : i + _BATCH] for i in range(0, len(rows), _BATCH)):
                audio = torch.tensor(np.stack([windows[row] for row in batch]), device=self.device)
                audio = layer_norm(audio, [length], eps=1e-7)
                with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                    means[batch] = self.model(audio).last_hidden_state.float().mean(1)
        return means


def _load(checkpoint: str, revision: str | None) -> Wav2Vec2Model:
    """The files are opened here, because `from_pretrained(name)` would fall back on a pickle."""
    try:
        config, weights = (
            Path(checkpoint, name)
            if Path(checkpoint).is_dir()
            else hf_hub_download(checkpoint, name, revision=revision)
            for name in ("config.json", "model.safetensors")
        )
        settings, tensors = Wav2Vec2Config.from_json_file(config), load_file(weights)
    except Exception as error:  # The hub's error types vary with its version.
        raise TraceError(
            f"Cannot read config.json and model.safetensors of {checkpoint}: {error}\n"
            "Pickled weights (pytorch_model.bin) are never loaded. Set the branch's `checkpoint` to a "
            "folder that holds both files, or its `revision` to one that has them."
        ) from error
    settings.mask_time_prob = settings.mask_feature_prob = 0.0  # or a vector for pretraining is expected
    wanted = {k.removeprefix("wav2vec2."): v for k, v in tensors.items()}
    with torch.device("meta"):
        model = Wav2Vec2Model(settings)
    try:
        missing = model.load_state_dict(wanted, strict=False, assign=True).missing_keys
    except RuntimeError as error:
        raise TraceError(f"The weights of {checkpoint} do not fit its config.json: {error}") from error
    if missing:
        raise TraceError(f"{checkpoint} is not a wav2vec 2.0 checkpoint: it lacks {missing[0]}.")
    return model.float()
