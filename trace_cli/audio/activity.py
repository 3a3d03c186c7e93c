"""Where sound rises above its background, whatever the level of the recording."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Samples = NDArray[np.float32]

FRAME = 512
HOP = 320

_TAPER = np.hanning(FRAME + 1)[:-1].astype(np.float32)
_BAND_EDGES = np.array([5, 22, 48, 112, 240])  # FFT bins: 150 Hz to 7.5 kHz, clear of DC and mains hum
_RISE = 10 ** (5.5 / 10)  # more than steady noise swings in the narrowest band
_RANGE = 10 ** (-50 / 10)
_EDGE_LEVEL = 10 ** (-46 / 20)


def band_energies(samples: Samples) -> Samples:
    """[frames, bands] for every whole frame. Frames of digital silence are exactly zero."""
    frames = sliding_window_view(samples, FRAME)[::HOP]
    # Any `norm` but the default keeps numpy's transform in single precision, which is much faster.
    spectrum = np.fft.rfft(frames * _TAPER, norm="ortho").view(np.float32)
    energies = np.add.reduceat(spectrum * spectrum, 2 * _BAND_EDGES, axis=1)[:, :-1]
    # A band that holds only leakage or rounding swings wildly under a steady tone.
    energies += 1e-4 * energies.sum(axis=1, keepdims=True)
    energies[(frames[:, ::8] == frames[:, :1]).all(axis=1)] = 0
    return energies


def smoothed(energies: Samples) -> Samples:
    """The sum of each frame and its two neighbours."""
    padded = np.concatenate([energies[:1], energies, energies[-1:]])
    return padded[:-2] + padded[1:-1] + padded[2:]


def active_frames(energies: Samples) -> NDArray[np.bool_]:
    """Frames in which some band stands above its floor. Digital silence is not a floor."""
    sounding = energies[:, 0] > 0
    if not sounding.any():
        return sounding
    smooth = smoothed(energies)
    floor = np.sort(smooth[sounding], axis=0)[sounding.sum() // 10]
    total = smooth.sum(axis=1)
    return sounding & (smooth > floor * _RISE).any(axis=1) & (total > total.max() * _RANGE)


def constant_run(samples: Samples) -> int:
    """How many samples of digital silence, at any DC level, `samples` starts with."""
    differs = samples != samples[0]
    run = int(differs.argmax()) or len(samples)
    return run if run > 1 or samples[0] == 0 else 0


def leading_silence(samples: Samples) -> int:
    """Samples before the first that is audible beside the peak. Give it a reversed array for the tail."""
    run = constant_run(samples)
    if run == len(samples):
        return run
    swing = np.abs(samples[run:] - samples[run:].mean())
    return run + int((swing > swing.max() * _EDGE_LEVEL).argmax())
