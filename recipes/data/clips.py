"""Clips and manifests in the corpus's form, shared by the two data scripts."""

import csv
import hashlib
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from trace_cli.audio.activity import Samples
from trace_cli.audio.windows import SAMPLE_RATE

Row = dict[str, str]

ORIGINS = Path(__file__).with_name("origins.csv")
SHORTEST, LONGEST = int(1.5 * SAMPLE_RATE), 4 * SAMPLE_RATE
LEVEL = 0.05
FRAME = 320
COLUMNS = (
    "path source kind architecture dataset language group split licence original_codec original_rate "
    "origin kin_of"
)


def prepare(samples: Samples) -> Samples | None:
    """Trim the quiet ends, cut to 4 s and scale to one level; None if under 1.5 s is left."""
    if len(samples) < SHORTEST:
        return None
    samples = samples - samples.mean()
    power = np.square(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)
    loud = np.flatnonzero(power > max(power.max() * 10**-3.5, 1e-9))
    if len(loud) * FRAME < SHORTEST // 2:
        return None
    clip = samples[loud[0] * FRAME : (loud[-1] + 1) * FRAME][:LONGEST]
    if len(clip) < SHORTEST:
        return None
    return (clip * min(LEVEL / clip.std(), 0.99 / np.abs(clip).max())).astype(np.float32)


def clip_path(source: str, key: str) -> str:
    """Name a clip after what it was made from, so that a longer list never renames one."""
    return f"audio/{source}/{hashlib.sha256(key.encode()).hexdigest()[:12]}.flac"


def write_clip(path: Path, samples: Samples) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pcm = np.round(samples * 32767).astype(np.int16)[None]
    frame = av.AudioFrame.from_ndarray(pcm, format="s16", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    partial = path.with_suffix(".part")
    with av.open(str(partial), "w", format="flac") as container:
        stream = container.add_stream("flac", rate=SAMPLE_RATE, layout="mono")
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    partial.replace(path)


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def is_generated(row: Row) -> bool:
    return row["origin"].startswith("generated:")


def listed_rows(path: Path) -> list[Row]:
    return read_rows(path) if path.exists() else []


def write_manifest(path: Path, rows: Iterable[Row]) -> None:
    partial = path.with_suffix(".part")
    with partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS.split(), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    partial.replace(path)
