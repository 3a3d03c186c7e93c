"""The four blocks of a w2v-BERT layer, on folded weights. Each returns what it adds to the residual stream."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from trace_cli.features.dense import FloatDense, Int8Dense
from trace_cli.features.folding import HEAD_SIZE, Tensors

LEFT, RIGHT = 64, 8  # attention tells distances apart up to these many frames
_PADDING = LEFT + RIGHT + 1  # the row of the distance table that stands for a padded key
_TABLE_ROWS = 80
_SWISH_ZERO = 32


def distance_rows(lengths: Tensor, frames: int) -> Tensor:
    """[B, 1, T, T]: for each query and key, their row in the distance table."""
    time = torch.arange(frames, device=lengths.device)
    rows = (time - time[:, None]).clamp_(-LEFT, RIGHT).add_(LEFT)
    return rows.where(time < lengths[:, None, None, None], _PADDING)


def _dense(tensors: Tensors, name: str, zero: int = 128) -> Callable[[Tensor], Tensor]:
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    if weight.dtype == torch.int8:
        return Int8Dense(weight, tensors[f"{name}.step"], bias, zero)
    return FloatDense(weight, bias)


class FeedForward:
    def __init__(self, tensors: Tensors, name: str) -> None:
        self._in, self._out = _dense(tensors, f"{name}.in"), _dense(tensors, f"{name}.out", _SWISH_ZERO)

    def __call__(self, x: Tensor, rows: Tensor) -> Tensor:
        return self._out(functional.silu(self._in(x), inplace=True))


class Attention:
    def __init__(self, tensors: Tensors, dtype: torch.dtype) -> None:
        self._in, self._out = _dense(tensors, "attention.in"), _dense(tensors, "attention.out")
        table = functional.pad(tensors["attention.distances"], (0, 0, 0, _TABLE_ROWS - _PADDING)).to(dtype)
        mask = table.new_zeros(_TABLE_ROWS)
        mask[_PADDING] = -torch.inf
        self._by_distance, self._dtype = FloatDense(table, mask), dtype

    def __call__(self, x: Tensor, rows: Tensor) -> Tensor:
        batch, frames, _ = x.shape
        fused = self._in(x).view(batch, frames, 3, -1, HEAD_SIZE).permute(2, 0, 3, 1, 4)
        query, key, value = fused.to(self._dtype, memory_format=torch.contiguous_format)  # [B, heads, T, 64]
        bias = self._by_distance(query).gather(3, rows.expand(-1, query.shape[1], -1, -1))
        if x.is_cpu and self._dtype == torch.bfloat16:  # twice as fast as the fused kernel
            scores = bias.flatten(0, 1).baddbmm_(query.flatten(0, 1), key.flatten(0, 1).mT)
            mixed = scores.view_as(bias).softmax(3) @ value
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
        mixed = mixed.transpose(1, 2).to(x.dtype, memory_format=torch.contiguous_format)
        return self._out(mixed.reshape(x.shape))


class Convolution:
    """Causal, so padding at the end never reaches a real frame."""

    def __init__(self, tensors: Tensors) -> None:
        self._in, self._out = _dense(tensors, "conv.in"), _dense(tensors, "conv.out", _SWISH_ZERO)
        self._kernel = tensors["conv.kernel"].unsqueeze(2)
        self._norm = tensors["conv.norm.weight"], tensors["conv.norm.bias"]

    def __call__(self, x: Tensor, rows: Tensor) -> Tensor:
        width, _, _, taps = self._kernel.shape
        x = functional.pad(functional.glu(self._in(x)), (0, 0, taps - 1, 0))
        # Seen as a channels-last image, the frames need no transposing in memory.
        x = functional.conv2d(x.mT.unsqueeze(2), self._kernel, groups=width).squeeze(2).mT
        return self._out(functional.silu(functional.layer_norm(x, (width,), *self._norm), inplace=True))
