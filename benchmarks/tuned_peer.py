"""The tuned peer: stock transformers w2v-BERT cut to 4 layers, with everything short of rewriting it.

Files are decoded in parallel and ahead, windows are batched by length, and the model runs in its best
precision. On a CPU each core has a process of its own, which beats splitting each product among cores.
(Stock dynamic int8 is not a candidate: it damages the embedding and ties a clip to its batch.)
"""

import argparse
import json
import multiprocessing
import queue
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from plain_audio import RATE, list_files, read_windows
from safetensors.torch import load_file
from transformers import SeamlessM4TFeatureExtractor, Wav2Vec2BertConfig, Wav2Vec2BertModel

from trace_cli.features import weights
from trace_cli.features.hardware import FLOAT_TYPES, native_precisions

LAYERS = 4
CPU_BATCH = 4
CPU_ATTENTION = "sdpa"
BUCKET = RATE // 5  # samples by which the windows of a batch may differ


def load_model(device: torch.device, attention: str, random: bool = False) -> Wav2Vec2BertModel:
    config = Wav2Vec2BertConfig(num_hidden_layers=LAYERS, mask_time_prob=0.0, attn_implementation=attention)
    with torch.device("cpu" if random else "meta"):
        model = Wav2Vec2BertModel(config)
    if not random:
        folder = weights.ensure_encoder(LAYERS)
        state = {
            part.prefix + name: tensor
            for part in weights.parts_for(LAYERS)
            for name, tensor in load_file(part.path(folder)).items()
        }
        model.load_state_dict(state, assign=True)
    precision = next(name for name in native_precisions(device) if name in FLOAT_TYPES)
    return model.to(device, FLOAT_TYPES[precision]).eval()


@torch.inference_mode()
def embed(windows: list[np.ndarray]) -> np.ndarray:
    """Each window's sum over frames. Runs in a forked process, which inherits the model."""
    inputs = extractor(windows, sampling_rate=RATE, return_tensors="pt")
    mask = inputs["attention_mask"]
    frames = model(inputs["input_features"].to(model.dtype), None if mask.all() else mask).last_hidden_state
    return (mask[:, None].float() @ frames.float())[:, 0].numpy()


def decoded(files: list[Path], threads: int) -> Iterator[tuple[int, np.ndarray]]:
    ready: queue.Queue = queue.Queue(256)

    def decode(index: int) -> None:
        try:
            for window in read_windows(files[index]):
                ready.put((index, window))
        finally:
            ready.put(None)

    with ThreadPoolExecutor(threads) as pool:
        results = pool.map(decode, range(len(files)))
        for _ in files:
            yield from iter(ready.get, None)
        list(results)  # raises what a decoder raised


def by_length(windows: Iterator[tuple[int, np.ndarray]], size: int) -> Iterator[list]:
    buckets = defaultdict(list)
    for item in windows:
        buckets[key := len(item[1]) // BUCKET].append(item)
        if len(buckets[key]) == size:
            yield buckets.pop(key)
    yield from buckets.values()


def scan(files: list[Path], batch_size: int, cores: int) -> np.ndarray:
    sums = np.zeros((len(files), model.config.hidden_size), np.float32)
    pending: deque = deque()

    def collect() -> None:
        owners, result = pending.popleft()
        np.add.at(sums, list(owners), result.get())

    with multiprocessing.get_context("fork").Pool(cores) as pool:
        for batch in by_length(decoded(files, cores), batch_size):
            owners, windows = zip(*batch, strict=True)
            pending.append((owners, pool.apply_async(embed, [list(windows)])))
            if len(pending) > 4 * cores:
                collect()
        while pending:
            collect()
    return sums


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--batch", type=int, default=CPU_BATCH)
    parser.add_argument("--attention", choices=["eager", "sdpa"], default=CPU_ATTENTION)
    arguments = parser.parse_args()

    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.empty(30 << 20, dtype=torch.uint8)  # the allocator hint that our own encoder gives
    extractor, model = SeamlessM4TFeatureExtractor(), load_model(torch.device("cpu"), arguments.attention)
    files = list_files(arguments.paths)
    sums = scan(files, arguments.batch, cores)
    # The read-out is untrained: only its cost matters here.
    logits = torch.nn.functional.normalize(torch.from_numpy(sums)) @ torch.randn(sums.shape[1], 24)
    with arguments.out.open("w") as out:
        for file, row in zip(files, logits, strict=True):
            print(json.dumps({"path": str(file), "source": int(row.argmax())}), file=out)
