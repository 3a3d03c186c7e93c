"""Spread tasks over a Ray cluster, with Ray Data."""

import json
import logging
import os
import re
import socket
import zlib
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from trace_cli.errors import TraceError, UsageError

_MOST_CPU_CORES = 4  # per worker: larger workers share fewer copies of the model, smaller ones balance better
_RESTARTS = 5

# Given a device, makes what a worker calls on each task. Tasks and results are JSON's own types.
Opener = Callable[[str], Callable[[Any], Any]]


@dataclass(frozen=True)
class Pool:
    """One worker for each GPU, or else for each few cores."""

    workers: int
    cores: int
    device: str

    def map(self, opener: Opener, tasks: Iterable[Any]) -> Generator[Any]:
        """Each task's result, once and in order. A task whose worker dies is done again by another."""
        import ray

        rows = [{"packed": _packed(numbered)} for numbered in enumerate(tasks)]
        if not rows:
            return
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        workers = min(self.workers, len(rows))
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        attempts = ray.remote(_Attempts).options(num_cpus=0, label_selector=here).remote(_RESTARTS)
        results = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            _Worker,
            batch_size=None,
            fn_constructor_args=(opener, self.device, attempts),
            # A busy cluster starts with what it has free.
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=workers, max_size=workers),
            **self._resources,
        )
        with _ray_errors():
            for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
                for packed in batch["packed"]:
                    reply = _unpacked(packed)
                    if "error" in reply:
                        raise TraceError(f"On a Ray worker: {reply['error']}")
                    yield reply["result"]

    def call(self, function: Callable[[str], Any]) -> Any:
        """`function` of the device, on a machine like a worker's."""
        import ray

        with _ray_errors():
            task: Any = ray.remote(**self._resources)(lambda device: function(device))
            return ray.get(task.remote(self.device))

    @property
    def _resources(self) -> dict[str, Any]:
        return {"num_cpus": self.cores, "num_gpus": int(self.device == "cuda")}


class _Attempts:
    """Ray Data would try a task for ever, though it killed each worker that took it."""

    def __init__(self, restarts: int) -> None:
        self._restarts, self._begun = restarts, Counter[int]()

    def allowed(self, number: int) -> bool:
        self._begun[number] += 1
        return self._begun[number] <= 1 + self._restarts


class _Worker:
    def __init__(self, opener: Opener, device: str, attempts: Any) -> None:
        self._opener, self._device, self._attempts = opener, device, attempts
        self._work: Callable[[Any], Any] | None = None

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        return {"packed": [_packed(self._reply(*_unpacked(task))) for task in batch["packed"]]}

    def _reply(self, number: int, task: Any) -> dict[str, Any]:
        import ray

        if not ray.get(self._attempts.allowed.remote(number)):
            return {"error": "A task ended every worker that took it. Ray's logs say why."}
        try:
            self._work = self._work or self._opener(self._device)
            return {"result": self._work(task)}
        except (TraceError, OSError) as error:  # for the user to read, without Ray's traceback
            return {"error": str(error)}


@contextmanager
def connect(address: str, device: str = "auto") -> Iterator[Pool]:
    """Join a running cluster. Every machine needs tracecli, and the files under the same paths."""
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError("With --ray, the cluster assigns GPUs. Use --device auto, cpu or cuda.")
    if not re.fullmatch(r"auto|[^/]+:[0-9]{1,5}", address):
        raise UsageError("--ray takes the HOST:PORT that `ray start --head` printed, or auto.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray.data
    except ImportError as error:
        raise UsageError(
            '--ray needs Ray, which has no build for Python 3.15. Under 3.14: pip install "ray[data]>=2.61"'
        ) from error
    try:
        if address != "auto":  # Ray itself would keep trying for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, RuntimeError, ValueError) as error:
        raise TraceError(
            f"Cannot join a Ray cluster at {address} ({error}). Is `ray start` running?"
        ) from error
    try:
        yield plan_pool([node["Resources"] for node in ray.nodes() if node["Alive"]], device)
    finally:
        ray.shutdown()


def plan_pool(nodes: list[dict[str, float]], device: str) -> Pool:
    sizes = [(int(node["CPU"]), int(node.get("GPU", 0))) for node in nodes if node.get("CPU", 0) >= 1]
    if not sizes:
        raise TraceError("The Ray cluster has no CPUs. Add a worker machine with `ray start --address`.")
    if device != "cpu" and (with_gpus := [(cpus, gpus) for cpus, gpus in sizes if gpus]):
        cores = max(1, min(cpus // gpus for cpus, gpus in with_gpus))
        return Pool(sum(gpus for _, gpus in with_gpus), cores, "cuda")
    if device == "cuda":
        raise UsageError("--device cuda needs a GPU, and the Ray cluster has none. Use --device cpu.")
    cores = max(1, min(min(cpus for cpus, _ in sizes) // 2, _MOST_CPU_CORES))
    return Pool(sum(cpus // cores for cpus, _ in sizes), cores, "cpu")


@contextmanager
def _ray_errors() -> Iterator[None]:
    from ray.exceptions import RayError

    try:
        yield
    except RayError as error:
        cause = getattr(error, "cause", error)
        raise TraceError(f"The Ray cluster could not do the work: {cause}") from error


def _packed(value: Any) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1) + b"."  # NumPy drops trailing zero bytes


def _unpacked(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed[:-1]))
