"""How much speech a window holds, and what its channel has left of it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.features.waveforms import Waveforms

MEASURES = 4
SECONDS, TREBLE, BASS, RANGE = range(MEASURES)
_FRAME = 512
_HERTZ = SAMPLE_RATE / _FRAME
_TREBLE_BINS, _BASS_BINS = slice(int(4500 / _HERTZ), None), slice(int(200 / _HERTZ))
_QUIET, _LOUD = 8, 90  # percentiles
_FLOOR, _MOST_DB = 1e-10, 60
NARROWBAND_TREBLE_DB = -45.0
NOISY_RANGE_DB = 22.0


class Quality:
    """Seconds; dB above 4.5 kHz and below 200 Hz, against the whole; dB from quiet frames to loud ones."""

    def __init__(self, device: torch.device, precision: str = "auto") -> None:
        self.device = device
        self.taper = np.hanning(_FRAME).astype(np.float32)
        self._taper = torch.tensor(self.taper, device=device)
        self._quantiles = torch.tensor([_QUIET / 100, _LOUD / 100], device=device)

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        if self.device.type != "cpu":
            return self.of_batch(windows)
        return torch.tensor([self._measure(w) for w in windows], dtype=torch.float32)

    def of_batch(self, windows: Sequence[np.ndarray]) -> Tensor:
        """`_measure` of all at once, since a core would take longer over it than a GPU over the encoder."""
        batch = Waveforms.of(windows, self.device)
        frames = batch.padded(max(*batch.sizes, _FRAME)).unfold(1, _FRAME, _FRAME)
        counts = (batch.lengths[:, None] // _FRAME).clamp(min=1)
        real = torch.arange(frames.shape[1], device=self.device) < counts
        power = torch.fft.rfft(frames * self._taper).abs().square_().add_(_FLOOR)
        spectrum = (real[:, None].float() @ power)[:, 0]
        quiet, loud = power.sum(2).where(real, torch.nan).nanquantile(self._quantiles, dim=1)
        ends = [spectrum[:, bins].sum(1) / spectrum.sum(1) for bins in (_TREBLE_BINS, _BASS_BINS)]
        decibels = (10 * torch.stack([*ends, loud / quiet], 1).log10()).clamp(-_MOST_DB, _MOST_DB)
        seconds = (batch.lengths.double() / SAMPLE_RATE).float()
        return torch.cat([seconds[:, None], decibels], 1)

    def _measure(self, window: np.ndarray) -> list[float]:
        padded = np.pad(window, (0, max(0, _FRAME - len(window))))
        frames = padded[: len(padded) // _FRAME * _FRAME].reshape(-1, _FRAME)
        power = np.abs(np.fft.rfft(frames * self.taper)) ** 2 + _FLOOR
        spectrum = power.sum(0) / power.sum()
        quiet, loud = np.percentile(power.sum(1), [_QUIET, _LOUD])
        ratios = [spectrum[_TREBLE_BINS].sum(), spectrum[_BASS_BINS].sum(), loud / quiet]
        return [len(window) / SAMPLE_RATE, *np.clip(10 * np.log10(ratios), -_MOST_DB, _MOST_DB)]


def channel_of(quality: np.ndarray) -> Literal["wideband", "narrowband", "noisy"]:
    """The kind of channel whose error rates apply to one row of `Quality`."""
    if quality[TREBLE] < NARROWBAND_TREBLE_DB:
        return "narrowband"
    return "noisy" if quality[RANGE] < NOISY_RANGE_DB else "wideband"
