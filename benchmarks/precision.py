"""How near the encoder's features in each native precision stay to those in fp32."""

import argparse
from pathlib import Path

import torch
from int8_ranges import sample_windows

from trace_cli.features.hardware import choose_device, native_precisions
from trace_cli.features.w2vbert import W2vBert

TAPS = ("4.hidden", "4.spread")  # the default model's

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--clips", type=int, default=60)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    device, windows = (
        choose_device(arguments.device),
        sample_windows(arguments.manifest, "dev", arguments.clips),
    )
    exact = W2vBert(device, "fp32", TAPS)(windows)
    # Any two windows have a raw cosine near 1, so what they all share is taken away first.
    centre, spread = exact.mean(0), exact.std(0)
    for precision in native_precisions(device)[:-1]:
        fast = W2vBert(device, precision, TAPS)(windows)
        cosines = torch.cosine_similarity((fast - centre) / spread, (exact - centre) / spread)
        print(f"{precision}: mean {cosines.mean():.4f}, lowest {cosines.min():.4f}")
