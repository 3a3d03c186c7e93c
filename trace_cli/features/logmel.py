"""The log-mel front end of Rubio et al.: 80 bands, FFT 512, hop 160."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from trace_cli.audio.windows import SAMPLE_RATE, WINDOW_SECONDS
from trace_cli.features.transforms import MEL, load_transforms

FFT, HOP = 512, 160
FRAMES = int(WINDOW_SECONDS * SAMPLE_RATE) // HOP + 1
_FLOOR = 1e-8  # about the noise of 16-bit audio at a window's level


class LogMel:
    """Natural log of mel power, [B, bands, FRAMES]. A shorter window is repeated to fill its row."""

    def __init__(self, device: torch.device, precision: str = "auto", bands: int = 80) -> None:
        self.device = device
        self.mel = load_transforms().MelSpectrogram(SAMPLE_RATE, FFT, hop_length=HOP, n_mels=bands, **MEL)
        self.mel.to(device)

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return torch.stack([self._spectrogram(torch.tensor(w, device=self.device)) for w in windows])

    def _spectrogram(self, window: Tensor) -> Tensor:
        bands = (self.mel(window) + _FLOOR).log()
        return bands[:, torch.arange(FRAMES, device=self.device) % bands.shape[1]]


def frames_in(seconds: Tensor) -> Tensor:
    """How many frames of each row come before the repetition."""
    return ((seconds * SAMPLE_RATE).round().long() // HOP + 1).clamp(max=FRAMES)
