"""CORES (Khan et al.): 66 cepstral, chroma, energy and spectral descriptors, averaged over time."""

from collections.abc import Sequence

import librosa
import numpy as np
import torch
from scipy.fft import dct
from scipy.signal import savgol_filter
from torch import Tensor

from trace_cli.audio.windows import SAMPLE_RATE


class Cores:
    """13 MFCCs and their two differences, 14 chroma, then zero crossings, RMS, centroid, bandwidth,
    roll-off, 7 contrasts and flatness. One STFT and fixed filter banks serve them all.
    """

    def __init__(self, device: torch.device, precision: str = "auto", frame: int = 2048, hop: int = 512):
        self.device, self.frame, self.hop = device, frame, hop
        self.mel = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=frame)
        self.chroma = librosa.filters.chroma(sr=SAMPLE_RATE, n_fft=frame, n_chroma=14)
        self.hertz = librosa.fft_frequencies(sr=SAMPLE_RATE, n_fft=frame).astype(np.float32)

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return torch.tensor(np.stack([self._describe(w) for w in windows]), device=self.device).float()

    def _describe(self, window: np.ndarray) -> np.ndarray:
        window = np.pad(window, (0, max(0, self.frame - len(window))))
        magnitude = np.abs(librosa.stft(window, n_fft=self.frame, hop_length=self.hop))
        power = magnitude**2
        mfcc = dct(librosa.power_to_db(self.mel @ power), axis=0, norm="ortho")[:13]
        shares = magnitude / np.maximum(magnitude.sum(0), 1e-12)
        centroid = self.hertz @ shares
        tracks = [
            mfcc,
            *(savgol_filter(mfcc, 9, order, deriv=order, mode="nearest") for order in (1, 2)),
            librosa.util.normalize(self.chroma @ power),
            np.mean(np.diff(np.signbit(window))),
            librosa.feature.rms(y=window, frame_length=self.frame, hop_length=self.hop),
            centroid,
            np.sqrt(np.maximum(self.hertz**2 @ shares - centroid**2, 0)),
            self.hertz[(shares.cumsum(0) >= 0.85).argmax(0)],
            librosa.feature.spectral_contrast(S=magnitude, sr=SAMPLE_RATE),
            librosa.feature.spectral_flatness(S=magnitude),
        ]
        return np.concatenate([np.atleast_2d(track).mean(1) for track in tracks])
