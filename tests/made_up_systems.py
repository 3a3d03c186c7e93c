"""Systems that no model knows: the example clips, each given a filter as its signature."""

import wave
from functools import cache
from pathlib import Path

import numpy as np

from trace_cli.audio.recording import read_samples

EXAMPLES = Path(__file__).parent.parent / "examples"
VOICES = ("piper-cori.m4a", "piper-ljspeech.opus", "flite.flac")
_speech = cache(read_samples)


def write_wav(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples / (np.abs(samples).max() or 1) * 20000).astype("<i2").tobytes())
    return path


def clip_of(system, number, taps=400):
    """About 2 s. `system` seeds the signature, and `number` picks the voice and the words.

    Few `taps` give a broad colouring, which coarse features hear, and many give a fine ripple.
    """
    start = 4000 + 8000 * (number // len(VOICES))
    speech = _speech(EXAMPLES / VOICES[number % len(VOICES)])[start : start + 32000]
    response = np.random.default_rng(system).standard_normal(taps) * np.linspace(1, 0, taps)
    return np.convolve(speech, response, "same")


def write_system(folder, system, numbers=range(5), taps=400):
    return [write_wav(folder / f"{system}-{n}.wav", clip_of(system, n, taps)) for n in numbers]
