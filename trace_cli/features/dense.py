"""Dense layers, y = xWᵀ + b: in a float format, or in 8-bit integers."""

import torch
from torch import Tensor
from torch.nn import functional

# Added to a float32 of modest size, this rounds it and leaves the integer in the lowest bits.
_ROUNDER = 1.5 * 2**23
_LOWEST_SWISH = -0.2785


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

    x is overwritten. After a swish it is never far below zero, so most byte values go to positive inputs.
    """

    def __init__(self, weight: Tensor, step: Tensor, bias: Tensor, after_swish: bool = False) -> None:
        self._weight = torch.ops.onednn.qlinear_prepack(weight, None)
        self._step, self._bias, self._after_swish = step, bias, after_swish
        self._zero = 32 if after_swish else 128  # the byte that stands for 0
        self._weight_zeros = torch.zeros(len(step), dtype=torch.int64)
        self._offset = torch.tensor(_ROUNDER + self._zero)

    def __call__(self, x: Tensor) -> Tensor:
        lowest = _LOWEST_SWISH if self._after_swish else x.amin(1, keepdim=True).clamp_max_(-1e-9)
        step = x.amax(1, keepdim=True).div_(255 - self._zero).clamp_min_(lowest / -self._zero)
        # Unsigned: given signed bytes, oneDNN may fall back to a kernel thousands of times slower.
        rounded = torch.addcmul(self._offset, x, step.reciprocal(), out=x).view(torch.int32).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise.default(
            rounded, 1.0, self._zero, self._weight, self._step, self._weight_zeros,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self._bias, y, step, out=y)
