"""Which published files declare synthetic origin, by their label, and what reading marks costs.

python benchmarks/marks.py wild.csv ORIGINALS

ORIGINALS holds each clip's file as published, under the clip's stem. The cost is the CPU time of the mark
readers alone, against that of a whole scan of a sample of the same files.
"""

import argparse
import csv
import time
from collections import Counter
from pathlib import Path

import av

from trace_cli import Scanner
from trace_cli.audio.info import AudioInfo
from trace_cli.audio.marks import add_embedded_marks
from trace_cli.audio.tags import with_tags


def marks_of(path: Path) -> tuple[AudioInfo, float]:
    info = AudioInfo()
    with path.open("rb") as file:
        with av.open(file) as container:
            fields = [
                item for each in (container, *container.streams.audio) for item in each.metadata.items()
            ]
        began = time.process_time()
        info.marks = with_tags([], fields)
        add_embedded_marks(info, file, "", whole=True, checkpoint=lambda: None)
    return info, time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("originals", type=Path)
    parser.add_argument("--every", type=int, default=20, help="Scan every nth file.")
    arguments = parser.parse_args()
    with arguments.manifest.open() as file:
        rows = {Path(row["path"]).stem: row for row in csv.DictReader(file)}
    paths = sorted(path for path in arguments.originals.iterdir() if path.stem in rows)
    counts: Counter[tuple[str, ...]] = Counter()
    spent = 0.0
    for path in paths:
        (info, seconds), row = marks_of(path), rows[path.stem]
        spent += seconds
        counts[row["kind"],] += 1
        for mark in info.marks:
            if mark.kind == "c2pa":
                what = f"{mark.signer}, declares {mark.declares_synthetic}, intact {mark.intact}"
                counts[row["kind"], row["source"], what] += 1
            elif mark.declares_synthetic:
                counts[row["kind"], row["source"], f"tag {mark.name}"] += 1
        counts[row["kind"], "declared"] += any(mark.declares_synthetic for mark in info.marks)
    for key, count in sorted(counts.items()):
        print(f"{count:6}", *key, sep="  ")
    print(f"marks: {1000 * spent / len(paths):.2f} ms a file")
    sample = paths[:: arguments.every]
    for model in ("lite", "default"):
        scanner = Scanner(model)
        list(scanner.scan(sample[0]))
        began = time.process_time()  # leaves out decoding, so the share is an upper bound
        list(scanner.scan(sample))
        each = (time.process_time() - began) / len(sample)
        print(f"{model}: {1000 * each:.0f} ms a file; marks add {spent / len(paths) / each:.2%}")


if __name__ == "__main__":
    main()
