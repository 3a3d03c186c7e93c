"""What `train --from` gains from 200 clips of held-out material, through the commands (see docs/training.md).

The clips are the wild corpus's eval ones, so the model must be a test fit. Half are people.
"""

import argparse
import csv
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from scipy.signal import fftconvolve
from wild import (
    POPULAR,
    Row,
    accused,
    cell,
    cleared,
    eval_rows,
    evaluated,
    is_research,
    named_rightly,
    report,
    tracecli,
)

from trace_cli import metrics
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.corpora.splitting import draw

TAUGHT, TESTED = 100, 130  # clips of each kind


def through(
    name: str, change: Callable[[np.ndarray], np.ndarray], rows: list[Row], folder: Path
) -> list[Row]:
    (folder := folder / name).mkdir(exist_ok=True)
    for row in rows:
        if not (path := folder / f"{Path(row['path']).stem}.wav").exists():
            samples = change(read_samples(row["path"], 0, 4))
            wavfile.write(path, SAMPLE_RATE, (20000 * samples / np.abs(samples).max()).astype(np.int16))
    return [row | {"path": str(folder / f"{Path(row['path']).stem}.wav")} for row in rows]


def room(samples: np.ndarray) -> np.ndarray:
    """One place in one room: the echo falls by 60 dB in 0.6 s, and is as strong as the direct sound."""
    length = int(0.6 * SAMPLE_RATE)
    response = np.random.default_rng(0).standard_normal(length) * np.logspace(0, -3, length)
    response[0] = np.linalg.norm(response)
    return fftconvolve(samples, response)[: len(samples)]


def codec2(samples: np.ndarray) -> np.ndarray:
    """A radio's vocoder at 3.2 kb/s, which rebuilds every voice, and which the test fit has not met."""
    raw = f"-f f32le -ar {SAMPLE_RATE} -ac 1"
    data = (0.5 * samples / np.abs(samples).max()).astype("<f4").tobytes()
    for options in (f"{raw} -i - -ar 8000 -c:a libcodec2 -mode 3200 -f codec2 -", f"-f codec2 -i - {raw} -"):
        command = ["ffmpeg", "-v", "error", *options.split()]
        data = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    return np.frombuffer(data, "<f4")


def halves(rows: list[Row], unit: Callable[[Row], str]) -> tuple[list[Row], list[Row]]:
    """Clips to teach and clips to test, which share no unit."""
    rows = sorted(rows, key=lambda row: draw(row["origin"]))
    kinds = [[row for row in rows if row["kind"] == kind] for kind in ("human", "synthetic")]
    taught = [row for own in kinds for row in [r for r in own if draw(unit(r)) < 0.5][:TAUGHT]]
    return taught, [row for own in kinds for row in [r for r in own if draw(unit(r)) >= 0.5][:TESTED]]


def adapt(rows: list[Row], base: str, out: Path) -> None:
    columns = ["path", "source", "kind", "origin", "split"]
    with (manifest := out.with_suffix(".csv")).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row | {"split": "train"} for row in rows)
    print(tracecli("train", "default", "--from", base, "--data", manifest, "--out", out))


def eer(rows: list[Row]) -> float:
    rows = [row for row in rows if row["got synthetic_score"]]
    scores = np.array([float(row["got synthetic_score"]) for row in rows])
    return 100 * float(metrics.eer(scores, np.array([row["kind"] == "synthetic" for row in rows])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda text: Path(text).absolute(), help="built by recipes/data")
    parser.add_argument("--model", required=True)
    parser.add_argument("--materials", nargs="+", default=["room", "codec2", "research"])
    args = parser.parse_args()
    wild = [row for row in eval_rows(args.corpus / "wild.csv") if row["kind"] != "nonspeech"]
    ordinary, laboratories = (
        [row for row in wild if not is_research(row)],
        {cell(r)[1] for r in wild if is_research(r)},
    )
    by_origin = halves(ordinary, lambda row: cell(row)[1])
    materials = {
        "room": lambda: [through("room", room, rows, args.corpus) for rows in by_origin],
        "codec2": lambda: [through("codec2", codec2, rows, args.corpus) for rows in by_origin],
        # These come from six origins, so only recordings, by their names, are held out.
        "research": lambda: halves(
            [r for r in wild if is_research(r) or (r["kind"] == "human" and cell(r)[1] in laboratories)],
            lambda row: Path(row["origin"]).stem,
        ),
    }
    for material in args.materials:
        taught, tested = materials[material]()
        origins = {cell(row)[1] for row in taught}
        elsewhere = [row for row in ordinary if cell(row)[1] not in origins]
        with tempfile.TemporaryDirectory() as name:
            adapt(taught, args.model, adapted := Path(name, "adapted"))
            for title, model in ("before", args.model), ("after", adapted):
                options, title = argparse.Namespace(corpus=args.corpus, model=model), f"{material}, {title}"
                there, rest = (evaluated(rows, options, "clean") for rows in (tested, elsewhere))
                print(f"{title}: {len(taught)} taught, {len(there)} tested")
                print(f"{title}: EER {eer(there):.1f}; elsewhere {eer(rest):.1f}")
                for where, rows in ("there", there), ("elsewhere", rest):
                    people, machines = ([r for r in rows if r["kind"] == k] for k in ("human", "synthetic"))
                    report(f"{title}, {where}: people called synthetic", people, accused)
                    report(f"{title}, {where}: people called human", people, cleared)
                    report(f"{title}, {where}: machines called synthetic", machines, accused)
                report(
                    f"{title}, elsewhere: popular named",
                    [r for r in rest if r["source"] in POPULAR],
                    named_rightly,
                )


if __name__ == "__main__":
    main()
