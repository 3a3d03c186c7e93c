"""Samples and vectors as they are stored."""

import numpy as np


def packed(values: np.ndarray) -> bytes:
    return values.astype("<f4").tobytes()


def unpacked(stored: bytes) -> np.ndarray:
    return np.frombuffer(stored, "<f4").astype(np.float32)


def holds_numbers(stored: object) -> bool:
    """Whether it can be what `packed` wrote: finite, of a sane size, and not all zeros."""
    if not isinstance(stored, bytes) or not stored or len(stored) % 4:
        return False
    return bool(0 < np.abs(unpacked(stored)).max() < 1e6)
