"""Dense layers, y = xWᵀ + b: in a float format, or in 8-bit integers."""

import torch
from torch import Tensor
from torch.nn import functional

# Added to a float32 of modest size, this rounds it and leaves the integer in the lowest bits.
_ROUNDER = 1.5 * 2**23


class FloatDense:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self._weight, self._bias)


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """int8 weights, and the step of each output channel."""
    step = weight.abs().amax(1).clamp_min(1e-12) / 127
    return (weight / step[:, None]).round_().to(torch.int8), step


class Int8Dense:
    """Each row of x (float32, [rows, inputs]) is rounded on a scale of its own, so no row affects another.

    `zero` is the byte that stands for 0: low for inputs that are hardly ever negative.
    """

    def __init__(self, weight: Tensor, step: Tensor, bias: Tensor, zero: int = 128) -> None:
        self._weight = torch.ops.onednn.qlinear_prepack(weight, None)
        self._step, self._bias, self._zero = step, bias, zero
        self._weight_zeros = torch.zeros(len(step), dtype=torch.int64)
        self._offset = torch.tensor(_ROUNDER + zero)

    def __call__(self, x: Tensor) -> Tensor:
        above = x.amax(-1, keepdim=True).div_(255 - self._zero)
        below = x.amin(-1, keepdim=True).div_(-self._zero)
        step = torch.maximum(above, below).clamp_min_(1e-12)
        # Unsigned: given signed bytes, oneDNN may fall back to a kernel thousands of times slower.
        rounded = torch.addcmul(self._offset, x, step.reciprocal()).view(torch.int32).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise.default(
            rounded, 1.0, self._zero, self._weight, self._step, self._weight_zeros,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self._bias, y, step, out=y)
