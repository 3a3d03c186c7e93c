"""Run the model over windows, batched across files, on every core or on a GPU."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from trace_cli.errors import TraceError
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.scanning.decoder import Piece
from trace_cli.scanning.feeding import Feed, Item

CPU_BATCH = 8
_CUDA_THREADS = 3  # while one waits for the device, the others pack and unpack
_CUDA_MOST = 256
_CUDA_BYTES_PER_WINDOW = 48 << 20  # a generous guess, which halving corrects

Batch = tuple[list[Item], Observed | None]  # a row for each Piece among the items


class Observer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.batch_size = CPU_BATCH
        if model.device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(model.device)
            self.batch_size = max(1, min(free // (_CUDA_THREADS * _CUDA_BYTES_PER_WINDOW), _CUDA_MOST))

    def batches(self, feed: Feed) -> Iterator[Batch]:
        """In the feed's order. A batch never waits to be filled, so a live stream is judged at once."""
        pending: deque[Future[Batch]] = deque()
        with self._model.branches.threads() as cores:
            threads = _CUDA_THREADS if self._model.device.type == "cuda" else cores
            feed.widen(2 * threads * self.batch_size)
            pool = ThreadPoolExecutor(threads)
            try:
                while True:
                    while len(pending) < 2 * threads and not (pending and pending[0].done()):
                        if not (items := feed.take(self.batch_size, threads, wait=not pending)):
                            break
                        pending.append(pool.submit(self._batch, items))
                    if not pending:
                        return
                    yield pending.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)

    def observe(self, windows: Sequence[np.ndarray]) -> Observed:
        """Halves the batch, for good, whenever the device runs out of memory."""
        if len(windows) <= self.batch_size:
            try:
                return self._model.observe(windows)
            except torch.OutOfMemoryError as error:
                if len(windows) == 1:
                    raise TraceError("The GPU is out of memory. Free some, or use --device cpu.") from error
                self.batch_size = min(self.batch_size, len(windows) // 2)
            torch.cuda.empty_cache()
        size = self.batch_size
        return Observed.join([self.observe(windows[i : i + size]) for i in range(0, len(windows), size)])

    def _batch(self, items: list[Item]) -> Batch:
        windows = [item.window.samples for item in items if isinstance(item, Piece)]
        return items, self.observe(windows) if windows else None
