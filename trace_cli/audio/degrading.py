"""What happens to speech between the speaker and the examiner: rooms, noise, processing and codecs."""

import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import fft, signal

from trace_cli.audio.activity import Samples
from trace_cli.audio.codecs import fitted, resampled, through_codec
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import LEVEL, SAMPLE_RATE
from trace_cli.errors import UsageError

DEGRADING_VERSION = 1

Step = Callable[[Samples, Generator], Samples]

_TELEPHONE_BAND = signal.butter(4, (300, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
_cached_samples = lru_cache(maxsize=128)(read_samples)


class Degrader:
    """Applies a named condition, or a chain such as "room+opus". A suffix (":2") names another draw.

    The result depends only on the arguments, lines up with the input, and has its length and level.
    """

    def __init__(self, noises: Sequence[Path] = (), rooms: Sequence[Path] = ()) -> None:
        self.noises, self.rooms = sorted(noises), sorted(rooms)

    def __call__(self, samples: Samples, condition: str, seed: int) -> Samples:
        steps = self.steps(condition)
        level = _rms(samples) if len(samples) else 0
        if not steps or not level:
            return samples
        rng = np.random.default_rng([seed % 2**64, zlib.crc32(condition.encode())])
        return (_chained(samples, steps, rng) * (level / LEVEL)).astype(np.float32)

    def steps(self, condition: str) -> list[Step]:
        known: dict[str, Step] = {
            "opus": lambda samples, _: _opus(samples, 24),
            "mp3": lambda samples, _: _mp3(samples, 64),
            "aac": lambda samples, _: through_codec(samples, "aac", 32_000, aac_coder="fast"),
            "telephone": lambda samples, _: _telephone(samples, "pcm_mulaw"),
            "noise": lambda samples, rng: self._noise(samples, rng, 15),
            "room": self._room,
            "denoised": _denoised,
            "codec": _random_codec,
            "random": self._random,
        }
        names = [name for part in condition.split("+") if (name := part.partition(":")[0]) != "clean"]
        if unknown := [name for name in names if name not in known]:
            raise UsageError(f"No condition is called {unknown[0]!r}. Choose from clean, {', '.join(known)}.")
        return [known[name] for name in names]

    def _random(self, samples: Samples, rng: Generator) -> Samples:
        """One to three steps, in the order in which they happen to real speech."""
        stages: list[Step] = [
            self._room,
            lambda samples, rng: self._noise(samples, rng, rng.uniform(5, 30)),
            _filtered,
            _denoised,
            _compressed,
            _random_codec,
        ]
        odds = [0.14, 0.2, 0.14, 0.07, 0.08, 0.37]
        chosen = rng.choice(len(stages), rng.integers(1, 4), replace=False, p=odds)
        return _chained(samples, [stages[n] for n in sorted(chosen)], rng)

    def _noise(self, samples: Samples, rng: Generator, snr: float) -> Samples:
        noise = np.zeros_like(samples)
        if self.noises:
            recorded = _cached_samples(self.noises[rng.integers(len(self.noises))], 0, 30)
            recorded = np.trim_zeros(recorded)  # collections pad short sounds with silence
            noise = np.resize(np.roll(recorded, rng.integers(len(recorded) + 1)), len(samples))
        if _rms(noise) < 1e-6:
            slope = rng.uniform(0, 1)  # white to brown
            white = rng.standard_normal(len(samples), np.float32)
            noise = _shaped(white, lambda hertz: np.maximum(hertz, 100) ** -slope)
        return samples + noise * (_rms(samples) / _rms(noise) * 10 ** (-snr / 20))

    def _room(self, samples: Samples, rng: Generator) -> Samples:
        if self.rooms:
            response = _cached_samples(self.rooms[rng.integers(len(self.rooms))], 0, 2)
            # Start at the first arrival, or the speech would be late.
            response = response[(np.abs(response) >= 0.5 * np.abs(response).max()).argmax() :]
        else:
            length = int(rng.uniform(0.15, 0.8) * SAMPLE_RATE)  # time to fall by 60 dB
            response = rng.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
            response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-3, 12) / 20)
        return signal.fftconvolve(samples, response)[: len(samples)]


def _rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(samples * samples)))


def _chained(samples: Samples, steps: list[Step], rng: Generator) -> Samples:
    """Each step sees one level, since codecs clip loud input and starve faint input."""

    def levelled(samples: Samples) -> Samples:
        return (samples * (LEVEL / (_rms(samples) or 1))).astype(np.float32)

    for step in steps:
        samples = step(levelled(samples), rng)
    return levelled(samples)


def _shaped(samples: Samples, gain: Callable[[np.ndarray], np.ndarray]) -> Samples:
    size = fft.next_fast_len(len(samples) + 512, real=True)
    gains = gain(fft.rfftfreq(size, 1 / SAMPLE_RATE)).astype(np.float32)
    return fft.irfft(fft.rfft(samples, size) * gains, size)[: len(samples)]


def _opus(samples: Samples, kilobits: int, application: str = "voip") -> Samples:
    return through_codec(samples, "libopus", kilobits * 1000, application=application, compression_level="3")


def _mp3(samples: Samples, kilobits: int, rate: int = SAMPLE_RATE) -> Samples:
    return through_codec(samples, "libmp3lame", kilobits * 1000, rate, compression_level="7")


def _telephone(samples: Samples, codec: str) -> Samples:
    return through_codec(signal.sosfilt(_TELEPHONE_BAND, samples).astype(np.float32), codec, rate=8000)


def _random_codec(samples: Samples, rng: Generator) -> Samples:
    """Never AAC, which is kept to measure a codec that no model was fitted on."""
    draw = rng.random()
    if draw < 0.4:
        return _opus(samples, int(rng.choice([8, 12, 16, 24, 32, 48])), str(rng.choice(["voip", "audio"])))
    if draw < 0.7:
        return _mp3(samples, int(rng.choice([24, 32, 48, 64, 96])), int(rng.choice([16000, 22050, 24000])))
    if draw < 0.9:
        return _telephone(samples, str(rng.choice(["pcm_mulaw", "pcm_alaw"])))
    return through_codec(samples, "g722", 64_000)


def _filtered(samples: Samples, rng: Generator) -> Samples:
    """A microphone's uneven response, and often a lost top or bottom."""
    knots, decibels = np.geomspace(60, 8000, 8), rng.uniform(-6, 6, 8)
    samples = _shaped(samples, lambda hertz: 10 ** (np.interp(hertz, knots, decibels) / 20))
    draw = rng.random()
    if draw < 0.3:
        rate = int(rng.choice([8000, 11025, 12000]))
        return fitted(resampled(resampled(samples, SAMPLE_RATE, rate), rate, SAMPLE_RATE), len(samples))
    if draw < 0.7:
        band = (rng.uniform(50, 300), rng.uniform(3500, 7500))
        sections = signal.butter(rng.integers(2, 7), band, "bandpass", fs=SAMPLE_RATE, output="sos")
        return signal.sosfilt(sections, samples)
    return samples


def _compressed(samples: Samples, rng: Generator) -> Samples:
    """An overloaded input, or automatic gain control."""
    if rng.random() < 0.4:
        ceiling = np.abs(samples).max() * rng.uniform(0.2, 0.7)
        return samples.clip(-ceiling, ceiling)
    decay = np.exp(-1 / (rng.uniform(0.01, 0.1) * SAMPLE_RATE))
    power = signal.lfilter([1 - decay], [1, -decay], samples * samples, zi=[LEVEL**2])[0]
    ratio = rng.uniform(2, 6)
    return samples * np.maximum(power, (LEVEL * rng.uniform(0.1, 0.5)) ** 2) ** ((1 / ratio - 1) / 2)


def _denoised(samples: Samples, rng: Generator) -> Samples:
    """A spectral gate, which learns the noise from the quietest fifth of the frames."""
    size, hop = 512, 128
    taper = signal.get_window("hann", size).astype(np.float32)
    padded = np.pad(samples, (size, size + -len(samples) % hop))
    spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[::hop] * taper)
    power = np.abs(spectra) ** 2
    inner = power[size // hop :][: max(1, (len(samples) - size) // hop + 1)]
    noise = inner[np.argsort(inner.sum(axis=1))[: len(inner) // 5 + 1]].mean(axis=0)
    power = (power + np.roll(power, 1, axis=0) + np.roll(power, -1, axis=0)) / 3
    gains = np.maximum(1 - rng.uniform(1, 3) * noise / (power + 1e-12), 10 ** (-rng.uniform(12, 30) / 20))
    frames = (fft.irfft(spectra * gains) * taper).reshape(len(spectra), -1, hop)
    result = np.zeros_like(padded).reshape(-1, hop)
    for part in range(size // hop):
        result[part : part + len(frames)] += frames[:, part]
    return result.ravel()[size : size + len(samples)]
