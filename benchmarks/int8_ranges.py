"""Measure the input range of each of the encoder's dense layers, and write `features/ranges.safetensors`.

Raise `FOLDING_VERSION` afterwards.
"""

import argparse
import random
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import speech_windows
from trace_cli.corpora.reading import augmentation_files, read_corpus
from trace_cli.features import w2vbert, weights
from trace_cli.features.ranges import RANGES, Range

BLOCKS = ("ffn1", "attention", "conv", "ffn2")
CONDITIONS = ("clean", "telephone", "random", "opus", "noise", "room")
UNCLIPPED = 0.9995  # of frames, at each end


def sample_windows(manifest: Path, split: str, count: int) -> list[np.ndarray]:
    clips = random.Random(0).sample(read_corpus([manifest], [split]), count)
    degrade = Degrader(*augmentation_files([manifest]))
    audio = (degrade(read_samples(clip.path), name, 0) for clip, name in zip(clips, cycle(CONDITIONS)))
    return [window.samples for samples in audio for window in speech_windows(samples)]


def range_of(x: torch.Tensor, weight: torch.Tensor, by_channel: bool) -> Range:
    """A few channels are far wider than the rest. Inputs and weights share that burden, as in SmoothQuant."""
    centre, scale = torch.zeros(1), torch.ones(1)
    if by_channel:
        tail = len(x) // 1000 + 1
        low, high = -(-x).topk(tail, 0).values[-1], x.topk(tail, 0).values[-1]
        centre, width = (low + high) / 2, high - low
        scale = ((width + width.median()) / weight.abs().amax(0)).sqrt()
    scaled = (x - centre) / scale
    low, high = scaled.amin(1).quantile(1 - UNCLIPPED), scaled.amax(1).quantile(UNCLIPPED)
    step = scale * (high - low) / 255
    return Range(step, (-(centre + scale * low) / step).ceil(), x.mean(0))


def measure(windows: list[np.ndarray]) -> dict[str, torch.Tensor]:
    encoder = w2vbert.W2vBert(torch.device("cpu"), "bf16", [f"{weights.MAX_LAYERS}.out"])
    seen = defaultdict(list)
    for index, block in enumerate(encoder._blocks):
        for side in ("in", "out"):
            dense, name = getattr(block, f"_{side}"), f"{index // 4}.{BLOCKS[index % 4]}.{side}"

            class Watched(type(dense)):
                def __call__(self, x, name=name):
                    seen[name, self._weight].append(x[::2].clone())
                    return super().__call__(x)

            dense.__class__ = Watched
    encoder(windows)
    tensors = {}
    for (name, weight), inputs in seen.items():
        # A feed-forward block's hidden units are rounded inside a kernel, which takes one step for all.
        by_channel = not name.endswith(("ffn1.out", "ffn2.out"))
        measured = range_of(torch.cat(inputs).float(), weight.float(), by_channel)
        tensors |= {f"{name}.{part}": values.half() for part, values in measured._asdict().items()}
    return tensors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    save_file(measure(sample_windows(parser.parse_args().manifest, "train", 240)), RANGES)
