"""Labelled windows to draw batches from."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from trace_cli.corpora.clip import Clip
from trace_cli.features.extraction import Features

MEMORY_BYTES = 1 << 30  # a larger pool stays on disk
_SAMPLE_ROWS = 20_000


class Pool:
    """The windows of some clips, under every condition. `clips` has the clip of each request."""

    def __init__(self, features: Features, clips: Sequence[Clip], classes: Mapping[str, int]) -> None:
        self.features = features
        self.kept = [(clips[i], features.hashes[i]) for i in features.owner[features.starts]]
        self.labels = torch.tensor([classes.get(clips[i].source, -1) for i in features.owner])
        self.clean = np.array([features.requests[i][1] == "clean" for i in features.owner])
        paths = np.unique([str(clips[i].path) for i in features.owner], return_inverse=True)[1]
        self._clip_starts = np.flatnonzero(np.diff(paths, prepend=-1))
        self.clip_labels = self.labels[self._clip_starts]
        first = features.load([0])
        self.shapes = {name: values.shape[1:] for name, values in first.items()}
        small = len(features) * sum(values.nbytes for values in first.values()) <= MEMORY_BYTES
        self._held = features.load() if small else None

    def __len__(self) -> int:
        """The number of clips."""
        return len(self._clip_starts)

    def load(self, rows: np.ndarray, device: torch.device) -> dict[str, Tensor]:
        loaded = (
            self.features.load(rows) if self._held is None else {k: v[rows] for k, v in self._held.items()}
        )
        return {name: values.to(device) for name, values in loaded.items()}

    def sample(self) -> dict[str, Tensor]:
        """Enough evenly spaced rows to estimate means and deviations."""
        rows = np.arange(0, len(self.labels), len(self.labels) // _SAMPLE_ROWS + 1)
        return self.load(rows, torch.device("cpu"))

    def batches(self, size: int, clean_share: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Endless batches of rows. Each pass takes one window of each clip, in a random order."""
        ends = np.append(self._clip_starts[1:], len(self.labels))
        owner = np.repeat(np.arange(len(self)), ends - self._clip_starts)
        clean = np.bincount(owner, self.clean)[owner]
        degraded = (ends - self._clip_starts)[owner] - clean
        odds = np.where(self.clean, clean_share / clean.clip(1), (1 - clean_share) / degraded.clip(1))
        edges = np.append(0, np.cumsum(odds + 1e-6))
        waiting = np.empty(0, int)
        while True:
            while len(waiting) < size:
                drawn = (
                    np.searchsorted(edges, rng.uniform(edges[self._clip_starts], edges[ends]), "right") - 1
                )
                waiting = np.append(waiting, rng.permutation(drawn.clip(self._clip_starts, ends - 1)))
            yield waiting[:size]
            waiting = waiting[size:]
