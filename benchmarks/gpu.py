"""The GPU path: its agreement with the CPU, then its speed beside the peer's encoder alone."""

import argparse
import json
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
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
from workload import write

from trace_cli import Scanner
from trace_cli.audio.recording import read_recording
from trace_cli.bundled import model_folder
from trace_cli.features import fused_weights, w2vbert
from trace_cli.model.cosine import Standardiser
from trace_cli.model.folder import Model
from trace_cli.verdicts.engine import engine_of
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
    torch.manual_seed(0)
    raw = load_model(torch.device("cpu"), "eager", random=True).float()

    def prepared(layers: int, precision: str, device: torch.device) -> Iterator[fused_weights.Tensors]:
        parts = [fused_weights.fold_projection(raw.feature_projection.state_dict())]
        parts += [
            fused_weights.fold_layer(raw.encoder.layers[i].state_dict(), i, precision) for i in range(layers)
        ]
        return ({name: tensor.to(device) for name, tensor in part.items()} for part in parts)

    w2vbert.load_prepared = prepared


def rescale_encoder(model: Model, features: dict[str, torch.Tensor]) -> None:
    """Left as it is, a random encoder would give every window one verdict, perhaps the cheapest."""
    encoded = {name for name, branch in model.branches.settings.items() if branch["kind"] == "w2vbert"}
    for module in model.network.modules():
        if isinstance(module, Standardiser) and encoded.intersection(module.inputs):
            module.fit(features)


def agreement(ours: Scanner, exact: Scanner, paths: list[Path], random: bool) -> dict:
    """Cosines are between standardised features: the raw ones are near 1 for any two windows."""
    windows = [window.samples for path in paths for window in read_recording(path)[0]]
    models = [scanner.tracing.tracer.model for scanner in (ours, exact)]
    features, expected = (model.branches(windows) for model in models)
    for model in models if random else []:
        rescale_encoder(model, expected)
    cosines = {}
    for name, values in expected.items():
        spread, centre = torch.std_mean(values, 0)
        pair = (((x - centre) / spread.clamp(min=1e-6)).flatten(1) for x in (features[name].cpu(), values))
        cosines[name] = round(float(torch.cosine_similarity(*pair).min()), 4)
    pairs = list(zip(list(ours.scan(paths)), exact.scan(paths), strict=True))
    gaps = [abs(a.synthetic.log10_lr - b.synthetic.log10_lr) for a, b in pairs if a.synthetic and b.synthetic]
    return {
        "lowest_cosine": cosines,
        "verdicts": Counter(verdict.verdict for verdict, _ in pairs),
        "changed": sum((a.verdict, a.source) != (b.verdict, b.source) for a, b in pairs),
        "largest_log10_lr_gap": max(gaps, default=None),
    }


@torch.inference_mode()
def peer_speed(windows: list[np.ndarray], device: torch.device, random: bool, rounds: int) -> float:
    """Its best over batch sizes and attention kernels, with its input features already on the device."""
    features = SeamlessM4TFeatureExtractor()(windows[:512], sampling_rate=RATE, return_tensors="pt")
    speeds = []
    for attention in ("eager", "sdpa"):
        model = load_model(device, attention, random)
        inputs = features["input_features"].to(device, model.dtype)
        for size in {min(size, len(inputs)) for size in (32, 64, 128, 256, 512)}:
            with suppress(torch.OutOfMemoryError):
                seconds = best_seconds(lambda model=model, x=inputs[:size]: model(x), device, rounds)
                speeds.append(size * WINDOW / RATE / seconds)
    return max(speeds)


def windows_speed(tracer: Tracer, windows: list[np.ndarray], rounds: int) -> float:
    """From samples in host memory to a finding for each window, through the engine that scans use."""
    size = tracer.model.branches.batcher.usual
    batches = [windows[i : i + size] for i in range(0, len(windows), size)]
    engine = engine_of(tracer.model)

    def work() -> None:
        for future in [engine.submit("benchmark", batch, urgent=False) for batch in batches]:
            tracer.judge(tracer.weigh(future.result()))

    return len(windows) * WINDOW / RATE / best_seconds(work, tracer.model.device, rounds)


def files_speed(scanner: Scanner, scratch: Path, originals: list[Path], count: int) -> float:
    """Of `count` copies, after a scan of a fifth as many has started the decoders and warmed the kernels."""
    folder, paths = Path(tempfile.mkdtemp(dir=scratch)), []
    for number, original in enumerate(islice(cycle(originals), count + count // 5)):
        paths.append(folder / f"{number:06}{original.suffix}")  # a scan takes each file once
        paths[-1].write_bytes(original.read_bytes())
    list(scanner.scan(paths[count:]))
    began = time.perf_counter()
    verdicts = scanner.scan(paths[:count], out=folder / "verdicts.jsonl")
    return sum(verdict.audio.seconds for verdict in verdicts) / (time.perf_counter() - began)


def main(arguments: argparse.Namespace, scratch: Path) -> None:
    model = model_folder(arguments.model)
    if arguments.random_weights:
        use_random_weights()
    opened = partial(Scanner, model, library=scratch / "library")
    scanner = opened(device=arguments.device)
    tracer = scanner.tracing.tracer
    device, folder = tracer.model.device, arguments.workload
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    cores, short = len(os.sched_getaffinity(0)), sorted((folder / "short").iterdir())
    print(f"{name}, {cores} cores, torch {torch.__version__}.")
    print("Limit:", json.dumps(limits(tracer.model)))
    exact = opened(device="cpu", precision="fp32")
    agreed = agreement(scanner, exact, short[: arguments.compared], arguments.random_weights)
    print("Against the CPU in fp32:", json.dumps(agreed))

    whole = (window for window in read_windows(folder / "long.mp3") if len(window) == WINDOW)
    windows = list(islice(cycle(whole), arguments.windows))
    peer = peer_speed(windows, device, arguments.random_weights, arguments.rounds)
    write(flac := scratch / "long.flac", read_windows(folder / "long.mp3"))
    files = partial(files_speed, scanner, scratch)
    cases = {
        "the peer's encoder alone": lambda: peer,
        "decoded windows → verdicts": partial(windows_speed, tracer, windows, arguments.rounds),
        "long FLACs, 16 kHz → JSONL": partial(files, [flac], arguments.long),
        "long MP3s, 44.1 kHz stereo → JSONL": partial(files, [folder / "long.mp3"], arguments.long),
        "short files → JSONL": partial(files, short, arguments.files),
    }
    print("\n| case | × real time | × the peer's encoder |\n|---|---|---|")
    for case, measure in cases.items():
        speed = measure()
        print(f"| {case} | {speed:,.0f} | {speed / peer:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="a folder made by workload.py")
    parser.add_argument("--model", default="default")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--compared", type=int, default=200, help="files that the CPU scans too")
    parser.add_argument("--windows", type=int, default=16_384)
    parser.add_argument("--long", type=int, default=160, help="copies of the long recording")
    parser.add_argument("--files", type=int, default=10_000, help="copies of the short files")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--random-weights", action="store_true", help="as fast, and needs no download")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
