"""Scores of stretches of speech, before any threshold is applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trace_cli.audio.windows import QUARTERS


@dataclass(frozen=True)
class Evidence:
    """One row for each of N windows, or for each of N pooled stretches."""

    seconds: np.ndarray  # [N]
    quality: np.ndarray  # [N, Q]
    logits: np.ndarray  # [N, C]: bundled sources, then enrolled synthetic ones; -inf where one is left out
    synthetic: np.ndarray  # [N], natural log LR; NaN from a model that assumes synthetic input
    swings: np.ndarray  # [N, QUARTERS], what each quarter of a window adds to `synthetic`; they sum to 0
    voices: np.ndarray  # [N, QUARTERS, V], alike for quarters of one voice on one channel; V may be 0
    from_library: np.ndarray  # [N], the part of `synthetic` that enrolled matches added, which is no LR
    speech: np.ndarray  # [N], log odds; +inf from a model that cannot tell
    factors: dict[str, np.ndarray]  # [N, labels] each
    gate: dict[str, np.ndarray]  # [N] each

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Evidence:
        return _combine([self], lambda arrays: arrays[0][rows])

    @staticmethod
    def join(parts: Sequence[Evidence]) -> Evidence:
        return _combine(parts, np.concatenate)

    def quartered(self) -> Evidence:
        """From a row for each window, a row for each quarter. Pooled again, they are the window."""
        rows = self._undivided()[np.arange(len(self)).repeat(QUARTERS)]
        return replace(rows, seconds=rows.seconds / QUARTERS, synthetic=rows.synthetic + self.swings.ravel())

    def _undivided(self) -> Evidence:
        return replace(self, **without_quarters(len(self)))

    def pooled(self, starts: Sequence[int] | np.ndarray = (0,)) -> Evidence:
        """One row for each run of rows that begins at `starts`: total seconds, scores weighted by them.

        Scores are averaged, not summed: windows of one recording share its voice and its channel, so they are
        far from independent, and a sum would make any long recording look certain. Pooling is associative.
        """
        totals = np.add.reduceat(self.seconds, starts)
        mean = _combine(
            [self._undivided()],
            lambda a: (np.add.reduceat(a[0].T * self.seconds, starts, axis=-1) / totals).T,
        )
        return Evidence(**{**vars(mean), "seconds": totals})


def without_quarters(count: int) -> dict[str, Any]:
    """The fields of rows that are not windows, or whose model scores only whole windows."""
    return {"swings": np.zeros((count, QUARTERS)), "voices": np.zeros((count, QUARTERS, 0))}


def _combine(parts: Sequence[Evidence], merge: Callable[[list[np.ndarray]], np.ndarray]) -> Evidence:
    def merged(values: list[Any]) -> Any:
        if isinstance(values[0], dict):
            return {key: merge([value[key] for value in values]) for key in values[0]}
        return merge(values)

    return Evidence(**{name: merged([getattr(part, name) for part in parts]) for name in vars(parts[0])})
