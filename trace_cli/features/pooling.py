"""Statistics of frames over a window, or over each of its quarters."""

from collections.abc import Sequence

from torch import Tensor

from trace_cli.features.conformer import Batch

SPANS = ("window", "quarters")
_SWISH_FLOOR = 0.3  # swish is never below -0.28
_LEAST_VARIANCE = 1e-3

Pooled = dict[str, Tensor]  # by span: [B, 1 or QUARTERS, values]


def means(spans: Sequence[str], x: Tensor, batch: Batch) -> Pooled:
    return {span: _shares(span, batch) @ x for span in spans}


def variances(spans: Sequence[str], x: Tensor, batch: Batch) -> Pooled:
    """Deviations are taken once, from the window's mean. A quarter's own mean lies a little off it."""
    deviations = x - batch.shares @ x
    offsets = {span: 0 if span == "window" else _shares(span, batch) @ deviations for span in spans}
    squares = deviations.square_()
    return {span: (_shares(span, batch) @ squares - offsets[span] ** 2).clamp_(min=0) for span in spans}


def log_swish(values: Tensor) -> Tensor:
    return (values + _SWISH_FLOOR).log()


def log_variances(spans: Sequence[str], x: Tensor, batch: Batch) -> Pooled:
    return {span: (values + _LEAST_VARIANCE).log() for span, values in variances(spans, x, batch).items()}


def _shares(span: str, batch: Batch) -> Tensor:
    return batch.shares if span == "window" else batch.quarter_shares
