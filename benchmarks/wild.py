"""A model's verdicts on the wild corpus's held-out origins, through the command (see docs/results.md)."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from trace_cli import metrics
from trace_cli.bundled import model_folder
from trace_cli.corpora.clip import FACTORS, place_of
from trace_cli.model.settings import ModelSettings
from trace_cli.verdict import SYNTHETIC_OUTCOMES

Row = dict[str, str]  # a manifest's row, and under `got` keys what the command said of it

POPULAR = """
elevenlabs openai google-gemini google-cloud google-translate microsoft amazon-polly
kokoro piper xtts-v2 f5-tts
""".split()  # noqa: SIM905
CHANNELS = ("opus", "telephone", "noise", "room")
LARGEST_ORIGINAL = 1_000_000  # bytes


def tracecli(*arguments: object) -> str:
    command = [sys.executable, "-m", "trace_cli", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def eval_rows(manifest: Path) -> list[Row]:
    with manifest.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "eval"]
    return [row | {"path": str(manifest.parent / row["path"])} for row in rows]


def cell(row: Row) -> tuple[str, str]:
    return row["source"], place_of(row["origin"])


def some_of_each(rows: Iterable[Row], most: int) -> list[Row]:
    taken: Counter[tuple[str, str]] = Counter()
    in_order = sorted(rows, key=lambda row: row["path"])  # which is a hash
    return [row for row in in_order if taken.update([cell(row)]) or taken[cell(row)] <= most]


def evaluated(rows: list[Row], args: argparse.Namespace, *conditions: str) -> list[Row]:
    """`evaluate` gives the verdicts of `scan`, and keeps its features."""
    with tempfile.TemporaryDirectory() as name:
        manifest, scores = Path(name, "clips.csv"), Path(name, "scores.csv")
        with manifest.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("path", "source", "kind", "split")])
            csv.writer(file).writerows((row["path"], row["source"], row["kind"], "eval") for row in rows)
        options = [word for condition in conditions for word in ("--condition", condition)]
        options += ["--noise", args.corpus / "noise", "--rooms", args.corpus / "rir"]
        tracecli("evaluate", manifest, "--model", args.model, "--scores", scores, *options)
        by_path = {row["path"]: row for row in rows}
        with scores.open(newline="", encoding="utf-8-sig") as file:
            return [by_path[r["path"]] | {f"got {k}": v for k, v in r.items()} for r in csv.DictReader(file)]


def scanned(rows: list[Row], model: str, library: Path) -> list[Row]:
    lines = tracecli("scan", *(row["path"] for row in rows), "--model", model, "--library", library)
    return [
        row | {"got verdict": record["verdict"], "got source": record["source"] or ""}
        for row, record in zip(rows, map(json.loads, lines.splitlines()), strict=True)
    ]


def weights_of(rows: list[Row]) -> np.ndarray:
    """Systems weigh equally, and origins equally within a system."""
    clips = Counter(map(cell, rows))
    origins = Counter(source for source, _ in clips)
    return np.array([1 / clips[cell(row)] / origins[row["source"]] for row in rows])


def report(title: str, rows: list[Row], happened: Callable[[Row], bool]) -> None:
    """With a 95% interval from redrawing origins."""
    if not rows:
        return
    events, weights = np.array([happened(row) for row in rows]), weights_of(rows)
    places = np.unique([place_of(row["origin"]) for row in rows], return_inverse=True)[1]
    draws = np.random.default_rng(0).exponential(size=(1000, places.max() + 1))[:, places] * weights
    low, high = 100 * np.quantile(draws @ events / draws.sum(1), [0.025, 0.975])
    figure = f"{100 * np.average(events, weights=weights):.1f} ({low:.0f}–{high:.0f})"
    print(f"| {title} | {figure} | {events.sum()} of {len(rows)} | {places.max() + 1} |", flush=True)


def accused(row: Row) -> bool:
    return row["got verdict"] in SYNTHETIC_OUTCOMES


def cleared(row: Row) -> bool:
    return row["got verdict"] == "human"


def named_rightly(row: Row) -> bool:
    return row["got source"] == row["source"]


def is_research(row: Row) -> bool:
    return row["architecture"] == "resynthesis" or row["source"].startswith("asvspoof")


def report_naming(title: str, rows: list[Row]) -> None:
    report(f"{title}: named rightly", rows, named_rightly)
    report(f"{title}: named wrongly", rows, lambda row: row["got source"] not in ("", row["source"]))


def report_people(title: str, rows: list[Row]) -> None:
    report(f"{title}: called synthetic", rows, accused)
    report(f"{title}: called human", rows, cleared)


def clean(args: argparse.Namespace) -> None:
    rows = evaluated(eval_rows(args.corpus / "wild.csv"), args, "clean")
    settings = ModelSettings.from_yaml((model_folder(args.model) / "model.yaml").read_bytes())
    known = {source.name for source in settings.sources}
    people, machines = ([row for row in rows if row["kind"] == kind] for kind in ("human", "synthetic"))
    popular, speech = (
        [r for r in machines if r["source"] in POPULAR],
        [r for r in machines if not is_research(r)],
    )
    report_naming("popular systems", popular)
    report("popular systems: best guess", popular, lambda row: row["got best_guess"] == row["source"])
    report_naming("popular, cloned voices", [row for row in popular if row["subset"] == "clone"])
    for source in POPULAR:
        report(f"{source}: named rightly", [row for row in popular if row["source"] == source], named_rightly)
    report_naming("other known systems", [r for r in machines if r["source"] in known - set(POPULAR)])
    unknown = [row for row in machines if row["source"] not in known]
    report("systems left out: named", unknown, lambda row: row["got source"] != "")
    research = list(filter(is_research, machines))
    for title, group in ("popular systems", popular), ("synthetic speech", speech), ("research", research):
        report_people(title, group)
    report_people("people", people)
    report("people: no_speech", people, lambda row: row["got verdict"] == "no_speech")
    sounds = [row for row in rows if row["kind"] == "nonspeech"]
    report("music and noise: no_speech", sounds, lambda row: row["got verdict"] == "no_speech")
    closed = [row for row in machines if row["vendor"] and not (row["vocoder"] or row["architecture"])]
    report("closed systems: given a dataset", closed, lambda row: row["got dataset"] != "")
    for name in FACTORS:
        labelled = [row for row in machines if row[name]]
        report(f"{name}: given", labelled, lambda row, name=name: row[f"got {name}"] != "")
        given = [row for row in labelled if row[f"got {name}"]]
        report(f"{name}: right when given", given, lambda row, name=name: row[f"got {name}"] == row[name])
    report(
        "popular systems: vocoder given",
        [r for r in popular if r["vocoder"]],
        lambda r: r["got vocoder"] != "",
    )
    for title, group in ("popular systems", popular), ("synthetic speech", speech), ("research", research):
        sides = [[row for row in side if row["got synthetic_score"]] for side in (group, people)]
        scores = np.array([float(row["got synthetic_score"]) for side in sides for row in side])
        weights = np.concatenate([weights_of(side) for side in sides])
        eer = metrics.eer(scores, np.arange(len(scores)) < len(sides[0]), weights)
        print(f"| {title}: detection EER | {100 * float(eer):.1f} | | |")


def opus(args: argparse.Namespace) -> None:
    popular = [row for row in eval_rows(args.corpus / "wild.csv") if row["source"] in POPULAR]
    report_naming("popular systems, Opus 24k", rows := evaluated(popular, args, "opus"))
    report_people("popular systems, Opus 24k", rows)


def channels(args: argparse.Namespace) -> None:
    people = [row for row in eval_rows(args.corpus / "wild.csv") if row["kind"] == "human"]
    rows = evaluated(some_of_each(people, 5), args, *CHANNELS)
    for condition in CHANNELS:
        report_people(f"people, {condition}", [row for row in rows if row["got condition"] == condition])


def edits(args: argparse.Namespace) -> None:
    rows = evaluated(eval_rows(args.corpus / "edited-test.csv"), args, "clean")
    for edit in sorted({row["edit"] for row in rows}):
        report_people(f"people, {edit}", [r for r in rows if r["edit"] == edit and r["kind"] == "human"])
    report_people("popular systems, edited", popular := [row for row in rows if row["source"] in POPULAR])
    report_naming("popular systems, edited", popular)


def radio(args: argparse.Namespace) -> None:
    rows = [r for r in eval_rows(args.corpus / "radio.csv") if r["source"] in (*POPULAR, "human")]
    groups = defaultdict(list)
    for row in evaluated(rows, args, "clean"):
        groups[f"{'people' if row['kind'] == 'human' else 'popular systems'}, {row['edit']}"].append(row)
    for title, group in sorted(groups.items()):
        report_people(title, group)


def originals(args: argparse.Namespace) -> None:
    """Whole files, byte for byte as they were published."""
    whole = {path.stem: path for path in (args.corpus / "originals").iterdir()}
    rows = [
        row | {"path": str(path)}
        for row in eval_rows(args.corpus / "wild.csv")
        if row["source"] in (*POPULAR, "human")
        and (path := whole.get(Path(row["path"]).stem))
        and path.stat().st_size <= LARGEST_ORIGINAL
    ]
    with tempfile.TemporaryDirectory() as library:
        rows = scanned(some_of_each(rows, 2), args.model, Path(library))
    report_naming("whole files, popular systems", popular := [r for r in rows if r["source"] != "human"])
    report_people("whole files, popular systems", popular)
    report_people("whole files, people", [row for row in rows if row["source"] == "human"])


def enrolment(args: argparse.Namespace) -> None:
    """Five clips each of eight systems that are not popular, under new names, in one library."""
    cells = defaultdict(list)
    for row in some_of_each(eval_rows(args.corpus / "wild.csv"), 12):
        if row["kind"] == "synthetic" and row["source"] not in POPULAR and not is_research(row):
            cells[cell(row)].append(row | {"source": f"new-{row['source']}"})
    chosen = list({source: rows for (source, _), rows in cells.items() if len(rows) >= 10}.values())[:8]
    with tempfile.TemporaryDirectory() as name:
        options = ["--model", args.model, "--library", name]
        for rows in chosen:
            tracecli("enroll", *(row["path"] for row in rows[:5]), "--name", rows[0]["source"], *options)
        rest = [row for rows in chosen for row in rows[5:]]
        report_naming("enrolled from 5 clips", scanned(rest, args.model, Path(name)))
        tracecli("calibrate", "--scorer", "sme", *options)
        report_naming("enrolled, with sme", scanned(rest, args.model, Path(name)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (clean, opus, channels, edits, radio, originals, enrolment)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda text: Path(text).absolute(), help="built by recipes/data")
    parser.add_argument("--model", required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    print("| | percent | clips | origins |\n|---|---|---|---|")
    for part in arguments.parts:
        parts[part](arguments)
