"""The machine's matrix-multiply limit, and the speed at which it would run a model's dense layers alone."""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from trace_cli.features.hardware import FLOAT_TYPES, native_precisions
from trace_cli.features.w2vbert import DEFAULT_TAPS, INNER, POINTS, WIDTH, block_index
from trace_cli.model.folder import Model

FRAMES_PER_SECOND = 50
SQUARES = {"ffn1": 8, "attention": 4, "conv": 3, "out": 8}  # a block's weights, in units of WIDTH²


def _squares_before(tap: str) -> int:
    whole = sum(SQUARES[POINTS[index % len(POINTS)]] for index in range(block_index(tap) + 1))
    return whole - SQUARES["ffn1"] // 2 * tap.endswith(INNER)


def operations_per_audio_second(model: Model) -> int:
    branches = [branch for branch in model.settings.branches.values() if branch["kind"] == "w2vbert"]
    passes = {tuple(branch.get("taps", DEFAULT_TAPS)) for branch in branches}  # spans share one
    squares = sum(max(map(_squares_before, taps)) for taps in passes)
    return 2 * squares * WIDTH**2 * FRAMES_PER_SECOND


def _product(device: torch.device, precision: str, rows: int, columns: int) -> Callable[[], object]:
    x, weight = torch.randn(rows, WIDTH, device=device), torch.randn(columns, WIDTH, device=device)
    if precision != "int8":
        return partial(torch.mm, x.to(FLOAT_TYPES[precision]), weight.to(FLOAT_TYPES[precision]).T)
    packed = torch.ops.onednn.qlinear_prepack((weight * 30).char(), None)
    weights = packed, torch.ones(columns), torch.zeros(columns, dtype=torch.int64)
    rest = None, 1.0, 0, torch.float32, "none", [], ""
    return partial(torch.ops.onednn.qlinear_pointwise.default, (x * 30).abs().byte(), 1.0, 0, *weights, *rest)


def operations_per_second(device: torch.device, precision: str) -> float:
    """The best of several rounds of a feed-forward product, on every core at once or on the GPU."""
    on_cpu, cores = device.type == "cpu", torch.get_num_threads()
    threads, rows, columns, repeats = cores if on_cpu else 1, 800 if on_cpu else 51_200, 4 * WIDTH, 8
    product = _product(device, precision, rows, columns)

    def work(_: int) -> None:
        for _ in range(repeats):
            product()
        if not on_cpu:
            torch.cuda.synchronize(device)

    torch.set_num_threads(1)
    rounds = []
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=[1]) as pool:
        for _ in range(4):
            began = time.perf_counter()
            list(pool.map(work, range(threads)))
            rounds.append(time.perf_counter() - began)
    torch.set_num_threads(cores)
    return 2 * threads * repeats * rows * WIDTH * columns / min(rounds)


def limits(model: Model) -> dict:
    rates = {name: operations_per_second(model.device, name) for name in native_precisions(model.device)}
    needed = operations_per_audio_second(model)
    return {
        "precision": model.precision,
        "tera_operations_per_second": {name: round(rate / 1e12, 2) for name, rate in rates.items()},
        "times_real_time": rates[model.precision] / needed if needed else None,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print(json.dumps(limits(Model.load(arguments.model, arguments.device))))
