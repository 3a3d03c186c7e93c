"""Rebuild the recorded clips and their manifests from a list of origins (see docs/data.md)."""

import argparse
import io
import subprocess
import sys
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
import soxr
from clips import (
    ORIGINS,
    Row,
    clip_path,
    is_generated,
    listed_rows,
    prepare,
    read_rows,
    write_clip,
    write_manifest,
)

from trace_cli.audio.activity import Samples
from trace_cli.audio.windows import SAMPLE_RATE

CUT_SECONDS = 5.0
HEADERLESS = {".g722": "g722", ".gsm": "gsm"}
# Sources of more.csv that the corpus manifest lacks: name there -> (name, architecture, dataset).
FURTHER_SOURCES = {
    "mimic3-bn-multi-low": ("mimic3-bengali", "vits", "openslr-37"),
    "mimic3-en-us-cmu-arctic-low": ("mimic3-cmu-arctic", "vits", "cmu-arctic"),
    "festival-czech-pooled": ("festival-czech", "diphone", ""),
    "glow-speak-pooled": ("glow-speak", "glow-tts", ""),
    "neural-hmm-lj-overflow-paper": ("neural-hmm-lj-overflow-paper", "neural-hmm", "ljspeech"),
    "neural-hmm-nh2-hifigan": ("neural-hmm-nh2-hifigan", "neural-hmm", "ljspeech"),
    "tacotron2-kth": ("tacotron2-kth", "tacotron2", "ljspeech"),
    "grad-tts-cfm-matcha-paper": ("grad-tts-cfm-matcha-paper", "grad-tts", "ljspeech"),
    "diffgan-tts-naive-vctk": ("diffgan-tts-naive-vctk", "diffgan-tts", "vctk"),
    "comprehensive-transformer-tts-vctk": ("comprehensive-transformer-tts-vctk", "", "vctk"),
    "copysynth-lj-overflow-paper": ("hifigan-ljspeech-resynthesis", "hifigan", ""),
    "vocos-encodec-resynth": ("vocos-encodec-resynthesis", "vocos", ""),
    "univnet-c16-maum": ("univnet-c16-resynthesis", "univnet", ""),
    "univnet-c32-maum": ("univnet-c32-resynthesis", "univnet", ""),
} | {
    f"mostest-aishell3-{vocoder}": (f"{vocoder}-aishell3-resynthesis", vocoder, "")
    for vocoder in ("bigvgan", "cfvoc", "hifigan", "rfwave", "vocos", "wavefm")
}


@lru_cache(maxsize=1)
def load(origin: str, clones: Path, root: Path) -> tuple[Samples, str, int]:
    """The samples, codec and rate of `debian:package:path` or `owner/repo@commit:path`."""
    place, path = origin.split(":", 1)
    if place == "debian":
        data = (root / path.split(":", 1)[1].lstrip("/")).read_bytes()
    else:
        repository, commit = place.split("@")
        command = ["git", "-C", str(clones / repository), "cat-file", "blob", f"{commit}:{path}"]
        data = subprocess.run(command, capture_output=True, check=True).stdout
    # Not trace_cli's decoder, which refuses the headerless formats of telephone prompts.
    with av.open(io.BytesIO(data), "r", format=HEADERLESS.get(Path(path).suffix)) as container:
        stream = container.streams.audio[0]
        to_float = av.AudioResampler(format="fltp")
        blocks = [
            block.to_ndarray().mean(axis=0)
            for frame in container.decode(stream)
            for block in to_float.resample(frame)
        ]
        codec, rate = stream.codec_context.codec.canonical_name, stream.rate
    return soxr.resample(np.concatenate(blocks), rate, SAMPLE_RATE), codec, rate


def build(row: Row, clones: Path, root: Path, out: Path) -> Row | None:
    origin, _, start = row["origin"].partition("#t=")
    try:
        samples, codec, rate = load(origin, clones, root)
    except (OSError, ValueError, subprocess.CalledProcessError, av.FFmpegError):
        print(f"unreadable: {row['origin']}", file=sys.stderr)
        return None
    if start:
        samples = samples[int(float(start) * SAMPLE_RATE) :][: int(CUT_SECONDS * SAMPLE_RATE)]
    clip = prepare(samples)
    if clip is None:
        print(f"too short: {row['origin']}", file=sys.stderr)
        return None
    path = clip_path(row["source"], row["origin"])
    if not (out / path).exists():
        write_clip(out / path, clip)
    return row | {"path": path, "original_codec": codec, "original_rate": str(rate)}


def more_rows(corpus: Path) -> list[Row]:
    """The corpus's more.csv, with the columns that its manifest has."""
    sources = FURTHER_SOURCES | {
        row["source"]: (row["source"], row["architecture"], row["dataset"])
        for row in read_rows(corpus / "manifest.csv")
    }
    rows = []
    for row in read_rows(corpus / "more.csv"):
        source, architecture, dataset = sources.get(row["source"], (row["source"], "", ""))
        labels = {"source": source, "architecture": architecture, "dataset": dataset}
        rows.append(row | labels | {"group": row["speaker"], "manifest": "more"})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="folder for the clips and manifests")
    parser.add_argument("--clones", type=Path, required=True, help="holds OWNER/REPO clones")
    parser.add_argument("--root", type=Path, default=Path("/"), help="root of Debian packages")
    parser.add_argument("--origins", type=Path, default=ORIGINS)
    parser.add_argument("--corpus", type=Path, help="corpus folder, to build its more.csv too")
    args = parser.parse_args()

    manifests = defaultdict(list)
    for row in read_rows(args.origins) + (more_rows(args.corpus) if args.corpus else []):
        if not is_generated(row):
            manifests[row["manifest"]].append(row)
    args.out.mkdir(parents=True, exist_ok=True)
    missing = 0
    for name, rows in manifests.items():
        path = args.out / f"{name}.csv"
        done = {row["path"]: row for row in listed_rows(path)}
        built = []
        for row in rows:
            earlier = done.get(clip_path(row["source"], row["origin"]))
            if earlier and (args.out / earlier["path"]).exists():
                built.append(earlier | row)
            elif fresh := build(row, args.clones, args.root, args.out):
                built.append(fresh)
        generated = [row for row in listed_rows(path) if is_generated(row)]
        write_manifest(path, built + generated)
        missing += len(rows) - len(built)
        print(f"{path}: {len(built)} of {len(rows)} clips")
    sys.exit(1 if missing else 0)


if __name__ == "__main__":
    main()
