"""Batches that suit the device, and that shrink when it runs out of memory."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from trace_cli.errors import TraceError

CUDA_THREADS = 3  # while one waits for the device, the others pack and unpack
_CUDA_MOST = 256
_CUDA_BYTES_PER_WINDOW = 48 << 20  # a generous guess, which halving corrects
_CPU_MOST = 512
_CPU_USUAL = 8


def singly_on_cpu(
    of_batch: Callable[[Sequence[np.ndarray]], Tensor], windows: Sequence[np.ndarray], device: torch.device
) -> Tensor:
    """One window's frames fit a core's cache; a GPU wants the whole batch."""
    batches = [[window] for window in windows] if device.type == "cpu" else [windows]
    return torch.cat([of_batch(batch) for batch in batches])


class Batcher:
    def __init__(self, device: torch.device) -> None:
        self._device, self._cuda = device, device.type == "cuda"
        self._turn = threading.Semaphore(CUDA_THREADS) if self._cuda else nullcontext()

    @cached_property
    def most(self) -> int:
        """The windows that one call is given at most."""
        if not self._cuda:
            return _CPU_MOST
        free, _ = torch.cuda.mem_get_info(self._device)
        return max(1, min(free // (CUDA_THREADS * _CUDA_BYTES_PER_WINDOW), _CUDA_MOST))

    @property
    def usual(self) -> int:
        """The windows that are worth gathering for a call."""
        return self.most if self._cuda else min(self.most, _CPU_USUAL)

    def run[T, R](self, function: Callable[[Sequence[T]], R], windows: Sequence[T]) -> list[R]:
        """`function` of each batch, in order. Running out of memory halves the batches for good."""
        results, done = [], 0
        while batch := windows[done : done + self.most]:
            try:
                with self._turn:
                    results.append(function(batch))
                done += len(batch)
                continue
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise TraceError("The GPU is out of memory. Free some, or use --device cpu.") from error
                self.most = min(self.most, len(batch) // 2)
            torch.cuda.empty_cache()  # only now has the traceback let go of the batch's tensors
        return results
