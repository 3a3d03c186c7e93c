"""Recordings and processes for the tests of scanning."""

import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from trace_cli.audio.recording import read_samples

EXAMPLES = Path(__file__).parent.parent / "examples"
NAMES = ("flite.flac", "espeak-ng.mp3", "piper-cori.m4a", "piper-ljspeech.opus")
RATE = 16000
LITE = ("--model", "lite")


@cache
def speech(number=0):
    samples = read_samples(EXAMPLES / NAMES[number % len(NAMES)])
    return 0.5 * samples / np.abs(samples).max()


def write(path, samples, rate=RATE, subtype="PCM_16", container="WAV"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        soundfile.write(file, samples, rate, subtype, format=container)
    return path


def folder_of(folder, count):
    """Short files that all differ."""
    for number in range(count):
        write(folder / f"{number:03}.wav", speech(number)[: 3 * RATE - 40 * number])
    return folder


def pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


def start(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "trace_cli", *map(str, arguments)], **{**pipes, **options})


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
