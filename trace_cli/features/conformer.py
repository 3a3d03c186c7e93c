"""The blocks of a w2v-BERT layer, on folded weights. Each returns what it adds to the residual stream."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from trace_cli.audio.windows import QUARTERS
from trace_cli.features.dense import Dense, FloatDense, Int8Dense
from trace_cli.features.fused_weights import HEAD_SIZE, Tensors
from trace_cli.features.ranges import input_range

LEFT, RIGHT = 64, 8  # attention tells distances apart up to these many frames
_PADDING = LEFT + RIGHT + 1  # the row of the distance table that stands for a padded key
_TABLE_ROWS = 80
_SECOND = 50  # frames


class Batch:
    """B windows padded to T frames. Blocks take the frames of several batches as one [rows, width] matrix."""

    def __init__(self, lengths: Tensor, frames: int) -> None:
        self.shape = len(lengths), frames
        self._lengths = lengths
        self._time = torch.arange(frames, device=lengths.device)
        self.real = self._time < lengths[:, None, None]  # [B, 1, T]: false on padding
        self.shares = self.real / lengths[:, None, None]  # [B, 1, T]: each frame's weight in a mean

    @cached_property
    def table_rows(self) -> Tensor:
        """[B, 1, T queries, T keys]: where each pair's distance lies in attention's table."""
        distances = (self._time - self._time[:, None]).clamp_(-LEFT, RIGHT).add_(LEFT)
        return distances.where(self.real[:, None], _PADDING)

    @cached_property
    def quarter_shares(self) -> Tensor:
        """[B, QUARTERS, T]: the same for the second around each quarter. In a short window they overlap."""
        lengths = self._lengths[:, None, None]
        span = lengths.clamp(max=_SECOND)
        middles = (2 * self._time[:QUARTERS, None] + 1) * lengths // (2 * QUARTERS)
        first = (middles - span // 2).clamp(min=0).minimum(lengths - span)
        return ((self._time >= first) & (self._time < first + span)) / span


def by_batch(x: Tensor, batches: Sequence[Batch]) -> Iterator[Tensor]:
    """Each batch's rows of x, as a [B, T, width] view."""
    parts = x.split([batch.shares.numel() for batch in batches])
    return (part.unflatten(0, batch.shape) for part, batch in zip(parts, batches, strict=True))


def _dense(tensors: Tensors, layer: int, name: str, result: torch.dtype = torch.float32) -> Dense:
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    if weight.dtype == torch.int8:
        return Int8Dense(weight, tensors[f"{name}.step"], bias, input_range(layer, name), result)
    return FloatDense(weight, bias)


class FeedForward:
    def __init__(self, tensors: Tensors, layer: int, name: str) -> None:
        self._in = _dense(tensors, layer, f"{name}.in")
        self._out = _dense(tensors, layer, f"{name}.out")

    def __call__(self, x: Tensor, batches: Sequence[Batch]) -> Tensor:
        return self._out(self._in.swish_for(self._out, x))


def hidden_inputs(tensors: Tensors, layer: int) -> Dense:
    """What enters the hidden units of a layer's first block. Unrounded: most stay within a step of zero."""
    return _dense(tensors, layer, "ffn1.in")


class Attention:
    """Overwrites its input."""

    def __init__(self, tensors: Tensors, layer: int, dtype: torch.dtype) -> None:
        self._in, self._out = (
            _dense(tensors, layer, "attention.in", dtype),
            _dense(tensors, layer, "attention.out"),
        )
        table = functional.pad(tensors["attention.distances"], (0, 0, 0, _TABLE_ROWS - _PADDING)).to(dtype)
        mask = table.new_zeros(_TABLE_ROWS)
        mask[_PADDING] = -torch.inf
        self._by_distance = FloatDense(table, mask)

    def __call__(self, x: Tensor, batches: Sequence[Batch]) -> Tensor:
        parts = zip(by_batch(self._in(x), batches), by_batch(x, batches), batches, strict=True)
        for fused, result, batch in parts:
            heads = fused.unflatten(2, (3, -1, HEAD_SIZE)).permute(2, 0, 3, 1, 4)
            result.unflatten(2, (-1, HEAD_SIZE)).copy_(self._attend(heads, batch).transpose(1, 2))
        return self._out(x)

    def _attend(self, heads: Tensor, batch: Batch) -> Tensor:
        """Queries, keys and values [3, B, heads, T, 64] -> [B, heads, T, 64]."""
        query, key, value = heads.contiguous()
        bias = self._by_distance(query).gather(3, batch.table_rows.expand(-1, query.shape[1], -1, -1))
        if query.is_cpu and query.dtype == torch.bfloat16:  # twice as fast as the fused kernel
            scores = bias.flatten(0, 1).baddbmm_(query.flatten(0, 1), key.flatten(0, 1).mT)
            return scores.view_as(bias).softmax(3) @ value
        return functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)


class Convolution:
    """Overwrites its input. Causal, so padding at the end never reaches a real frame."""

    def __init__(self, tensors: Tensors, layer: int) -> None:
        self._in, self._out = _dense(tensors, layer, "conv.in"), _dense(tensors, layer, "conv.out")
        self._kernel = tensors["conv.kernel"].unsqueeze(2)
        self._norm = tensors["conv.norm.weight"], tensors["conv.norm.bias"]

    def __call__(self, x: Tensor, batches: Sequence[Batch]) -> Tensor:
        width, _, _, taps = self._kernel.shape
        for gates, result in zip(by_batch(self._in(x), batches), by_batch(x, batches), strict=True):
            y = functional.pad(functional.glu(gates), (0, 0, taps - 1, 0))
            # Seen as a channels-last image, the frames need no transposing in memory.
            y = functional.conv2d(y.mT.unsqueeze(2), self._kernel, groups=width).squeeze(2).mT
            torch.ops.aten.silu.out(functional.layer_norm(y, (width,), *self._norm), out=result)
        return self._out(x)
