"""How well `tracecli scan` finds synthetic inserts in human speech, and how often it imagines one.

    python benchmarks/splices.py corpus/manifest.csv --split eval --model MODEL [--human LONG_RECORDING...]

Hosts and inserts are clips of the split, joined end to end. A host keeps to one human corpus, and to one
speaker for as long as that speaker has clips. An insert replaces nothing, and starts at a random moment.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import wave
from collections import defaultdict
from pathlib import Path

import numpy as np

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import LEVEL, SAMPLE_RATE
from trace_cli.corpora.clip import Clip
from trace_cli.corpora.reading import read_corpus
from trace_cli.metrics import binomial_interval
from trace_cli.verdict import SYNTHETIC_OUTCOMES, Segment, Verdict, read_verdicts

EDGE_SECONDS = 2.0


def joined(clips: list[Clip], rng: np.random.Generator, seconds: float = np.inf) -> np.ndarray:
    """Up to `seconds` of the clips at one level, speaker by speaker, none twice."""
    groups = defaultdict(list)
    for index in rng.permutation(len(clips)):
        groups[clips[index].group].append(clips[index])
    pieces, length = [], 0
    for clip in (clip for group in groups.values() for clip in group):
        samples = read_samples(clip.path)
        pieces.append(samples * (LEVEL / max(float(samples.std()), 1e-6)))
        if (length := length + len(samples)) >= seconds * SAMPLE_RATE:
            return np.concatenate(pieces)[: round(seconds * SAMPLE_RATE)]
    return np.concatenate(pieces)


def write(path: Path, samples: np.ndarray, condition: str) -> None:
    samples = Degrader()(samples.astype(np.float32), condition, seed=0)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())


def scanned(paths: list[Path], model: str, folder: Path) -> list[Verdict]:
    out = Path(tempfile.mkdtemp(dir=folder)) / "verdicts.jsonl"
    options = ["--out", out, "--model", model, "--library", folder / "library"]
    subprocess.run(
        [sys.executable, "-m", "trace_cli", "scan", *paths, *options], check=True, stdout=sys.stderr
    )
    return list(read_verdicts(out))


def flagged(verdict: Verdict) -> list[Segment]:
    return [segment for segment in verdict.segments if segment.verdict in SYNTHETIC_OUTCOMES]


def share(hits: list[bool]) -> dict[str, object]:
    interval = [round(float(bound), 3) for bound in binomial_interval(sum(hits), len(hits))]
    return {
        "count": sum(hits),
        "of": len(hits),
        "rate": round(sum(hits) / len(hits), 3),
        "interval": interval,
    }


def measure_inserts(
    sources: dict[str, dict[str, list[Clip]]], options: argparse.Namespace, folder: Path
) -> dict:
    rng = np.random.default_rng(options.seed)
    people, machines = (list(sources[kind].values()) for kind in ("human", "synthetic"))
    order = rng.permutation(len(machines))
    made: list[tuple[Path, float, str]] = []
    for trial in range(10 * options.inserts):
        clips = machines[order[trial % len(machines)]]
        host = joined(people[rng.integers(len(people))], rng, options.host_seconds)
        insert = joined(clips, rng, options.insert_seconds)
        if len(host) + len(insert) < round((options.host_seconds + options.insert_seconds) * SAMPLE_RATE):
            continue
        at = int(rng.integers(4 * SAMPLE_RATE, len(host) - 4 * SAMPLE_RATE))
        write(
            path := folder / f"insert-{trial}.wav",
            np.concatenate([host[:at], insert, host[at:]]),
            options.condition,
        )
        made.append((path, at / SAMPLE_RATE, clips[0].source))
        if len(made) == options.inserts:
            break
    found, placed, strays, missed = [], [], 0, defaultdict(int)
    for (_, start, source), verdict in zip(
        made, scanned([m[0] for m in made], options.model, folder), strict=True
    ):
        end = start + options.insert_seconds
        over = [segment for segment in flagged(verdict) if segment.start < end and segment.end > start]
        found.append(bool(over))
        placed.append(bool(over) and max(abs(over[0].start - start), abs(over[-1].end - end)) <= EDGE_SECONDS)
        strays += len(flagged(verdict)) - len(over)
        missed[source] += not over
    return {
        "found": share(found),
        "found_with_edges_within_2_s": share(placed),
        "false_segments_in_hosts": strays,
        "missed_by_source": {source: count for source, count in sorted(missed.items()) if count},
    }


def measure_people(paths: list[Path], model: str, folder: Path) -> dict:
    verdicts = scanned(paths, model, folder)
    hours = sum(verdict.audio.speech_seconds for verdict in verdicts if verdict.audio) / 3600
    false = {Path(verdict.path).name: flagged(verdict) for verdict in verdicts}
    count = sum(map(len, false.values()))
    return {
        "recordings": len(verdicts),
        "speech_hours": round(hours, 2),
        "false_segments": count,
        "false_segments_per_two_hours": round(2 * count / hours, 2),
        "where": {
            name: [(s.start, s.end, s.log10_lr) for s in segments]
            for name, segments in false.items()
            if segments
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=Path, nargs="+", metavar="MANIFEST")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--model", required=True, help="one that was not fitted on the split")
    parser.add_argument(
        "--human", type=Path, nargs="*", default=[], help="more all-human recordings or folders"
    )
    parser.add_argument("--inserts", type=int, default=100)
    parser.add_argument("--insert-seconds", type=float, default=6.0)
    parser.add_argument("--host-seconds", type=float, default=30.0)
    parser.add_argument("--condition", default="clean", help="applied after splicing, such as telephone")
    parser.add_argument("--only", choices=["inserts", "human"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    sources: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in read_corpus(options.corpora, [options.split]):
        sources[clip.kind][clip.source].append(clip)
    results = {"settings": vars(options)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only != "human":
            results["inserts"] = measure_inserts(sources, options, folder)
        if options.only != "inserts":
            paths = [
                folder / f"{number}-{Path(source).name}.wav" for number, source in enumerate(sources["human"])
            ]
            for path, clips in zip(paths, sources["human"].values(), strict=True):
                write(path, joined(clips, np.random.default_rng(options.seed)), options.condition)
            results["human_corpora_joined"] = measure_people(paths, options.model, folder)
            if options.human:
                results["human_recordings"] = measure_people(options.human, options.model, folder)
    print(json.dumps(results, indent=1, default=str))


if __name__ == "__main__":
    main()
