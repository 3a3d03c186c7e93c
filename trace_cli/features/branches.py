"""The branches that turn speech windows into features, by kind."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from trace_cli.errors import TraceError, UsageError
from trace_cli.features.allocator import tune_allocator
from trace_cli.features.batching import Batcher
from trace_cli.features.hardware import choose_device
from trace_cli.features.waveforms import Waveforms

BRANCHES = {
    "quality": "trace_cli.features.quality:Quality",
    "fingerprint": "trace_cli.features.fingerprint:Fingerprint",
    "w2vbert": "trace_cli.features.w2vbert:W2vBert",
    "student": "trace_cli.features.student:StudentBranch",
    "wav2vec2": "trace_cli.features.wav2vec2:Wav2Vec2",
    "cores": "trace_cli.features.cores:Cores",
    "logmel": "trace_cli.features.logmel:LogMel",
}
_PAPERS_EXTRA = ("librosa", "numba", "torchaudio", "transformers")

# A name for each branch, and under it a `kind`, that kind's options and perhaps the span to pool `over`.
BranchSettings = Mapping[str, Mapping[str, Any]]


class Branch(Protocol):
    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        """Float32 [B, ...] of a fixed shape. A row never depends on its neighbours."""


@runtime_checkable
class Pooling(Protocol):
    def over(self, spans: Sequence[str], windows: Sequence[np.ndarray]) -> dict[str, Tensor]:
        """A branch that can pool over other spans than the window, all from one pass."""


def open_branch(settings: Mapping[str, Any], device: torch.device, precision: str = "auto") -> Branch:
    options = dict(settings)
    kind = options.pop("kind", None)
    if kind not in BRANCHES:
        raise UsageError(f"Unknown kind of branch: {kind}. Choose from: {', '.join(BRANCHES)}.")
    try:
        return resolve_name(BRANCHES[kind])(device, precision, **options)
    except TypeError as error:
        raise UsageError(f"Wrong setting for the {kind} branch: {error}") from error
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in _PAPERS_EXTRA:
            raise TraceError(f"The {kind} branch cannot load: {error}. Install tracecli again.") from error
        raise TraceError(
            f"The {kind} branch needs {error.name}, from the `papers` extra. "
            f"Run: pip install {' '.join(_PAPERS_EXTRA)}"
        ) from error


class BranchSet:
    """A model's branches, each opened when first needed, so that cached features cost no encoder."""

    def __init__(self, settings: BranchSettings, device: str = "auto", precision: str = "auto") -> None:
        # Every verdict needs a window's length and channel, whatever else the model reads.
        self.settings = {**settings, "quality": {"kind": "quality"}}
        self.device = choose_device(device)
        self.precision = precision
        self.batcher = Batcher(self.device)
        # Branches that differ only in their span are computed by the first of them.
        self._options = {n: {k: v for k, v in s.items() if k != "over"} for n, s in self.settings.items()}
        self._leaders = {
            name: next(first for first, other in self._options.items() if other == options)
            for name, options in self._options.items()
        }
        self._opened: dict[str, Branch] = {}
        self._opening = threading.Lock()
        tune_allocator()

    def open(self, name: str) -> Branch:
        leader = self._leaders[name]
        with self._opening:
            if leader not in self._opened:
                self._opened[leader] = open_branch(self._options[leader], self.device, self.precision)
            return self._opened[leader]

    def passes(self) -> list[list[str]]:
        """The names of the branches, with those that share a pass together."""
        leaders = dict.fromkeys(self._leaders.values())
        return [[name for name, leader in self._leaders.items() if leader == first] for first in leaders]

    @torch.no_grad()
    def compute(self, names: Sequence[str], windows: Sequence[np.ndarray]) -> dict[str, Tensor]:
        """One of `passes`, on one batch. `batcher` makes them."""
        branch, spans = self.open(names[0]), [self.settings[name].get("over", "window") for name in names]
        if set(spans) == {"window"}:
            return dict.fromkeys(names, branch(windows))
        if not isinstance(branch, Pooling):
            raise UsageError(f"The {self.settings[names[0]]['kind']} branch pools over whole windows only.")
        pooled = branch.over(spans, windows)
        return {name: pooled[span] for name, span in zip(names, spans, strict=True)}

    def __call__(self, windows: Sequence[np.ndarray]) -> dict[str, Tensor]:
        batch = Waveforms(windows, self.device)
        return {name: rows for names in self.passes() for name, rows in self.compute(names, batch).items()}

    @contextmanager
    def threads(self) -> Iterator[int]:
        """How many threads should call this. A core for each beats splitting every product among cores."""
        cores = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield cores
        finally:
            torch.set_num_threads(cores)

    def map[T, R](self, work: Callable[[T], R], tasks: Iterable[T]) -> Generator[R]:
        """Results in order, from work that calls the branches, on every core."""
        with self.threads() as threads:
            pool = ThreadPoolExecutor(threads)
            try:
                yield from pool.map(work, tasks)
            finally:
                pool.shutdown(cancel_futures=True)
