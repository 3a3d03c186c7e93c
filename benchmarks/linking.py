"""Measure enrolment, `compare` and `cluster` on a corpus's unknown sources, through the command line.

    python benchmarks/linking.py MANIFEST --model DIR [--split eval] [--parts enrol compare ...]

Prints one JSON line for each part. Rates are fractions. `cost` and `memory` want an idle machine.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from trace_cli import metrics
from trace_cli.corpora.reading import read_corpus
from trace_cli.library.contents import Reference, StoredClip
from trace_cli.library.excerpts import LeftOut
from trace_cli.library.opening import open_tracing
from trace_cli.library.store import Library
from trace_cli.library.vectors import packed
from trace_cli.linking.clustering import group_numbers
from trace_cli.linking.ratios import FACTORS, Linker
from trace_cli.linking.screening import screen
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed

PARTS = ("enrol", "compare", "cluster", "cost", "memory")
SHOTS = 5


class Bench:
    def __init__(self, options, folder):
        self.options, self.folder, self.random = options, folder, np.random.default_rng(options.seed)
        self.model = Model.load(options.model)
        clips, known = (
            read_corpus([options.manifest], [options.split]),
            {s.name for s in self.model.settings.sources},
        )
        self.human = [clip for clip in clips if clip.kind == "human"]
        self.known = [clip for clip in clips if clip.kind == "synthetic" and clip.source in known]
        self.unknown = [clip for clip in clips if clip.kind == "synthetic" and clip.source not in known]

    def run(self, *arguments, library="empty"):
        command = [sys.executable, "-m", "trace_cli", *arguments, "--model", self.options.model]
        done = subprocess.run(
            [*map(str, command), "--library", self.folder / library], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    def records(self, command, clips, library="empty"):
        lines = self.run(command, *(clip.path for clip in clips), library=library).splitlines()
        by_path = {record["path"]: record for record in map(json.loads, lines)}
        return [by_path.get(str(clip.path), {}) for clip in clips]

    def seconds(self, *arguments, library="empty"):
        start = time.perf_counter()
        self.run(*arguments, library=library)
        return time.perf_counter() - start

    @cached_property
    def support(self):
        """Random clips of each unknown source that has more than that."""
        names = sorted({clip.source for clip in self.unknown})
        clips = {name: [clip for clip in self.unknown if clip.source == name] for name in names}
        return {
            n: list(self.random.choice(c, SHOTS, replace=False)) for n, c in clips.items() if len(c) > SHOTS
        }

    def enrol(self):
        for name, clips in self.support.items():
            self.run("enroll", *(clip.path for clip in clips), "--name", name, library="enrolled")
        new = [c for c in self.unknown if c.source in self.support and c not in self.support[c.source]]
        queries = new + self.known
        records = self.records("scan", queries + self.human, "enrolled")
        truth = np.array([clip.source for clip in queries])
        guess = np.array(
            [r["candidates"][0]["source"] if r["candidates"] else "" for r in records[: len(queries)]]
        )
        named = np.array([record["source"] or "" for record in records[: len(new)]])
        return {
            "enrolled": len(self.support),
            "sources": len(set(truth)),
            "new_clips": len(new),
            "macro_f1": metrics.macro_f1(truth, guess),
            "new_named_rightly": np.mean(named == truth[: len(new)]),
            "new_named_wrongly": np.mean((named != truth[: len(new)]) & (named != "")),
            "human_clips": len(self.human),
            "false_alarm_before": np.mean(
                [r["contains_synthetic"] for r in self.records("scan", self.human)]
            ),
            "false_alarm_after": np.mean(
                [record["contains_synthetic"] for record in records[len(queries) :]]
            ),
        }

    def compare(self):
        """Every pair through the command's own functions, and a few through the command as a check.

        A pair on which it abstains counts, with a likelihood ratio of 1.
        """
        screened = list(
            screen(open_tracing(self.model, self.folder / "empty"), [c.path for c in self.unknown])
        )
        windows = {
            i: s.windows for i, s in enumerate(screened) if not isinstance(s, LeftOut) and len(s.windows)
        }
        observed, linker, count = Observed.join(list(windows.values())), Linker(self.model), len(screened)
        shares = np.zeros((count, len(observed)))
        owners = np.repeat(list(windows), [len(part) for part in windows.values()])
        shares[owners, np.arange(len(observed))] = observed.evidence.seconds
        shares /= shares.sum(1, keepdims=True).clip(1e-9)
        raw, pairs = linker.ratios(observed, observed), np.triu_indices(count, 1)
        found = {"source": (raw, linker.scale.bound)} | {
            f: linker.factor_ratios(f, observed, observed, raw) for f in FACTORS
        }
        result = {"clips": count, "clips_abstained": count - len(windows)}
        for question, (ratios, bound) in ((q, value) for q, value in found.items() if value):
            ratios = shares @ ratios.clip(-bound, bound) @ shares.T
            labels = np.array([getattr(clip, question) or "" for clip in self.unknown])
            kept = np.outer(labels != "", labels != "")[pairs]
            scores, same = ratios[pairs][kept], (labels[:, None] == labels)[pairs][kept]
            result[question] = {
                "eer": metrics.eer(scores, same),
                "cllr": metrics.cllr(scores, same),
                "bound": bound / math.log(10),
            }
            for a, b in (
                self.random.choice(list(windows), (3, 2), replace=False) if question == "source" else ()
            ):
                answer = json.loads(self.run("compare", self.unknown[a].path, self.unknown[b].path, "--json"))
                if abs(answer["source"]["log10_lr"] - ratios[a, b] / math.log(10)) > 0.02:
                    sys.exit(f"The command disagrees on {self.unknown[a].path} and {self.unknown[b].path}.")
        return result

    def cluster(self):
        """Each file that is left alone, or taken for a person, is a group of its own."""
        groups = [record.get("group") for record in self.records("cluster", self.unknown)]
        truth = [clip.source for clip in self.unknown]
        return {
            "sources": len(set(truth)),
            "groups": len(set(groups) - {None}),
            "ungrouped": groups.count(None) / len(groups),
            "adjusted_rand_index": adjusted_rand_score(
                truth, [group or -i for i, group in enumerate(groups)]
            ),
        }

    def cost(self):
        """Best of three runs. Start-up is a scan of one clip. The 1,000 sources are shuffles of one."""
        five = [clip.path for clip in next(iter(self.support.values()))]
        start_up = min(self.seconds("scan", five[0]) for _ in range(3))
        enrolling = min(self.seconds("enroll", *five, "--name", "x", library=f"timed{n}") for n in range(3))
        prototype = open_tracing(self.model, self.folder / "timed0").tracer.enrolled.prototypes[0]
        with Library.at(self.folder / "thousand").writing() as store:
            for source in range(1000):
                store.add_source(Reference(f"s{source}"))
                profiles = {self.model.sha256: packed(self.random.permutation(prototype))}
                for clip in range(SHOTS):
                    store.add_clip(
                        StoredClip(f"{source:060x}{clip:04x}", f"s{source}", "", 4.0), [], profiles
                    )
        first = self.seconds("scan", five[0], library="thousand")  # fills the library's caches
        files = [clip.path for clip in (self.unknown + self.known)[: self.options.files]]
        runs = [
            [self.seconds("scan", *files, library=name) for name in ("empty", "thousand")] for _ in range(3)
        ]
        bare, loaded = np.min(runs, 0)
        return {
            "start_up_seconds": start_up,
            "enrol_seconds_beyond_start_up": enrolling - start_up,
            "first_scan_after_1000_seconds_beyond_start_up": first - start_up,
            "scan_files": len(files),
            "scan_seconds": bare,
            "slowdown_with_1000": loaded / bare - 1,
        }

    def memory(self):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(cluster_many, self.options.model, self.options.embeddings).result()


def cluster_many(model, count):
    """Jittered copies of the model's dev rows, held and grouped as `cluster` does once files are embedded."""
    model, random = Model.load(model), np.random.default_rng(0)
    dev, points = model.dev[model.dev.kind == "synthetic"].observed, []
    for row in random.integers(len(dev), size=count):
        points.append(point := dev[[row]])
        point.identities[:] += (
            random.standard_normal(point.identities.shape, np.float32) * point.identities.std() / 2
        )
        point.identities[:] /= np.linalg.norm(point.identities)
    start = time.perf_counter()
    groups = group_numbers(Linker(model), points)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = {"embeddings": count, "width": dev.identities.shape[1], "groups": int(groups.max())}
    return {**size, "seconds": time.perf_counter() - start, "peak_gb": peak / 1e9}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--split", default="eval")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=0, help="picks the clips that are enrolled")
    parser.add_argument("--files", type=int, default=600, help="scanned for `cost`")
    parser.add_argument("--embeddings", type=int, default=50_000, help="clustered for `memory`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for part in options.parts:
            print(json.dumps({"part": part, **getattr(bench, part)()}), flush=True)


if __name__ == "__main__":
    main()
