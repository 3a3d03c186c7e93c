"""w2v-BERT's input: Kaldi-style log-mel frames, normalised over the window and stacked in pairs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from trace_cli.features.waveforms import Waveforms

FRAME, HOP, FFT, BANDS = 400, 160, 512, 80
SHORTEST = FRAME + HOP  # samples in one stacked frame
# Kernels are built anew for each length, so lengths are rounded up to a few.
_FRAME_MULTIPLE = 8


def count_frames[Count: (int, Tensor)](samples: Count) -> Count:
    """Frames before stacking."""
    return 1 + (samples - FRAME) // HOP


def samples_for(stacked_frames: int) -> int:
    return FRAME + (2 * stacked_frames - 1) * HOP


class FilterBank:
    def __init__(self, device: torch.device) -> None:
        # The Povey window, times the scale of 16-bit samples.
        window = torch.hann_window(FRAME, periodic=False, dtype=torch.float64) ** 0.85 * 2**15
        self._window = window.float().to(device)
        self._filters = _mel_filters().float().to(device)

    def frames_of(self, windows: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """Normalised frames [B, T, 160], 50 a second, and how many of each window's are real."""
        batch = Waveforms.of(windows, self._window.device)
        frames = -(-count_frames(max(*batch.sizes, SHORTEST)) // (2 * _FRAME_MULTIPLE)) * _FRAME_MULTIPLE
        counts = count_frames(batch.lengths.clamp(min=SHORTEST))
        return layer_norm(self(batch.padded(samples_for(frames)), counts), (2 * BANDS,)), counts // 2

    def __call__(self, samples: Tensor, counts: Tensor) -> Tensor:
        """[B, samples_for(T)] of which `counts` [B] frames are real -> [B, T, 160]."""
        frames = samples.unfold(1, FRAME, HOP)
        frames = frames - frames.mean(2, keepdim=True)
        padded = frames.new_zeros(*frames.shape[:2], FFT)
        # Pre-emphasis. The window is zero at the first sample, which has no predecessor.
        emphasised = padded[..., 1:FRAME]
        torch.sub(frames[..., 1:], frames[..., :-1], alpha=0.97, out=emphasised).mul_(self._window[1:])
        squares = torch.view_as_real(torch.fft.rfft(padded)).square_()
        mel = ((squares[..., 0] + squares[..., 1]) @ self._filters).clamp_min_(2**-23).log_()

        counts = counts[:, None, None]
        real = torch.arange(mel.shape[1], device=mel.device)[:, None] < counts
        # Taking a frame off first leaves a constant band exactly zero, not rounding error to be scaled up.
        mel = (mel - mel[:, :1]) * real
        mel = (mel - mel.sum(1, keepdim=True) / counts) * real
        variance = mel.square().sum(1, keepdim=True) / (counts - 1)
        return (mel * (variance + 1e-7).rsqrt()).view(len(mel), -1, 2 * BANDS)


def _mel_filters() -> Tensor:
    """[257, 80] triangles, evenly spaced on the mel scale from 20 Hz to 8 kHz."""

    def mel(hertz: Tensor) -> Tensor:
        return 1127 * torch.log1p(hertz.double() / 700)

    low, high = mel(torch.tensor([20, 8000])).tolist()
    edges = torch.linspace(low, high, BANDS + 2, dtype=torch.float64)
    bins = mel(torch.linspace(0, 8000, FFT // 2 + 1))
    return (1 - (bins[:, None] - edges[1:-1]).abs() / (edges[1] - edges[0])).clamp_min(0)
