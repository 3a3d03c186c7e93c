"""The SSL branch: the first layers of w2v-BERT 2.0, pooled over each window or its quarters."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from trace_cli.errors import UsageError
from trace_cli.features.conformer import Attention, Batch, Convolution, FeedForward, by_batch, hidden_inputs
from trace_cli.features.filterbank import SHORTEST, FilterBank
from trace_cli.features.hardware import FLOAT_TYPES, choose_precision, native_precisions
from trace_cli.features.prepared import load_prepared

POINTS = ("ffn1", "attention", "conv", "out")
STATISTICS = ("mean", "std")
SPANS = ("window", "quarters")
_FRAMES = "frames"
WIDTH = 1024
INNER = ("hidden", "spread")  # points inside ffn1
_SWISH_FLOOR = 0.3  # swish is never below -0.28
_LEAST_VARIANCE = 1e-3
DEFAULT_TAPS = ("3.out",)
# Every core runs passes of its own, so with many cores smaller passes keep memory down.
_WINDOWS_PER_PASS = min(max(16 // (os.cpu_count() or 1), 2), 8)

Block = Callable[[Tensor, Sequence[Batch]], Tensor]
_Pooled = dict[str, Tensor]  # by span: [B, 1 or QUARTERS, values]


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
            return self.encode([windows], spans)
        # Unbatched, windows need no padding. Integer products are exact, so there they can still share a
        # pass over the weights without a result depending on its neighbours.
        size = _WINDOWS_PER_PASS if self.precision == "int8" else 1
        singles = [[window] for window in windows]
        return _joined([self.encode(singles[i : i + size], spans) for i in range(0, len(singles), size)])

    @torch.no_grad()
    def frames(self, window: np.ndarray) -> Tensor:
        """[T, values]: the taps before any pooling, for a student to imitate."""
        return self.encode([[window]], [_FRAMES])[_FRAMES][0].float()

    def encode(self, groups: Sequence[Sequence[np.ndarray]], spans: Sequence[str]) -> dict[str, Tensor]:
        """One pass through the layers. Each group of windows is padded to its longest, and masked."""
        inputs, batches = zip(*map(self._project, groups), strict=True)
        x = torch.cat(inputs)
        pooled, normalised = {}, self._normalise(x)

        for index in range(len(self._blocks) + 1):
            if index in self._inner:
                # A group at a time, which on a CPU is a window: that stays in the cache.
                inner = (self._inner[index](group.clone()) for group in by_batch(normalised, batches))
                parts = map(partial(self._pool_inner, spans), inner, batches, strict=True)
                pooled[index, "hidden"], pooled[index, "spread"] = map(_joined, zip(*parts, strict=True))
            if index == len(self._blocks):
                break
            x += self._blocks[index](normalised, batches)
            layer, point = divmod(index, len(POINTS))
            if POINTS[point] == "out":
                x = functional.layer_norm(x, (WIDTH,), *self._layer_norms[layer])
            normalised = self._normalise(x)
            if (tap := (index, POINTS[point])) in self._taps:
                values = by_batch(x if POINTS[point] == "out" else normalised, batches)
                pooled[tap] = _joined(list(map(partial(self._pool, spans), values, batches, strict=True)))
        return {span: torch.cat([pooled[tap][span] for tap in self._taps], 2).squeeze(1) for span in spans}

    def _normalise(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), *self._identity)

    def _project(self, windows: Sequence[np.ndarray]) -> tuple[Tensor, Batch]:
        x, lengths = self._filter_bank.frames_of(windows)
        x = functional.linear(x, self._projection["weight"], self._projection["bias"])
        return x.flatten(0, 1).to(self._dtype), Batch(lengths, x.shape[1])

    def _pool_inner(self, spans: Sequence[str], inputs: Tensor, batch: Batch) -> tuple[_Pooled, _Pooled]:
        inputs = inputs.float()
        spread = {span: log_variance(v) for span, v in _variances(spans, inputs, batch).items()}
        hidden = self._pool(spans, functional.silu(inputs, inplace=True), batch)
        return {span: log_swish(values) for span, values in hidden.items()}, spread

    def _pool(self, spans: Sequence[str], x: Tensor, batch: Batch) -> _Pooled:
        x = x.float()
        values = {"mean": {span: _shares(span, batch) @ x for span in spans}}
        if "std" in self._statistics:
            values["std"] = {span: v.sqrt_() for span, v in _variances(spans, x, batch).items()}
        return {span: torch.cat([values[name][span] for name in self._statistics], 2) for span in spans}


def log_swish(means: Tensor) -> Tensor:
    return (means + _SWISH_FLOOR).log()


def log_variance(variances: Tensor) -> Tensor:
    return (variances + _LEAST_VARIANCE).log()


def _shares(span: str, batch: Batch) -> Tensor:
    if span == _FRAMES:
        return torch.eye(batch.shape[1], device=batch.shares.device)[None]
    return batch.shares if span == "window" else batch.quarter_shares


def _variances(spans: Sequence[str], x: Tensor, batch: Batch) -> _Pooled:
    """Deviations are taken once, from the window's mean. A quarter's own mean lies a little off it."""
    deviations = x - batch.shares @ x
    offsets = {span: 0 if span == "window" else _shares(span, batch) @ deviations for span in spans}
    squares = deviations.square_()
    return {span: (_shares(span, batch) @ squares - offsets[span] ** 2).clamp_(min=0) for span in spans}


def _joined(parts: Sequence[_Pooled]) -> _Pooled:
    return {span: torch.cat([part[span] for part in parts]) for span in parts[0]}


def layers_for(taps: Sequence[str]) -> int:
    return max(map(block_index, taps), default=0) // len(POINTS) + 1


def block_index(tap: str) -> int:
    match = re.fullmatch(rf"([1-9][0-9]?)\.({'|'.join(POINTS)})", re.sub("|".join(INNER), "ffn1", tap))
    if not match:
        points = ", ".join([*INNER, *POINTS])
        raise UsageError(f"Unknown tap {tap!r}. Write a layer from 1, a dot and one of {points}.")
    return (int(match[1]) - 1) * len(POINTS) + POINTS.index(match[2])
