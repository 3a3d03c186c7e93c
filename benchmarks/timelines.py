"""Inserts found and segments imagined, through `tracecli scan`, on held-out origins (see docs/results.md).

An insert replaces nothing, starts at a random moment and has its host's level.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from scipy.stats import chi2
from wild import POPULAR, Row, cell, eval_rows, is_research, tracecli

from trace_cli import Scanner
from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import LEVEL, SAMPLE_RATE
from trace_cli.metrics import binomial_interval
from trace_cli.model.folder import STREAM_RATE
from trace_cli.verdict import SYNTHETIC_OUTCOMES, Segment, Verdict, from_json

HOST_SECONDS = 20
JOINED_SECONDS = 120
EDGE_SECONDS = 1.0


@dataclass(frozen=True)
class Trial:
    """A recording, and where its insert lies if it has one."""

    samples: np.ndarray
    kind: str
    start: float = 0.0
    end: float = 0.0


def levelled(samples: np.ndarray) -> np.ndarray:
    return samples * (LEVEL / max(float(samples.std()), 1e-6))


def joined(rows: list[Row], rng: np.random.Generator, seconds: float) -> np.ndarray:
    """Up to `seconds` of the clips, speaker by speaker, none twice."""
    speakers = grouped((rows[index] for index in rng.permutation(len(rows))), lambda row: row["group"])
    pieces: list[np.ndarray] = []
    for row in (row for own in speakers for row in own):
        if sum(map(len, pieces)) < seconds * SAMPLE_RATE:
            pieces.append(levelled(read_samples(row["path"])))
    return np.concatenate(pieces)[: round(seconds * SAMPLE_RATE)]


def grouped(rows: Iterable[Row], key: Callable[[Row], object]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def passage(row: Row, rng: np.random.Generator, seconds: float) -> np.ndarray:
    start = rng.uniform(0, max(0, float(row["seconds"]) - seconds))
    return levelled(read_samples(row["path"], start, start + seconds))


def with_insert(host: np.ndarray, insert: np.ndarray, kind: str, rng: np.random.Generator) -> Trial:
    at = int(rng.uniform(0.1, 0.9) * len(host))
    samples = np.concatenate([host[:at], levelled(insert), host[at:]])
    return Trial(samples, kind, at / SAMPLE_RATE, (at + len(insert)) / SAMPLE_RATE)


def inserts(clips: list[Row], long: list[Row], seconds: float, host_seconds: float = HOST_SECONDS):
    """Popular systems and others in turn. Hosts are passages of long recordings, or an origin's clips."""
    rng = np.random.default_rng([0, int(seconds)])
    people = grouped((row for row in clips if row["kind"] == "human"), cell)
    machines = [row for row in clips if row["kind"] == "synthetic" and not is_research(row)]
    long = [row for row in long if float(row["seconds"]) >= host_seconds]
    turns = {
        kind: cycle(grouped(rows, lambda row: row["source"]))
        for kind, rows in (
            ("popular", [row for row in machines if row["source"] in POPULAR]),
            ("other", [row for row in machines if row["source"] not in POPULAR]),
        )
    }
    for kind in cycle(["popular", "popular", "other"]):
        origins = grouped(next(turns[kind]), cell)
        insert = joined(origins[rng.integers(len(origins))], rng, seconds)
        host = joined(people[rng.integers(len(people))], rng, host_seconds) if rng.random() < 0.5 else []
        if len(host) < host_seconds * SAMPLE_RATE:
            host = passage(long[rng.integers(len(long))], rng, host_seconds)
        if len(insert) == seconds * SAMPLE_RATE:
            yield with_insert(host, insert, kind, rng)


def own_voices(clips: list[Row]) -> Iterator[Trial]:
    """3 to 5 s from a system, amid up to 20 s of the person whose speaker label it has at the same origin."""
    rng = np.random.default_rng(0)
    for rows in grouped((row for row in clips if row["group"]), lambda row: (cell(row)[1], row["group"])):
        people = [row for row in rows if row["kind"] == "human"]
        machines = (r for r in rows if r["kind"] == "synthetic" and r["architecture"] != "resynthesis")
        for own in grouped(machines, cell) if people else ():
            host, insert = joined(people, rng, HOST_SECONDS), joined(own, rng, 5)
            if len(host) >= len(insert) >= 3 * SAMPLE_RATE:
                yield with_insert(host, insert, "all", rng)


def joins(clips: list[Row]) -> Iterator[Trial]:
    """Every clip of a person once, so that the speaker and the recording chain change every few seconds."""
    rng, people = np.random.default_rng(0), [row for row in clips if row["kind"] == "human"]
    samples = joined([row | {"group": ""} for row in people], rng, 1e5)
    for part in np.array_split(samples, max(1, len(samples) // (JOINED_SECONDS * SAMPLE_RATE))):
        yield Trial(part, "joins")


def recordings(long: list[Row]) -> Iterator[Trial]:
    return (Trial(read_samples(row["path"]), row["subset"]) for row in long)


def trials_by_part(clips: list[Row], long: list[Row]) -> dict[str, tuple[Iterable[Trial], str]]:
    """Each part's recordings, and the channel that they go through."""
    some = partial(inserts, clips, long)
    return {
        "5s": (islice(some(5), 150), "clean"),
        "2s": (islice(some(2), 120), "clean"),
        "5s-opus": (islice(some(5), 75), "opus"),
        "5s-telephone": (islice(some(5), 75), "telephone"),
        "5s-in-2-minutes": (islice(some(5, 115), 24), "clean"),
        "own-voice": (own_voices(clips), "clean"),
        "recordings": (recordings(long), "clean"),
        "joins": (joins(clips), "clean"),
        "joins-telephone": (islice(joins(clips), 6), "telephone"),
        "joins-opus": (islice(joins(clips), 6), "opus"),
    }


def write(path: Path, trial: Trial, condition: str) -> Path:
    samples = Degrader()(trial.samples.astype(np.float32), condition, seed=0)
    wavfile.write(path, SAMPLE_RATE, (samples.clip(-1, 1) * 32767).astype(np.int16))
    return path


def flagged(verdict: Verdict) -> list[Segment]:
    return [segment for segment in verdict.segments if segment.verdict in SYNTHETIC_OUTCOMES]


def share(hits: list[bool]) -> str:
    low, high = (100 * bound for bound in binomial_interval(sum(hits), len(hits)))
    return f"{100 * np.mean(hits):.0f} ({low:.0f}–{high:.0f}) of {len(hits)}"


def report_inserts(title: str, results: list[tuple[Trial, Verdict]]) -> None:
    found, placed, covered, strays = [], [], [], 0
    for trial, verdict in results:
        over = [s for s in flagged(verdict) if s.start < trial.end and s.end > trial.start]
        errors = [abs(over[0].start - trial.start), abs(over[-1].end - trial.end)] if over else []
        found.append(bool(over))
        placed.append(bool(over) and max(errors) <= EDGE_SECONDS)
        if over:
            covered += [errors[0] <= over[0].start_uncertainty, errors[1] <= over[-1].end_uncertainty]
        strays += len(flagged(verdict)) - len(over)
    print(
        f"{title}: found {share(found)}; with both edges {share(placed)}; "
        f"called human {share([verdict.verdict == 'human' for _, verdict in results])}; "
        f"edges within their uncertainty {sum(covered)} of {len(covered)}; false segments {strays}",
        flush=True,
    )


def streamed(title: str, trials: list[Trial], paths: list[Path], scanner: Scanner) -> tuple[int, float]:
    """People, as streams, whose last records are those of files. Gives the false alarms and the hours."""
    verdicts, alarms = [], []
    for path in paths:
        *chunks, verdict = scanner.stream(path.read_bytes())
        verdicts.append(verdict)
        alarms.append(any(chunk.running.verdict == "synthetic" for chunk in chunks))
    for kind in sorted({trial.kind for trial in trials}):
        own = [verdict for trial, verdict in zip(trials, verdicts, strict=True) if trial.kind == kind]
        print(
            f"{title}, {kind}: {sum(len(flagged(v)) for v in own)} false segments in {hours_of(own):.2f} h; "
            f"called human {share([verdict.verdict == 'human' for verdict in own])}"
        )
    print(f"{title}: {sum(alarms)} false alarms as streams", flush=True)
    return sum(alarms), hours_of(verdicts)


def hours_of(verdicts: list[Verdict]) -> float:
    return sum(verdict.audio.speech_seconds for verdict in verdicts) / 3600


def save_rate(folder: Path, alarms: float, hours: float) -> None:
    """The most that the count allows, at 95%."""
    path = folder / "metrics.json"
    rate = {STREAM_RATE: round(chi2.ppf(0.95, 2 * alarms + 2) / 2 / hours, 1)}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | rate, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda text: Path(text).absolute(), help="built by recipes/data")
    parser.add_argument("--model", required=True, help="one that was not fitted on eval")
    parser.add_argument("--parts", nargs="+")
    parser.add_argument(
        "--save-rate", type=Path, metavar="MODEL", help="add streams' rate to its metrics.json"
    )
    args = parser.parse_args()
    parts = trials_by_part(eval_rows(args.corpus / "wild.csv"), eval_rows(args.corpus / "long.csv"))
    counts = []
    for part in args.parts or parts:
        with tempfile.TemporaryDirectory() as name:
            trials, condition, library = list(parts[part][0]), parts[part][1], Path(name, "library")
            paths = [write(Path(name, f"{n}.wav"), trial, condition) for n, trial in enumerate(trials)]
            if not trials[0].end:
                counts.append(streamed(part, trials, paths, Scanner(args.model, library=library)))
                continue
            lines = tracecli("scan", *paths, "--model", args.model, "--library", library).splitlines()
        results = list(zip(trials, map(from_json, lines), strict=True))
        for kind in sorted({trial.kind for trial in trials} | {"all"}):
            report_inserts(f"{part}, {kind}", [pair for pair in results if kind in (pair[0].kind, "all")])
    if args.save_rate:
        save_rate(args.save_rate, *np.sum(counts, 0))


if __name__ == "__main__":
    main()
