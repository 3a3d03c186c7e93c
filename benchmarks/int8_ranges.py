"""Measure the input range of each of the encoder's dense layers, as `features/ranges.py` records them."""

import argparse
import random
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import speech_windows
from trace_cli.corpora.reading import augmentation_files, read_corpus
from trace_cli.features import w2vbert, weights

BLOCKS = ("ffn1", "attention", "conv", "ffn2")
CONDITIONS = ("clean", "telephone", "clean", "opus", "noise", "room")
UNCLIPPED = 0.998  # of frames, at each end


def sample_windows(manifest: Path, split: str, count: int) -> list[np.ndarray]:
    clips = random.Random(0).sample(read_corpus([manifest], [split]), count)
    degrade = Degrader(*augmentation_files([manifest]))
    audio = (degrade(read_samples(clip.path), name, 0) for clip, name in zip(clips, cycle(CONDITIONS)))
    return [window.samples for samples in audio for window in speech_windows(samples)]


def measure(windows: list[np.ndarray]) -> list[dict[str, tuple[float, float]]]:
    encoder = w2vbert.W2vBert(torch.device("cpu"), "bf16", [f"{weights.MAX_LAYERS}.out"])
    seen = defaultdict(list)
    for index, block in enumerate(encoder._blocks):
        for side in ("in", "out"):
            dense, key = getattr(block, f"_{side}"), (index // 4, f"{BLOCKS[index % 4]}.{side}")

            def watched(x, *arguments, dense=dense, key=key, **options):
                seen[key].append(torch.stack([-x.amin(1), x.amax(1)]).float())
                return dense(x, *arguments, **options)

            setattr(block, f"_{side}", watched)
    encoder(windows)
    layers = [{} for _ in range(weights.MAX_LAYERS)]
    for (layer, name), extremes in seen.items():
        below, above = torch.cat(extremes, 1).quantile(UNCLIPPED, 1).tolist()
        layers[layer][name] = round(-below, 1), round(above, 1)
    return layers


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    print(measure(sample_windows(parser.parse_args().manifest, "train", 96)))
