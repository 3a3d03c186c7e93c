"""How much speech a window holds, and what its channel has left of it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from trace_cli.audio.windows import SAMPLE_RATE

MEASURES = 4
SECONDS, TREBLE, BASS, RANGE = range(MEASURES)
_FRAME = 512
_HERTZ = SAMPLE_RATE / _FRAME
NARROWBAND_TREBLE_DB = -45.0
NOISY_RANGE_DB = 22.0


class Quality:
    """Seconds; dB above 4.5 kHz and below 200 Hz, against the whole; dB from quiet frames to loud ones."""

    def __init__(self, device: torch.device, precision: str = "auto") -> None:
        self.device = device
        self.taper = np.hanning(_FRAME).astype(np.float32)

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return torch.tensor([self._measure(w) for w in windows], dtype=torch.float32, device=self.device)

    def _measure(self, window: np.ndarray) -> list[float]:
        padded = np.pad(window, (0, max(0, _FRAME - len(window))))
        frames = padded[: len(padded) // _FRAME * _FRAME].reshape(-1, _FRAME)
        power = np.abs(np.fft.rfft(frames * self.taper)) ** 2 + 1e-10
        spectrum = power.sum(0) / power.sum()
        quiet, loud = np.percentile(power.sum(1), [8, 90])
        ratios = [spectrum[int(4500 / _HERTZ) :].sum(), spectrum[: int(200 / _HERTZ)].sum(), loud / quiet]
        return [len(window) / SAMPLE_RATE, *np.clip(10 * np.log10(ratios), -60, 60)]


def channel_of(quality: np.ndarray) -> Literal["wideband", "narrowband", "noisy"]:
    """The kind of channel whose error rates apply to one row of `Quality`."""
    if quality[TREBLE] < NARROWBAND_TREBLE_DB:
        return "narrowband"
    return "noisy" if quality[RANGE] < NOISY_RANGE_DB else "wideband"
