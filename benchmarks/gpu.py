"""Time the GPU path: decoded windows to verdicts beside the peer's encoder alone, then files to JSONL."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from limit import limits
from plain_audio import RATE, WINDOW, read_windows
from transformers import SeamlessM4TFeatureExtractor
from tuned_peer import load_model

from trace_cli import Scanner
from trace_cli.features import fused_weights, w2vbert
from trace_cli.verdicts.engine import observe_batched
from trace_cli.verdicts.tracer import Tracer


def best_seconds(work: Callable[[], object], device: torch.device, rounds: int) -> float:
    """After one round of warming up."""
    seconds = []
    for _ in range(1 + rounds):
        began = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        seconds.append(time.perf_counter() - began)
    return min(seconds[1:])


def use_random_weights() -> None:
    raw = load_model(torch.device("cpu"), "eager", random=True).float()

    def prepared(layers: int, precision: str, device: torch.device) -> Iterator[fused_weights.Tensors]:
        parts = [fused_weights.fold_projection(raw.feature_projection.state_dict())]
        parts += [
            fused_weights.fold_layer(raw.encoder.layers[i].state_dict(), i, precision) for i in range(layers)
        ]
        return ({name: tensor.to(device) for name, tensor in part.items()} for part in parts)

    w2vbert.load_prepared = prepared


@torch.inference_mode()
def peer_speed(windows: list[np.ndarray], device: torch.device, random: bool, rounds: int) -> float:
    """Its best over batch sizes and attention kernels, with its input features already on the device."""
    features = SeamlessM4TFeatureExtractor()(windows[:256], sampling_rate=RATE, return_tensors="pt")
    speeds = []
    for attention in ("eager", "sdpa"):
        model = load_model(device, attention, random)
        inputs = features["input_features"].to(device, model.dtype)
        for size in {min(size, len(inputs)) for size in (32, 64, 128, 256)}:
            with suppress(torch.OutOfMemoryError):
                seconds = best_seconds(lambda model=model, x=inputs[:size]: model(x), device, rounds)
                speeds.append(size * WINDOW / RATE / seconds)
    return max(speeds)


def windows_speed(tracer: Tracer, windows: list[np.ndarray], rounds: int) -> float:
    """From samples in host memory to a finding for each window, batched and threaded as in a scan."""
    size = tracer.model.branches.batcher.usual
    batches = [windows[i : i + size] for i in range(0, len(windows), size)]
    with tracer.model.branches.threads() as cores, ThreadPoolExecutor(min(cores, 3)) as pool:

        def work() -> None:
            for observed in pool.map(partial(observe_batched, tracer.model), batches):
                tracer.judge(tracer.weigh(observed))

        return len(windows) * WINDOW / RATE / best_seconds(work, tracer.model.device, rounds)


def files_speed(scanner: Scanner, paths: list[Path], out: Path) -> float:
    """A scan of the first fifth starts the decoders and warms the kernels. A scan of the rest is timed."""
    list(scanner.scan(paths[: len(paths) // 5]))
    began = time.perf_counter()
    verdicts = scanner.scan(paths[len(paths) // 5 :], out=out)
    return sum(verdict.audio.seconds for verdict in verdicts) / (time.perf_counter() - began)


def main(arguments: argparse.Namespace, scratch: Path) -> None:
    if arguments.random_weights:
        use_random_weights()
    scanner = Scanner(arguments.model, library=scratch / "library", device=arguments.device)
    tracer = scanner.tracing.tracer
    device, folder = tracer.model.device, arguments.workload
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{name}, {len(os.sched_getaffinity(0))} cores.", f"Limit: {json.dumps(limits(tracer.model))}")

    whole = (window for window in read_windows(folder / "long.mp3") if len(window) == WINDOW)
    windows = list(islice(cycle(whole), arguments.windows))
    ours = windows_speed(tracer, windows, arguments.rounds)

    # Copies under new names, since a scan takes each file once.
    (scratch / "audio").mkdir()
    originals = islice(cycle(sorted((folder / "short").iterdir())), arguments.files)
    for number, original in enumerate(originals):
        (scratch / "audio" / f"{number:06}{original.suffix}").write_bytes(original.read_bytes())
    files = files_speed(scanner, sorted((scratch / "audio").iterdir()), scratch / "verdicts.jsonl")

    peer = peer_speed(windows, device, arguments.random_weights, arguments.rounds)
    print("\n| case | × real time | × the peer's encoder |\n|---|---|---|")
    rows = {"the peer's encoder alone": peer, "decoded windows → verdicts": ours, "files → JSONL": files}
    for case, speed in rows.items():
        print(f"| {case} | {speed:,.0f} | {speed / peer:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="a folder made by workload.py")
    parser.add_argument("--model", default="default")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--windows", type=int, default=8192)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--random-weights", action="store_true", help="as fast, and needs no download")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
