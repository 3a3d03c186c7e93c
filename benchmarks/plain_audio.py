"""Decoding for the two plain scripts, as anyone would write it."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

RATE = 16000
WINDOW = 4 * RATE
SHORTEST = RATE // 2


def list_files(paths: list[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]


def read_windows(path: Path) -> Iterator[np.ndarray]:
    """16 kHz mono in pieces of 4 s. A last piece under 0.5 s is dropped."""
    resampler = av.AudioResampler("flt", "mono", RATE, frame_size=WINDOW)
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            yield from (piece.to_ndarray()[0] for piece in resampler.resample(frame))
    yield from (piece.to_ndarray()[0] for piece in resampler.resample(None) if piece.samples >= SHORTEST)
