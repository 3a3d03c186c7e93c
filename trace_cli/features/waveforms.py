"""A batch of windows that is copied to its device once, however many branches read it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from trace_cli.features.spectrogram import Spectrogram

_SHORTEST = 4096  # samples; a shorter window is repeated to fill the longest frame's lags


class Waveforms(Sequence[np.ndarray]):
    def __init__(self, windows: Sequence[np.ndarray], device: torch.device) -> None:
        self._windows, self._device = windows, device
        self.sizes = [len(window) for window in windows]
        self._spectrograms: dict[int, Spectrogram] = {}

    @staticmethod
    def of(windows: Sequence[np.ndarray], device: torch.device) -> Waveforms:
        return windows if isinstance(windows, Waveforms) else Waveforms(windows, device)

    def __len__(self) -> int:
        return len(self._windows)

    def __getitem__(self, index: Any) -> Any:
        return self._windows[index]

    @cached_property
    def lengths(self) -> Tensor:
        """`sizes`, on the device."""
        sizes = torch.tensor(self.sizes, pin_memory=self._device.type == "cuda")
        return sizes.to(self._device, non_blocking=True)

    def padded(self, width: int) -> Tensor:
        """[B, width]: each window cut, or followed by zeros. It is shared, so never write to it."""
        extra = width - self._samples.shape[1]
        return pad(self._samples, (0, extra)) if extra > 0 else self._samples[:, :width]

    def spectrogram(self, size: int) -> Spectrogram:
        if size not in self._spectrograms:
            self._spectrograms[size] = Spectrogram(self._repeated, self.lengths.clamp(min=_SHORTEST), size)
        return self._spectrograms[size]

    @cached_property
    def _samples(self) -> Tensor:
        # End to end, the windows take one copy, which holds no interpreter lock and moves no padding.
        parts = [torch.from_numpy(np.require(window.ravel(), np.float32, "W")) for window in self._windows]
        if len(parts) == 1:
            return parts[0][None].to(self._device)
        longest = max(self.sizes)
        joined = torch.empty(sum(self.sizes) + longest, pin_memory=self._device.type == "cuda")
        torch.cat(parts, out=joined[:-longest])
        onwards = joined.to(self._device, non_blocking=True).unfold(0, longest, 1)
        rows = onwards[self.lengths.cumsum(0) - self.lengths]
        return rows.masked_fill_(torch.arange(longest, device=self._device) >= self.lengths[:, None], 0)

    @cached_property
    def _repeated(self) -> Tensor:
        samples = self.padded(max(*self.sizes, _SHORTEST))
        if min(self.sizes) >= _SHORTEST:
            return samples
        places = torch.arange(_SHORTEST, device=self._device) % self.lengths.clamp(min=1)[:, None]
        return torch.cat([samples.gather(1, places), samples[:, _SHORTEST:]], 1)
