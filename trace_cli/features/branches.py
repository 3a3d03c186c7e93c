"""The branches that turn speech windows into features, by kind."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from trace_cli.errors import UsageError
from trace_cli.features.batching import Batcher
from trace_cli.features.hardware import choose_device

BRANCHES = {
    "quality": "trace_cli.features.quality:Quality",
    "fingerprint": "trace_cli.features.fingerprint:Fingerprint",
    "w2vbert": "trace_cli.features.w2vbert:W2vBert",
    "wav2vec2": "trace_cli.features.wav2vec2:Wav2Vec2",
    "cores": "trace_cli.features.cores:Cores",
    "logmel": "trace_cli.features.logmel:LogMel",
}

# A name for each branch, and under it a `kind` and that kind's options.
BranchSettings = Mapping[str, Mapping[str, Any]]
T = TypeVar("T")
R = TypeVar("R")


class Branch(Protocol):
    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        """Float32 [B, ...] of a fixed shape. A row never depends on its neighbours."""


def open_branch(settings: Mapping[str, Any], device: torch.device, precision: str = "auto") -> Branch:
    options = dict(settings)
    kind = options.pop("kind", None)
    if kind not in BRANCHES:
        raise UsageError(f"Unknown kind of branch: {kind}. Choose from: {', '.join(BRANCHES)}.")
    try:
        return resolve_name(BRANCHES[kind])(device, precision, **options)
    except TypeError as error:
        raise UsageError(f"Wrong setting for the {kind} branch: {error}") from error


class BranchSet:
    """A model's branches, each opened when first needed, so that cached features cost no encoder."""

    def __init__(self, settings: BranchSettings, device: str = "auto", precision: str = "auto") -> None:
        # Every verdict needs a window's length and channel, whatever else the model reads.
        self.settings = {**settings, "quality": {"kind": "quality"}}
        self.device = choose_device(device)
        self.precision = precision
        self.batcher = Batcher(self.device)
        self._opened: dict[str, Branch] = {}
        self._opening = threading.Lock()
        # Freeing one large block raises glibc's thresholds, so that it keeps our buffers between windows
        # instead of faulting them in again.
        torch.empty(30 << 20, dtype=torch.uint8)

    def open(self, name: str) -> Branch:
        with self._opening:
            if name not in self._opened:
                self._opened[name] = open_branch(self.settings[name], self.device, self.precision)
            return self._opened[name]

    @torch.no_grad()
    def compute(self, name: str, windows: Sequence[np.ndarray]) -> Tensor:
        """One batch. `batcher` makes them."""
        return self.open(name)(windows)

    def __call__(self, windows: Sequence[np.ndarray]) -> dict[str, Tensor]:
        return {name: self.compute(name, windows) for name in self.settings}

    @contextmanager
    def threads(self) -> Iterator[int]:
        """How many threads should call this. A core for each beats splitting every product among cores."""
        cores = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield cores
        finally:
            torch.set_num_threads(cores)

    def map(self, work: Callable[[T], R], tasks: Iterable[T]) -> Generator[R]:
        """Results in order, from work that calls the branches, on every core."""
        with self.threads() as threads:
            pool = ThreadPoolExecutor(threads)
            try:
                yield from pool.map(work, tasks)
            finally:
                pool.shutdown(cancel_futures=True)
