"""The threads that run a model, shared by all of its callers for as long as it is loaded."""

import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import torch

from trace_cli.features.batching import CUDA_THREADS
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed

_MOST_OVERTAKEN = 8  # batches in a row, so that too many live calls slow files but never stop them


@dataclass(frozen=True)
class _Request:
    windows: Sequence[np.ndarray]
    result: Future[Observed] = field(default_factory=Future)


_Lane = dict[Hashable, deque[_Request]]  # by caller, in the order of their turns


class Engine:
    """Callers take turns, and their windows share batches. A batch never waits to be filled.

    It only ever computes: it waits for no caller's audio, and for no caller to collect a result.
    """

    def __init__(self, model: Model) -> None:
        self._model = weakref.proxy(model)  # the threads end with the model
        self._urgent: _Lane = {}
        self._ordinary: _Lane = {}
        self._overtaken = 0
        self._choosing = threading.Lock()
        # A thread keeps the number of cores that PyTorch had when the thread first used it. So all start
        # now, with one each, and the program's own setting is left as it was.
        with model.branches.threads() as cores:
            self.threads = CUDA_THREADS if model.device.type == "cuda" else cores
            self._pool = ThreadPoolExecutor(self.threads, "engine")
            started = threading.Barrier(self.threads)
            list(self._pool.map(lambda _: (torch.get_num_threads(), started.wait()), range(self.threads)))

    def submit(self, caller: Hashable, windows: Sequence[np.ndarray], urgent: bool) -> Future[Observed]:
        """From any thread. Cancel the future to withdraw the windows."""
        request = _Request(windows)
        with self._choosing:
            (self._urgent if urgent else self._ordinary).setdefault(caller, deque()).append(request)
        self._pool.submit(lambda: self._observe(self._next_batch()))
        return request.result

    def _next_batch(self) -> list[_Request]:
        """A fair share of what waits, so that a little work is still spread over all threads."""
        batch: list[_Request] = []
        with self._choosing:
            overtaking = self._urgent and not (self._ordinary and self._overtaken >= _MOST_OVERTAKEN)
            self._overtaken = self._overtaken + 1 if overtaking and self._ordinary else 0
            lane = self._urgent if overtaking else self._ordinary
            waiting = sum(len(request.windows) for requests in lane.values() for request in requests)
            room = min(self._model.branches.batcher.usual, -(-waiting // self.threads))
            while lane:
                caller, requests = next(iter(lane.items()))
                if batch and len(requests[0].windows) > room:
                    break
                del lane[caller]
                if (request := requests.popleft()).result.set_running_or_notify_cancel():
                    batch.append(request)
                    room -= len(request.windows)
                if requests:
                    lane[caller] = requests
        return batch

    def _observe(self, batch: list[_Request]) -> None:
        if not batch:
            return
        try:
            observed = observe_batched(self._model, [each for request in batch for each in request.windows])
        except BaseException as error:
            if len(batch) == 1:
                batch[0].result.set_exception(error)
            else:  # one caller's audio must not fail another's
                for request in batch:
                    self._observe([request])
            return
        row = 0
        for request in batch:
            request.result.set_result(observed[row : row + len(request.windows)])
            row += len(request.windows)


_engines: weakref.WeakKeyDictionary[Model, Engine] = weakref.WeakKeyDictionary()
_starting = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_engines.clear)  # a child has none of their threads


def engine_of(model: Model) -> Engine:
    with _starting:
        if model not in _engines:
            _engines[model] = Engine(model)
        return _engines[model]


def observe_batched(model: Model, windows: Sequence[np.ndarray]) -> Observed:
    """Any number of windows, in batches that the device has room for."""
    return Observed.join(model.branches.batcher.run(model.observe, windows))
