"""Dense layers, y = xWᵀ + b: in a float format, or in 8-bit integers."""

import math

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

    def swish(self, x: Tensor) -> Tensor:
        return functional.silu(self(x), inplace=True)

    def swish_for(self, following: "Dense", x: Tensor) -> Tensor:
        return self.swish(x)


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """int8 weights, and the step of each output channel."""
    step = weight.abs().amax(1).clamp_min(1e-12) / 127
    return (weight / step[:, None]).round_().to(torch.int8), step


class Int8Dense:
    """Inputs (float32, overwritten) are rounded to bytes over a fixed range, so no frame affects another."""

    def __init__(
        self, weight: Tensor, steps: Tensor, bias: Tensor, low: float, high: float, result: torch.dtype
    ) -> None:
        zeros = torch.zeros(len(steps), dtype=torch.int64)
        self._weights = torch.ops.onednn.qlinear_prepack(weight, None), steps, zeros, bias
        self._step = (high - low) / 255
        self._zero = math.ceil(-low / self._step)  # the byte that stands for 0
        self._offset, self._result = torch.tensor(_ROUNDER + self._zero), result

    def __call__(self, x: Tensor) -> Tensor:
        return self._product(x, 1.0, 0, self._result, "none")

    def swish(self, x: Tensor) -> Tensor:
        return self._product(x, 1.0, 0, self._result, "swish")

    def swish_for(self, following: "Dense", x: Tensor) -> Tensor:
        """swish(y), leaving the kernel as the bytes that the following layer reads."""
        assert isinstance(following, Int8Dense)
        return self._product(x, following._step, following._zero, torch.uint8, "swish")

    def _product(self, x: Tensor, step: float, zero: int, dtype: torch.dtype, activation: str) -> Tensor:
        # Unsigned: given signed bytes, oneDNN may fall back to a kernel thousands of times slower.
        if x.dtype != torch.uint8:
            torch.add(self._offset, x, alpha=1 / self._step, out=x).clamp_(_ROUNDER, _ROUNDER + 255)
            x = x.view(torch.int32).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise.default(
            x, self._step, self._zero, *self._weights, step, zero, dtype, activation, [], ""
        )


Dense = FloatDense | Int8Dense
