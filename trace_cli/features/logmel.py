"""The log-mel front end of Rubio et al.: 80 bands, FFT 512, hop 160."""

from collections.abc import Sequence

import librosa
import numpy as np
import torch
from torch import Tensor

from trace_cli.audio.windows import SAMPLE_RATE, WINDOW_SECONDS

FFT, HOP = 512, 160
FRAMES = int(WINDOW_SECONDS * SAMPLE_RATE) // HOP + 1
_FLOOR = 1e-8  # about the noise of 16-bit audio at a window's level


class LogMel:
    """Natural log of mel power, [B, bands, FRAMES]. A shorter window is repeated to fill its row."""

    def __init__(self, device: torch.device, precision: str = "auto", bands: int = 80) -> None:
        self.device = device
        self.taper = torch.hann_window(FFT, device=device)
        self.mel = torch.tensor(librosa.filters.mel(sr=SAMPLE_RATE, n_fft=FFT, n_mels=bands), device=device)

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return torch.stack([self._spectrogram(torch.tensor(w, device=self.device)) for w in windows])

    def _spectrogram(self, window: Tensor) -> Tensor:
        spectra = torch.stft(window, FFT, HOP, window=self.taper, pad_mode="constant", return_complex=True)
        bands = (self.mel @ (spectra.real**2 + spectra.imag**2) + _FLOOR).log()
        return bands[:, torch.arange(FRAMES, device=self.device) % bands.shape[1]]


def frames_in(seconds: Tensor) -> Tensor:
    """How many frames of each row come before the repetition."""
    return ((seconds * SAMPLE_RATE).round().long() // HOP + 1).clamp(max=FRAMES)
