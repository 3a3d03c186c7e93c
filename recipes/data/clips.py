"""Clips and manifests in the corpus's form, shared by the data scripts."""

import csv
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import av
import numpy as np

from trace_cli.audio.activity import Samples
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.corpora.clip import FACTORS

Row = dict[str, str]

SHORTEST = int(1.5 * SAMPLE_RATE)
LEVEL = 0.05
FRAME = 320
COLUMNS = (
    "path",
    "source",
    "kind",
    *FACTORS,
    "language",
    "group",
    "subset",
    "split",
    "licence",
    "origin",
    "edit",
)


def draw(text: str) -> int:
    """A number that depends on the text alone, so that a longer list changes no earlier choice."""
    return int(hashlib.sha256(text.encode()).hexdigest()[:12], 16)


def prepare(samples: Samples, seconds: float = 4.0) -> Samples | None:
    """Trim the quiet ends, cut to length and scale to one level; None if under 1.5 s is left."""
    if len(samples) < SHORTEST:
        return None
    samples = samples - samples.mean()
    power = np.square(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)
    loud = np.flatnonzero(power > max(power.max() * 10**-3.5, 1e-9))
    if len(loud) * FRAME < SHORTEST // 2:
        return None
    clip = samples[loud[0] * FRAME : (loud[-1] + 1) * FRAME][: int(seconds * SAMPLE_RATE)]
    if len(clip) < SHORTEST:
        return None
    return (clip * min(LEVEL / clip.std(), 0.99 / np.abs(clip).max())).astype(np.float32)


def clip_path(origin: str) -> str:
    """Name a clip after what it was made from, so that a longer list never renames one."""
    return f"audio/{draw(origin):012x}.flac"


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


@cache
def catalogue() -> dict[str, Row]:
    """The rows of sources.csv, under each name that a list may use for them."""
    rows = read_rows(Path(__file__).with_name("sources.csv"))
    return {name: row for row in rows for name in (row["source"], *row["also"].split())}


def labelled(row: Row) -> Row:
    """With its product's name and labels. A clip's own dataset stands where the product has many."""
    if row["kind"] != "synthetic":
        return row | dict.fromkeys(FACTORS, "")
    product = catalogue()[row["source"]]
    labels = {name: product[name] for name in ("source", *FACTORS)}
    return row | labels | {"dataset": product["dataset"] or _public(row.get("dataset", ""))}


def _public(dataset: str) -> str:
    """A label that only repeats a voice's or a system's name says nothing."""
    return "" if dataset in ("kokoro", "cori", "john") else dataset


def write_manifest(path: Path, rows: Iterable[Row], columns: tuple[str, ...] = COLUMNS) -> None:
    partial = path.with_suffix(".part")
    with partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    partial.replace(path)
