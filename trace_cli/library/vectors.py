"""Samples and vectors as they are stored."""

import numpy as np


def packed(values: np.ndarray) -> bytes:
    return values.astype("<f4").tobytes()


def unpacked(stored: bytes) -> np.ndarray:
    return np.frombuffer(stored, "<f4").astype(np.float32)
