"""Dense layers, y = xWᵀ + b: in a float format, or in 8-bit integers."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from trace_cli.features.ranges import Range

# Added to a float32 of modest size, this rounds it and leaves the integer in the lowest bits.
_ROUNDER = 1.5 * 2**23


class FloatDense:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias

    def __call__(self, x: Tensor) -> Tensor:
        return functional.linear(x, self._weight, self._bias)

    def swish_for(self, following: Dense, x: Tensor) -> Tensor:
        return functional.silu(self(x), inplace=True)


def quantise(weight: Tensor, bias: Tensor, inputs: Range) -> tuple[Tensor, Tensor, Tensor]:
    """int8 weights for input bytes, each output's step, and a bias that is exact for the mean input."""
    scaled = weight * inputs.step
    # Without VNNI, x86 adds each two neighbouring products in 16 bits. Two weights that add up to 128 at
    # most, as these do once rounded, cannot overflow that, so every CPU gives the exact sum.
    pairs = scaled[:, ::2] + scaled[:, 1::2]
    steps = torch.maximum(scaled.abs().amax(1), pairs.abs().amax(1)).clamp_min(1e-12) / 127
    rounded = (scaled / steps[:, None]).round_()
    mean_bytes = inputs.mean / inputs.step + inputs.zero
    return rounded.to(torch.int8), steps, bias + weight @ inputs.mean - steps * (rounded @ mean_bytes)


class Int8Dense:
    """Inputs (float32, overwritten) are rounded to bytes over a fixed range, so no frame affects another."""

    def __init__(
        self, weight: Tensor, steps: Tensor, bias: Tensor, inputs: Range, result: torch.dtype
    ) -> None:
        zeros = torch.zeros(len(steps), dtype=torch.int64)
        self._weights = torch.ops.onednn.qlinear_prepack(weight, None), steps, zeros, bias
        self._inputs, self._result = inputs, result
        self._offset, self._gain = _ROUNDER + inputs.zero, 1 / inputs.step

    def __call__(self, x: Tensor) -> Tensor:
        return self._product(x, 1.0, 0, self._result, "none")

    def swish_for(self, following: Dense, x: Tensor) -> Tensor:
        """swish(y), leaving the kernel as the bytes that the following layer reads."""
        assert isinstance(following, Int8Dense)
        return self._product(
            x, float(following._inputs.step), int(following._inputs.zero), torch.uint8, "swish"
        )

    def _product(self, x: Tensor, step: float, zero: int, dtype: torch.dtype, activation: str) -> Tensor:
        # Unsigned: given signed bytes, oneDNN may fall back to a kernel thousands of times slower.
        if x.dtype != torch.uint8:
            torch.addcmul(self._offset, x, self._gain, out=x).clamp_(_ROUNDER, _ROUNDER + 255)
            x = x.view(torch.int32).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise.default(
            x, 1.0, 0, *self._weights, step, zero, dtype, activation, [], ""
        )


Dense = FloatDense | Int8Dense


@cache
def int8_works() -> bool:
    """Whether this torch has the internal operators that `Int8Dense` calls, and they are exact here."""
    inputs = Range(torch.ones(1), torch.zeros(1), torch.zeros(64))
    weight, steps, bias = quantise(torch.ones(16, 64), torch.zeros(16), inputs)
    try:
        result = Int8Dense(weight, steps, bias, inputs, torch.float32)(torch.full((8, 64), 255.0))
    except AttributeError, RuntimeError, TypeError:
        return False
    return torch.allclose(result, 255 * steps * weight.sum(1))
