"""A model folder, loaded: its settings, branches, network and dev data."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import yaml
from safetensors import SafetensorError
from safetensors.numpy import load_file
from torch import Tensor

from trace_cli.bundled import model_folder, model_sha256, replaced_models
from trace_cli.errors import TraceError
from trace_cli.features.branches import BranchSet
from trace_cli.features.hardware import choose_precision
from trace_cli.model.devset import DevSet
from trace_cli.model.methods import build_network
from trace_cli.model.observed import Observed, observe
from trace_cli.model.packing import unpacked
from trace_cli.model.settings import Calibration, ModelSettings

STREAM_RATE = "stream_false_alarms_per_hour"


class Model:
    def __init__(self, folder: Path, device: str = "auto", precision: str = "auto") -> None:
        self.folder = folder
        try:
            self.settings = ModelSettings.from_yaml((folder / "model.yaml").read_bytes())
            self.network = build_network(self.settings.network)
            with np.errstate(all="ignore"):
                arrays = unpacked(load_file(folder / "weights.safetensors"))
            _check_weights(arrays)
            self.network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        except (
            yaml.YAMLError,
            SafetensorError,
            AttributeError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise TraceError(
                f"The model in {folder} is damaged ({error}). Copy or train it again."
            ) from error
        self.branches = BranchSet(self.settings.branches, device, precision)
        self.device = self.branches.device
        self.precision = choose_precision(self.device, precision)
        self.network.to(self.device).eval()
        self._placed: tuple[np.ndarray, Tensor] | None = None

    @staticmethod
    def load(model: str | Path = "default", device: str = "auto", precision: str = "auto") -> Model:
        return Model(model_folder(model), device, precision)

    @cached_property
    def sha256(self) -> str:
        return model_sha256(self.folder)

    @property
    def embedding_sha256(self) -> str:
        """What enrolled clips' vectors are stored under, so that they outlive an adaptation."""
        return self.settings.embedding_of or self.sha256

    @property
    def releases(self) -> list[str]:
        return [self.sha256, *replaced_models(self.folder)]

    @cached_property
    def dev(self) -> DevSet:
        path = self.folder / "dev.safetensors"
        try:
            with np.errstate(all="ignore"):
                dev = DevSet.from_bytes(path.read_bytes())
            _check_dev(dev, self.settings)
        except (SafetensorError, IndexError, KeyError, ValueError) as error:
            raise TraceError(f"{path} is damaged ({error}). Copy or train the model again.") from error
        return dev

    @cached_property
    def stream_false_alarms(self) -> float | None:
        """For each hour of people's speech, if that was measured for this very model."""
        try:
            measured = json.loads((self.folder / "metrics.json").read_bytes())
            return float(measured[STREAM_RATE]) if measured["model_sha256"] == self.sha256 else None
        except FileNotFoundError, KeyError, TypeError, ValueError:
            return None

    @property
    def assumes_synthetic(self) -> bool:
        return self.settings.calibration is None

    def observe(self, windows: Sequence[np.ndarray]) -> Observed:
        return self.observe_features(self.branches(windows))

    def observe_features(self, features: Mapping[str, Tensor]) -> Observed:
        observed = observe(self.network, {name: values.to(self.device) for name, values in features.items()})
        return calibrated(observed, self.settings.calibration)

    @torch.no_grad()
    def profiles(self, identities: np.ndarray) -> np.ndarray:
        return self.network.profile(self._tensor(identities)).cpu().numpy()

    @torch.no_grad()
    def match(
        self, identities: np.ndarray, quality: np.ndarray, prototypes: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        # A scan passes the same prototypes for every file: they go to the device once, as one tensor.
        placed = self._placed
        if placed is None or placed[0] is not prototypes:
            placed = self._placed = prototypes, self._tensor(prototypes)
        logits = self.network.match(
            self._tensor(identities), self._tensor(quality), placed[1], self._tensor(counts)
        )
        return logits.cpu().double().numpy()

    def _tensor(self, values: np.ndarray) -> Tensor:
        writable = np.require(values, np.float32, "W")
        return torch.as_tensor(writable, device=self.device)


def _check_weights(arrays: Mapping[str, np.ndarray]) -> None:
    """A fit may leave a bias or a single row at zero, but never a whole matrix."""
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} in weights.safetensors is not finite")
        if array.size and sum(side > 1 for side in array.shape) > 1 and not array.any():
            raise ValueError(f"{name} in weights.safetensors is all zeros")


def _check_dev(dev: DevSet, settings: ModelSettings) -> None:
    """Scores may be infinite, and the synthetic one is NaN from a model that has no calibration."""
    evidence = dev.observed.evidence
    scores = [evidence.logits, evidence.speech, *evidence.factors.values()]
    scores += [evidence.synthetic] if settings.calibration else []
    measures = [evidence.seconds, evidence.quality, dev.observed.identities]
    if any(np.isnan(each).any() for each in scores) or not all(np.isfinite(each).all() for each in measures):
        raise ValueError("it holds values that are not numbers")
    if not (evidence.logits.any() and evidence.synthetic.any()):
        raise ValueError("its scores are all zeros")


def calibrated(observed: Observed, calibration: Calibration | None) -> Observed:
    """The same, with the network's synthetic score turned into a log LR."""
    raw, (scale, offset) = (
        observed.evidence,
        (calibration.scale, calibration.offset) if calibration else (0, np.nan),
    )
    scaled = replace(raw, synthetic=scale * raw.synthetic + offset, swings=scale * raw.swings)
    return replace(observed, evidence=scaled)
