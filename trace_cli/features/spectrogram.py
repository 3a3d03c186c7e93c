"""A batch of short-time spectra, with the masked averages that the fingerprint is made of."""

from functools import cache, cached_property

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

# A little above the rounding noise of 16-bit audio, so that sample format and digital silence are no clue.
FLOOR = 1e-7


@cache
def _taper(size: int, device: torch.device) -> Tensor:
    return torch.hann_window(size, device=device)


class Spectrogram:
    """Of zero-padded waveforms [B, samples]. Frames that touch the padding have no weight in any average."""

    def __init__(self, waveforms: Tensor, lengths: Tensor, size: int) -> None:
        hop = size // 4
        self.spectra = torch.fft.rfft(
            waveforms.unfold(1, size, hop) * _taper(size, waveforms.device)
        )  # [B, T, F]
        squares = torch.view_as_real(self.spectra).square()
        self.power = (squares[..., 0] + squares[..., 1]).add_(FLOOR * size / 512)
        self.valid = torch.arange(self.power.shape[1], device=lengths.device) * hop + size <= lengths[:, None]
        self._known_shares: dict[tuple[int, bool], Tensor] = {}

    @cached_property
    def log(self) -> Tensor:
        return self.power.log()

    @cached_property
    def centred(self) -> Tensor:
        """The log spectrogram less its mean over time, which takes the channel's response with it."""
        return self.log - self.mean(self.log)[:, None]

    @cached_property
    def phasors(self) -> Tensor:
        """Unit length, fading to zero where a bin holds nothing."""
        return self.spectra * self.power.rsqrt()

    @cached_property
    def rank(self) -> Tensor:
        """[B, T]: each frame's place by energy, from 0 to under 1; padding comes after."""
        energy = self.power.sum(2).masked_fill(~self.valid, torch.inf)
        return energy.argsort(dim=1, stable=True).argsort(1) / self.valid.sum(1, keepdim=True)

    @cached_property
    def halves(self) -> Tensor:
        """[B, 2, T]: the loud frames and the quiet ones."""
        return torch.stack([self.valid & (self.rank >= 0.5), self.rank < 0.5], 1).float()

    def mean(self, values: Tensor) -> Tensor:
        """[B, T', F] -> [B, F]."""
        return (self._shares(values, halved=False) @ values)[:, 0]

    def loud_and_quiet(self, values: Tensor) -> Tensor:
        """[B, T', F], real or complex -> [B, 2, F]: the mean of each half."""
        if values.is_complex():
            return self.loud_and_quiet(values.view(torch.float32)).view(values.dtype)
        return self._shares(values, halved=True) @ values

    def _shares(self, values: Tensor, halved: bool) -> Tensor:
        """A lagged value belongs to its last frame."""
        key = count, _ = values.shape[1], halved
        if key not in self._known_shares:
            frames = self.halves if halved else self.valid[:, None].float()
            self._known_shares[key] = shares(frames[..., -count:])
        return self._known_shares[key]


def shares(frames: Tensor) -> Tensor:
    """From sets of frames [B, K, T] to each frame's weight in its set's mean."""
    return frames / frames.sum(2, keepdim=True).clamp(min=1)


def bands(values: Tensor, count: int) -> Tensor:
    """The last axis averaged into equal bands."""
    return adaptive_avg_pool1d(values, count)
