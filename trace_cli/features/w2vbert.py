"""The SSL branch: the first layers of w2v-BERT 2.0, pooled over each window or its quarters."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trace_cli.errors import UsageError
from trace_cli.features.conformer import Attention, Batch, Convolution, FeedForward, by_batch, hidden_inputs
from trace_cli.features.filterbank import SHORTEST, FilterBank
from trace_cli.features.hardware import FLOAT_TYPES, choose_precision, native_precisions
from trace_cli.features.pooling import SPANS, Pooled, log_swish, log_variances, means, variances
from trace_cli.features.prepared import load_prepared

POINTS = ("ffn1", "attention", "conv", "out")
STATISTICS = ("mean", "std")
WIDTH = 1024
INNER = ("hidden", "spread")  # points inside ffn1
DEFAULT_TAPS = ("3.out",)
# Every core runs passes of its own, so with many cores smaller passes keep memory down.
_WINDOWS_PER_PASS = min(max(16 // (os.cpu_count() or 1), 2), 4)

Block = Callable[[Tensor, Sequence[Batch]], Tensor]
Tap = tuple[int, str]  # a block's index, and a point


class W2vBert:
    """Windows -> each tap's statistics side by side: 1024 values for each, or 4096 inside `ffn1`.

    A tap is "<layer>.<point>", from layer 1. `out` is the layer's output. `ffn1`, `attention` and `conv`
    are the residual stream after that block, normalised per frame. `hidden` is the units inside `ffn1`, on a
    log scale: for a sixth of a layer's work it says nearly as much as `out`. `spread` is the log variance
    over time of those units' inputs, whatever the statistics.

    Nothing past the last tap is run. Over `quarters`, a window has a row for each: [B, QUARTERS, values].
    """

    def __init__(
        self,
        device: torch.device,
        precision: str = "auto",
        taps: Sequence[str] = DEFAULT_TAPS,
        statistics: Sequence[str] = ("mean",),
    ) -> None:
        if not taps or not statistics or not set(statistics) <= set(STATISTICS):
            raise UsageError(
                f"w2v-BERT needs at least one tap, and statistics among {', '.join(STATISTICS)}."
            )
        self.device, self.precision = device, choose_precision(device, precision)
        self._taps, self._statistics = [(block_index(t), t.partition(".")[2]) for t in taps], statistics
        self._dtype = attention_type = FLOAT_TYPES.get(self.precision, torch.float32)
        if self.precision == "int8" and "bf16" in native_precisions(device):
            attention_type = torch.bfloat16

        # On a CPU, layer norm is twice as fast with affine terms as without.
        ones = torch.ones(WIDTH, dtype=self._dtype, device=device)
        self._identity = ones, ones * 0
        self._filter_bank = FilterBank(device)
        self._blocks: list[Block] = []
        self._layer_norms = []
        parts = load_prepared(layers_for(taps), self.precision, device)
        self._projection = next(parts)
        self._inner = {}
        depth = max(index + (point not in INNER) for index, point in self._taps)
        for layer, tensors in enumerate(parts):
            makers: list[Callable[[], Block]] = [
                partial(FeedForward, tensors, layer, "ffn1"),
                partial(Attention, tensors, layer, attention_type),
                partial(Convolution, tensors, layer),
                partial(FeedForward, tensors, layer, "ffn2"),
            ]
            if any((layer * len(POINTS), point) in self._taps for point in INNER):
                self._inner[layer * len(POINTS)] = hidden_inputs(tensors, layer)
            self._blocks += [make() for make in makers[: depth - len(self._blocks)]]
            self._layer_norms.append((tensors["norm.weight"], tensors["norm.bias"]))

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return self.over(["window"], windows)["window"]

    @torch.no_grad()
    def over(self, spans: Sequence[str], windows: Sequence[np.ndarray]) -> dict[str, Tensor]:
        """Statistics over each of `spans`, from one pass."""
        if strays := set(spans) - set(SPANS):
            raise UsageError(f"w2v-BERT cannot pool over {min(strays)}. Choose from: {', '.join(SPANS)}.")
        if not len(windows):
            return {
                span: rows[:0] for span, rows in self.over(spans, [np.zeros(SHORTEST, np.float32)]).items()
            }
        if self.device.type != "cpu":
            return self.of_groups([windows], spans)
        # Unbatched, windows need no padding. Integer products are exact, so there they can still share a
        # pass over the weights without a result depending on its neighbours.
        size = _WINDOWS_PER_PASS if self.precision == "int8" else 1
        singles = [[window] for window in windows]
        return _joined([self.of_groups(singles[i : i + size], spans) for i in range(0, len(singles), size)])

    def of_groups(self, groups: Sequence[Sequence[np.ndarray]], spans: Sequence[str]) -> dict[str, Tensor]:
        """Each group of windows is padded to its longest, and masked."""
        inputs, batches = zip(*map(self._inputs, groups), strict=True)
        pooled = {}
        for (index, point), values in self.encode(inputs, batches):
            if point in INNER:
                parts = map(partial(self._pool_inner, spans), values, batches, strict=True)
                pooled[index, "hidden"], pooled[index, "spread"] = map(_joined, zip(*parts, strict=True))
            else:
                streams = map(partial(self._pool, spans), values, batches, strict=True)
                pooled[index, point] = _joined(list(streams))
        return {span: torch.cat([pooled[tap][span] for tap in self._taps], 2).squeeze(1) for span in spans}

    @torch.no_grad()
    def frames(self, window: np.ndarray) -> tuple[Tensor, Tensor]:
        """The encoder's input [T, 160], and its taps before any pooling [T, values]."""
        if any(point == "spread" for _, point in self._taps):
            raise UsageError("A `spread` tap has no value for a single frame. Use `hidden`.")
        inputs, batch = self._inputs([window])
        taps = {}
        for tap, (values,) in self.encode([inputs], [batch]):
            values = values.to(torch.float32, copy=True)
            taps[tap] = log_swish(functional.silu(values)) if tap[1] in INNER else values
        real = batch.real[:, 0]
        return inputs[real], torch.cat([taps[tap] for tap in self._taps], 2)[real]

    def encode(
        self, inputs: Sequence[Tensor], batches: Sequence[Batch]
    ) -> Iterator[tuple[Tap, Iterator[Tensor]]]:
        """One pass through the layers: each tap, and each batch's [B, T, values], which the next overwrites.

        Inside `ffn1` the one tap is `hidden`, and its values are the units' inputs.
        """
        project = partial(functional.linear, weight=self._projection["weight"], bias=self._projection["bias"])
        x = torch.cat([project(frames).flatten(0, 1).to(self._dtype) for frames in inputs])
        normalised = self._normalise(x)

        for index in range(len(self._blocks) + 1):
            if index in self._inner:
                # A batch at a time, which on a CPU is a window: that stays in the cache.
                copies = map(Tensor.clone, by_batch(normalised, batches))
                yield (index, "hidden"), map(self._inner[index], copies)
            if index == len(self._blocks):
                break
            x += self._blocks[index](normalised, batches)
            layer, point = divmod(index, len(POINTS))
            if POINTS[point] == "out":
                x = functional.layer_norm(x, (WIDTH,), *self._layer_norms[layer])
            normalised = self._normalise(x)
            if (tap := (index, POINTS[point])) in self._taps:
                yield tap, by_batch(x if POINTS[point] == "out" else normalised, batches)

    def _normalise(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), *self._identity)

    def _inputs(self, windows: Sequence[np.ndarray]) -> tuple[Tensor, Batch]:
        frames, lengths = self._filter_bank.frames_of(windows)
        return frames, Batch(lengths, frames.shape[1])

    def _pool_inner(self, spans: Sequence[str], inputs: Tensor, batch: Batch) -> tuple[Pooled, Pooled]:
        inputs = inputs.float()
        spread = log_variances(spans, inputs, batch)
        hidden = self._pool(spans, functional.silu(inputs, inplace=True), batch)
        return {span: log_swish(values) for span, values in hidden.items()}, spread

    def _pool(self, spans: Sequence[str], x: Tensor, batch: Batch) -> Pooled:
        x = x.float()
        values = {"mean": means(spans, x, batch)}
        if "std" in self._statistics:
            values["std"] = {span: v.sqrt_() for span, v in variances(spans, x, batch).items()}
        return {span: torch.cat([values[name][span] for name in self._statistics], 2) for span in spans}


def _joined(parts: Sequence[Pooled]) -> Pooled:
    return {span: torch.cat([part[span] for part in parts]) for span in parts[0]}


def layers_for(taps: Sequence[str]) -> int:
    return max(map(block_index, taps), default=0) // len(POINTS) + 1


def block_index(tap: str) -> int:
    match = re.fullmatch(rf"([1-9][0-9]?)\.({'|'.join(POINTS)})", re.sub("|".join(INNER), "ffn1", tap))
    if not match:
        points = ", ".join([*INNER, *POINTS])
        raise UsageError(f"Unknown tap {tap!r}. Write a layer from 1, a dot and one of {points}.")
    return (int(match[1]) - 1) * len(POINTS) + POINTS.index(match[2])
