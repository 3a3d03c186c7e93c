"""The signal branch: what a vocoder and its settings leave in the spectrum and the phase.

Every value is unchanged by inverting the waveform, and none is learned.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from trace_cli.errors import UsageError
from trace_cli.features.batching import singly_on_cpu
from trace_cli.features.spectrogram import Spectrogram, bands, shares
from trace_cli.features.waveforms import Waveforms


def _log(values: Tensor) -> Tensor:
    return (values + 1e-3).log()


def spectrum(s: Spectrogram) -> list[Tensor]:
    """The long-term spectrum of loud and quiet frames, its extremes, and how far each bin moves."""
    extremes = torch.stack([s.rank < 0.1, s.valid & (s.rank > 0.85)], 1).float()
    means = shares(torch.cat([s.halves, extremes], 1)) @ s.log
    deviation, step = s.mean(s.centred.square()).sqrt(), s.mean(s.log.diff(dim=1).abs_())
    return [means[:, :2], bands(means[:, 2:], 64), bands(torch.stack([deviation, step], 1), 128)]


def ripple(s: Spectrogram) -> list[Tensor]:
    """The mean log spectrum less its running median. Upsampling layers leave combs here."""
    mean = s.mean(s.log)
    return [mean - pad(mean, (7, 7), mode="replicate").unfold(1, 15, 1).median(2).values]


def texture(s: Spectrogram, lags: Sequence[int] = (1, 2, 4, 8), count: int = 16) -> list[Tensor]:
    """How rough the spectrogram is along time and along frequency."""
    c = s.centred
    means = [s.loud_and_quiet((c[:, lag:] - c[:, :-lag]).abs_()) for lag in lags]
    means += [s.loud_and_quiet((c[..., lag:] - c[..., :-lag]).abs_()) for lag in lags]
    return [_log(torch.cat([bands(mean, count) for mean in means], 1))]


def phase(s: Spectrogram, count: int = 16) -> list[Tensor]:
    """Mean phasors of the phase's first and second differences, along time, along frequency and across."""
    u, back = s.phasors, s.phasors.conj_physical()
    in_time = u[:, 1:] * back[:, :-1]
    # A hop of a quarter frame turns a tone at the centre of bin k by k quarter turns.
    quarter_turns = torch.tensor([1, -1j, -1, 1j], device=u.device).repeat(u.shape[2])[: u.shape[2]]
    # Each difference is averaged as soon as it is made, while it is still in the cache.
    time = s.loud_and_quiet(in_time) * quarter_turns
    in_frequency = u[..., 1:] * back[..., :-1]
    frequency = s.loud_and_quiet(in_frequency)
    frequency_twice = s.loud_and_quiet(in_frequency[..., :-1].conj_physical().mul_(in_frequency[..., 1:]))
    back = in_time.conj_physical()
    time_twice = s.loud_and_quiet(in_time[:, 1:] * back[:, :-1])
    across = s.loud_and_quiet(in_time[..., 1:] * back[..., :-1])
    means = (time, frequency, time_twice, frequency_twice, across)
    return [bands(torch.cat([mean.real, mean.imag], 1), count) for mean in means]


def cepstrum(s: Spectrogram) -> list[Tensor]:
    """How much the envelope and the harmonics vary, and how fast: acoustic models smooth both."""
    cepstra = torch.fft.irfft(s.centred)[..., :256].contiguous()
    sizes = _log(torch.cat([s.loud_and_quiet(v) for v in (cepstra.abs(), cepstra.diff(dim=1).abs_())], 1))
    return [sizes[..., :32], bands(sizes[..., 32:], 28)]


def _envelopes(s: Spectrogram) -> Tensor:
    """[B, T, 16]: log power in equal bands."""
    return s.power[..., 1:].unflatten(2, (16, -1)).mean(3).log()


def pulses(s: Spectrogram) -> list[Tensor]:
    """The excitation, at 2 ms steps: its texture and phase, and the moments of band envelopes' steps."""
    envelopes = _envelopes(s)
    moments = []
    for lag in (1, 2, 8):
        steps = envelopes[:, lag:] - envelopes[:, :-lag]
        squares = steps.square()
        variance = s.mean(squares) + 1e-3
        skew, kurtosis = s.mean(squares * steps) / variance**1.5, s.mean(squares.square()) / variance**2
        moments += [variance.log(), skew.asinh(), (kurtosis + 1).log()]
    return [*moments, *texture(s, (1, 2, 4), 8), *phase(s, 8)]


def coupling(s: Spectrogram) -> list[Tensor]:
    """How band envelopes move together within a pitch period: at once, and one 2 ms step apart."""
    envelopes = _envelopes(s)
    around = envelopes.unfold(1, 9, 1).mean(3)
    swings = envelopes[:, 4:-4] - around
    swings = swings * (s.mean(swings.square())[:, None] + 1e-3).rsqrt()
    together = s.loud_and_quiet((swings[..., None] * swings[..., None, :]).flatten(2))
    apart = s.loud_and_quiet((swings[:, 1:, :, None] * swings[:, :-1, None]).flatten(2))
    return [_upper_triangle(together.unflatten(2, (16, 16)), 0), apart]


def correlation(s: Spectrogram) -> list[Tensor]:
    """How band levels, and their steps, go together from sound to sound."""
    levels, parts = bands(s.centred, 24), []
    for values in (levels, levels.diff(dim=1)):
        values = values * (s.mean(values.square())[:, None] + 1e-3).rsqrt()
        products = s.mean((values[..., None] * values[..., None, :]).flatten(2))
        parts.append(_upper_triangle(products.unflatten(1, (24, 24)), 1))
    return parts


def _upper_triangle(matrices: Tensor, offset: int) -> Tensor:
    size = matrices.shape[-1]
    rows, columns = torch.triu_indices(size, size, offset, device=matrices.device)
    return matrices[..., rows, columns]


# Each part's frame size, and its definition.
PARTS: dict[str, tuple[int, Callable[[Spectrogram], list[Tensor]]]] = {
    "spectrum": (512, spectrum),
    "texture": (512, texture),
    "phase": (512, phase),
    "cepstrum": (512, cepstrum),
    "pulses": (128, pulses),
    "coupling": (128, coupling),
    "correlation": (512, correlation),
    "ripple": (2048, ripple),
}
DEFAULT_PARTS = ("spectrum", "texture", "phase", "cepstrum", "pulses", "ripple")


class Fingerprint:
    def __init__(
        self, device: torch.device, precision: str = "auto", parts: Sequence[str] = DEFAULT_PARTS
    ) -> None:
        if unknown := set(parts) - set(PARTS):
            raise UsageError(f"The fingerprint has no part {min(unknown)}. Choose from: {', '.join(PARTS)}.")
        self.device = device
        self.parts = [PARTS[name] for name in parts]

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return singly_on_cpu(self.of_batch, windows, self.device)

    def of_batch(self, windows: Sequence[np.ndarray]) -> Tensor:
        spectrogram = Waveforms.of(windows, self.device).spectrogram
        return torch.cat(
            [value.flatten(1) for size, part in self.parts for value in part(spectrogram(size))], 1
        )
