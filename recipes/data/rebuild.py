"""Rebuild the recorded clips and their manifests from the list of origins (see docs/data.md)."""

import argparse
import io
import os
import shutil
import subprocess
import sys
from collections import Counter
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
import soxr
from clips import Row, clip_path, labelled, prepare, read_rows, write_clip, write_manifest

from trace_cli.audio.activity import Samples
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.corpora.clip import place_of

HEADERLESS = {".g722": "g722", ".gsm": "gsm"}
CUT_SECONDS = 5.0
# A long recording may open with a jingle, so its clip starts later.
LONG_SECONDS, LATE_SECONDS = 40, 15


@lru_cache(maxsize=1)
def original(origin: str, clones: Path, root: Path) -> bytes:
    """The file that `debian:package:path` or `owner/repo@commit:path` names."""
    place, path = origin.split(":", 1)
    if place == "debian":
        return (root / path.split(":", 1)[1].lstrip("/")).read_bytes()
    repository, commit = place.split("@")
    command = ["git", "-C", str(clones / repository), "cat-file", "blob", f"{commit}:{path}"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def decoded(data: bytes, suffix: str, start: float | None, seconds: float) -> Samples:
    # Not trace_cli's decoder, which refuses the headerless formats of telephone prompts.
    with av.open(io.BytesIO(data), "r", format=HEADERLESS.get(suffix)) as container:
        stream, to_float = container.streams.audio[0], av.AudioResampler(format="fltp")
        if start is None:
            start = LATE_SECONDS if (container.duration or 0) > LONG_SECONDS * av.time_base else 0
        first, last = (int(time * stream.codec_context.sample_rate) for time in (start, start + seconds))
        blocks, length = [], 0
        for frame in container.decode(stream):
            blocks += [block.to_ndarray().mean(axis=0) for block in to_float.resample(frame)]
            if (length := length + frame.samples) >= last:
                break
        return soxr.resample(
            np.concatenate(blocks)[first:last], stream.codec_context.sample_rate, SAMPLE_RATE
        )


def build(row: Row, seconds: float, args: argparse.Namespace) -> Row | None:
    origin, _, start = row["origin"].partition("#t=")
    path, suffix = clip_path(f"{row['origin']} {seconds}"), Path(origin).suffix
    try:
        if not (args.out / path).exists():
            span = (float(start), CUT_SECONDS) if start else (None, seconds + 3)
            clip = prepare(decoded(original(origin, args.clones, args.root), suffix, *span), seconds)
            if clip is None:
                raise ValueError("under 1.5 s of sound")
            write_clip(args.out / path, clip)
        whole = args.out / "originals" / Path(path).with_suffix(suffix).name
        if row["split"] == "eval" and not start and suffix not in HEADERLESS and not whole.exists():
            whole.write_bytes(original(origin, args.clones, args.root))
    except (OSError, ValueError, IndexError, subprocess.CalledProcessError, av.FFmpegError) as error:
        print(f"left out: {row['origin']} ({error})", file=sys.stderr)
        return None
    return labelled(row | {"path": path, "subset": row["voice"] or row["detail"]})


def seconds_for(clips: int) -> int:
    """An origin with few clips gives more of each."""
    return 12 if clips <= 3 else 8 if clips <= 6 else 4


def base_rows(corpus: Path, out: Path) -> list[Row]:
    """The base corpus under the products' names. A system that it keeps as an unknown moves to train."""
    rows = read_rows(corpus / "manifest.csv")
    trained = {row["source"] for row in rows if row["split"] == "train"}
    for row in rows:
        row["path"] = os.path.relpath(corpus / row["path"], out)
        row["origin"] = row["origin"] or f"generated:{row['source']}:{Path(row['path']).stem}"
        if row["kind"] == "synthetic" and row["source"] not in trained:
            row["split"] = "train"
    return list(map(labelled, rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="folder for the clips and manifests")
    parser.add_argument("--clones", type=Path, required=True, help="holds OWNER/REPO clones")
    parser.add_argument("--corpus", type=Path, required=True, help="the base corpus's folder")
    parser.add_argument("--root", type=Path, default=Path("/"), help="root of Debian packages")
    parser.add_argument("--origins", type=Path, default=Path(__file__).with_name("origins.csv"))
    args = parser.parse_args()

    (args.out / "originals").mkdir(parents=True, exist_ok=True)
    for folder in ("noise", "rir"):
        shutil.copytree(
            args.corpus / folder, args.out / folder, copy_function=shutil.copyfile, dirs_exist_ok=True
        )
    write_manifest(args.out / "base.csv", base_rows(args.corpus, args.out))

    rows = read_rows(args.origins)
    sizes = Counter((row["source"], place_of(row["origin"])) for row in rows)
    clips = (build(row, seconds_for(sizes[row["source"], place_of(row["origin"])]), args) for row in rows)
    built = list(filter(None, clips))
    write_manifest(args.out / "wild.csv", built)
    print(f"{len(built)} of {len(rows)} clips")
    sys.exit(len(built) < len(rows))


if __name__ == "__main__":
    main()
