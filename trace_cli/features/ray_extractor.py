"""Fill the feature cache from a Ray cluster. Each worker runs the local extractor on its share."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from trace_cli.audio.degrading import Degrader
from trace_cli.errors import TraceError
from trace_cli.features.branches import BranchSettings
from trace_cli.features.extraction import Extractor, Features, Request
from trace_cli.features.hardware import choose_device, choose_precision
from trace_cli.ray_pool import Pool

_TASK_REQUESTS = {"cpu": 48, "cuda": 1024}


class ClusterExtractor(Extractor):
    """The cache is keyed by content and written atomically, so a task that is done twice leaves one copy."""

    def __init__(
        self, pool: Pool, branches: BranchSettings, precision: str, cache: Path | None, degrader: Degrader
    ) -> None:
        super().__init__(branches, "cpu", cache=cache, degrader=degrader)
        chosen = pool.call(lambda device: choose_precision(choose_device(device), precision))
        self._open_shelves(chosen)  # every worker must use the one format that the entries are keyed by
        shared = Degrader(
            [path.absolute() for path in degrader.noises], [path.absolute() for path in degrader.rooms]
        )
        self._pool = pool
        self._opener = partial(_open_worker, branches, chosen, self.cache.absolute(), shared)

    def extract(self, requests: Sequence[Request], progress: Callable[[int], None] | None = None) -> Features:
        named = [(str(path.absolute()), condition) for path, condition in requests]
        size = _TASK_REQUESTS[self._pool.device]
        hashes: list[str] = []
        views, counts, failed = [], [], {}
        for rows in self._pool.map(self._opener, (named[i : i + size] for i in range(0, len(named), size))):
            for sha256, view, count, fault in rows:
                if fault:
                    failed[len(hashes)] = fault
                elif not all(shelf.path(sha256, view).exists() for shelf in self.shelves.values()):
                    raise TraceError(f"Workers do not share {self.cache}. Give --cache a shared folder.")
                hashes.append(sha256)
                views.append(view)
                counts.append(count)
            if progress:
                progress(len(rows))
        owner = np.repeat(np.arange(len(requests)), counts)
        return Features(requests, hashes, owner, failed, self.shelves, views)


def _open_worker(
    branches: BranchSettings, precision: str, cache: Path, degrader: Degrader, device: str
) -> Callable[[Any], Any]:
    extractor = Extractor(branches, device, precision, cache, degrader)

    def work(task: list[tuple[str, str]]) -> list[tuple[str, str, int, str | None]]:
        features = extractor.extract([(Path(path), condition) for path, condition in task])
        counts = np.bincount(features.owner, minlength=len(task)).tolist()
        return [
            (features.hashes[i], features.views[i], counts[i], features.failed.get(i))
            for i in range(len(task))
        ]

    return work
