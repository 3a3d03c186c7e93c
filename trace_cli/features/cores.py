"""CORES (Khan et al.): 66 cepstral, chroma, energy and spectral descriptors, averaged over time."""

from collections.abc import Sequence

import librosa
import numpy as np
import torch
from scipy.signal import savgol_filter
from torch import Tensor

from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.features.transforms import FRAMING, MEL, load_transforms


class Cores:
    """13 MFCCs and their two differences, 14 chroma, then zero crossings, RMS, centroid, bandwidth,
    roll-off, 7 contrasts and flatness. Spectra and MFCCs are computed on the device.
    """

    def __init__(self, device: torch.device, precision: str = "auto", frame: int = 2048, hop: int = 512):
        self.device, self.frame, self.hop = device, frame, hop
        transforms, frames = load_transforms(), {"n_fft": frame, "hop_length": hop}
        self.mfcc = transforms.MFCC(SAMPLE_RATE, 13, melkwargs=frames | MEL).to(device)
        # Contrast reads a spectrum's deepest valleys, which float32 would fill with rounding noise.
        self.spectra = transforms.Spectrogram(**frames, **FRAMING, power=1, wkwargs={"dtype": torch.float64})
        self.spectra.to(device)
        self.chroma = librosa.filters.chroma(sr=SAMPLE_RATE, n_fft=frame, n_chroma=14)
        self.hertz = librosa.fft_frequencies(sr=SAMPLE_RATE, n_fft=frame).astype(np.float32)

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return torch.tensor(np.stack([self._describe(w) for w in windows]), device=self.device).float()

    def _describe(self, window: np.ndarray) -> np.ndarray:
        window = np.pad(window, (0, max(0, self.frame - len(window))))
        samples = torch.tensor(window, dtype=torch.float32, device=self.device)
        mfcc = self.mfcc(samples).cpu().numpy()
        magnitude = self.spectra(samples.double()).float().cpu().numpy()
        shares = magnitude / np.maximum(magnitude.sum(0), 1e-12)
        centroid = self.hertz @ shares
        tracks = [
            mfcc,
            *(savgol_filter(mfcc, 9, order, deriv=order, mode="nearest") for order in (1, 2)),
            librosa.util.normalize(self.chroma @ magnitude**2),
            np.mean(np.diff(np.signbit(window))),
            librosa.feature.rms(y=window, frame_length=self.frame, hop_length=self.hop),
            centroid,
            np.sqrt(np.maximum(self.hertz**2 @ shares - centroid**2, 0)),
            self.hertz[(shares.cumsum(0) >= 0.85).argmax(0)],
            librosa.feature.spectral_contrast(S=magnitude, sr=SAMPLE_RATE),
            librosa.feature.spectral_flatness(S=magnitude),
        ]
        return np.concatenate([np.atleast_2d(track).mean(1) for track in tracks])
