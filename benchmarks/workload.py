"""Build audio to time from a corpus: many short files in mixed formats, a long one, and one of 5 s."""

import argparse
import json
import random
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

import av
import numpy as np

from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.corpora.reading import read_corpus

# By suffix: codec, sample rate, layout, bits a second.
FORMATS = {
    "wav": ("pcm_s16le", 22050, "mono", 0),
    "flac": ("flac", 16000, "mono", 0),
    "mp3": ("libmp3lame", 44100, "stereo", 128_000),
    "m4a": ("aac", 44100, "mono", 64_000),
    "opus": ("libopus", 48000, "mono", 32_000),
}
# The encoders' quickest settings, which do not change the cost of decoding.
OPTIONS = {
    "flac": {"compression_level": "2"},
    "libmp3lame": {"compression_level": "7", "reservoir": "0"},  # with one, PyAV 19.2 fails to flush
    "aac": {"aac_coder": "fast"},
    "libopus": {"compression_level": "2"},
}


def write(path: Path, pieces: Iterable[np.ndarray]) -> float:
    """Returns the seconds written."""
    codec, rate, layout, bit_rate = FORMATS[path.suffix[1:]]
    path.parent.mkdir(parents=True, exist_ok=True)
    written = 0
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, OPTIONS.get(codec), layout=layout, bit_rate=bit_rate)
        for piece in pieces:
            frame = av.AudioFrame.from_ndarray(piece[None], "flt", "mono")
            frame.rate, frame.pts = SAMPLE_RATE, written
            container.mux(stream.encode(frame))
            written += len(piece)
        container.mux(stream.encode(None))
    return written / SAMPLE_RATE


def first_seconds(clips: Iterator[np.ndarray], seconds: float) -> Iterator[np.ndarray]:
    """Clips end to end, with no pauses that a scan could skip."""
    left = round(seconds * SAMPLE_RATE)
    while left:
        yield (piece := next(clips)[:left])
        left -= len(piece)


def build(manifest: Path, folder: Path, files: int, minutes: float) -> None:
    paths = [clip.path for clip in read_corpus([manifest]) if clip.kind != "nonspeech"]
    random.Random(0).shuffle(paths)
    clips = map(read_samples, cycle(paths))
    names = [f"{index:05}.{suffix}" for index, suffix in zip(range(files), cycle(FORMATS))]
    short = {name: write(folder / "short" / name, [next(clips)]) for name in names}
    long = write(folder / "long.mp3", first_seconds(clips, 60 * minutes))
    write(folder / "one.wav", first_seconds(clips, 5))
    (folder / "workload.json").write_text(json.dumps({"short": short, "long": long}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--minutes", type=float, default=60)
    arguments = parser.parse_args()
    if arguments.folder.exists():
        parser.error(f"{arguments.folder} exists already")
    build(arguments.manifest, arguments.folder, arguments.files, arguments.minutes)
