"""How each dense layer's input is rounded in int8, as `benchmarks/int8_ranges.py` measured it.

Fixed ranges let bias, activation and rounding happen inside the product's kernel. They hold for any audio
because every block starts with a layer norm.
"""

from pathlib import Path
from typing import NamedTuple

from safetensors import safe_open
from torch import Tensor

RANGES = Path(__file__).with_suffix(".safetensors")


class Range(NamedTuple):
    """The byte b stands for (b - zero) × step. Those two have a value for each channel, or one for all."""

    step: Tensor
    zero: Tensor
    mean: Tensor


def input_range(layer: int, name: str) -> Range:
    with safe_open(RANGES, "pt") as file:
        return Range(*(file.get_tensor(f"{layer}.{name}.{part}").float() for part in Range._fields))
