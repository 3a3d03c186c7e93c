"""Train and evaluate every method on one corpus, and write a Markdown table.

    python benchmarks/corpus_table.py corpus/manifest.csv --models runs --out table.md

Run it again after an interruption: features, epochs, models and results are all kept.
"""

import argparse
import hashlib
import json
import statistics
import sys
from pathlib import Path

from trace_cli.bundled import model_sha256
from trace_cli.cli.stages import stage_bars, warn
from trace_cli.corpora.reading import read_corpus
from trace_cli.errors import TraceError
from trace_cli.evaluation.protocol import evaluate_model
from trace_cli.features.extraction import Extractor
from trace_cli.model.folder import Model
from trace_cli.training.backgrounds import degrader_for
from trace_cli.training.recipes import load_recipe
from trace_cli.training.run import train_model
from trace_cli.verdicts.tracer import Tracer
from trace_cli.writing import written_atomically

CHANNELS = ["clean", "opus", "telephone"]
RECIPES = {
    "nearest-neighbour": "nearest neighbour",
    "gated-fusion-w2vbert": "gated fusion",
    "ssl-only": "gated fusion: SSL only",
    "cores-only": "gated fusion: CORES only",
    "concatenation": "gated fusion: concatenation",
    "arcface": "ArcFace",
    "prototypes-1": "prototypes 1",
    "prototypes-2a": "prototypes 2.A",
    "prototypes-2b": "prototypes 2.B",
    "default": "**default**",
}
COLUMNS = {
    "accuracy": ("metrics", "accuracy"),
    "FPR95": ("metrics", "fpr95"),
    "EERc": ("metrics", "eerc"),
    "closed-set F1": ("metrics", "closed_set_f1"),
    "1-shot F1": ("k_shot", "random", "1", "all"),
    "5-shot F1": ("k_shot", "random", "5", "all"),
    "architecture, unseen": ("metrics", "architecture_accuracy"),
    "dataset, unseen": ("metrics", "dataset_accuracy"),
    "detection EER": ("metrics", "detection_eer"),
}


def variants(name, options):
    """A row's label, folder and changes to the recipe: one row, or one for each λ."""
    recipe, changes = load_recipe(name), []
    if name != "default":  # which has these conditions already, and its own besides
        changes.append(f"conditions={json.dumps(list(dict.fromkeys(CHANNELS + recipe.conditions)))}")
    if recipe.method == "gated-fusion":
        changes.append("ood_held_out=0")  # as in the paper; no column depends on the threshold
    keys = type(recipe).model_fields
    changes += [change for change in options.set if change.partition("=")[0].split(".")[0] in keys]
    if not name.startswith("prototypes"):
        return [(RECIPES[name], name, changes)]
    return [
        (f"{RECIPES[name]}, λ={weight:g}", f"{name}-{weight:g}", [*changes, f"prototype_weight={weight}"])
        for weight in options.lambdas or [recipe.prototype_weight]
    ]


def result_of(name, changes, folder, clips, options):
    recipe = load_recipe(name, changes)
    degrader = degrader_for(options.corpora)
    extractor = Extractor(recipe.branches, options.device, degrader=degrader)
    with stage_bars() as progress:
        train_model(recipe, clips, extractor, folder, progress=progress, warn=warn)
    scored = [clip for clip in clips if clip.split == options.split]
    listing = [(clip, clip.path.stat().st_mtime_ns) for clip in scored]
    key = hashlib.sha256(repr((model_sha256(folder), listing)).encode()).hexdigest()[:12]
    stored = folder / f"{options.split}-{key}.json"
    if not stored.exists():
        result, _ = evaluate_model(Tracer(Model(folder, options.device)), extractor, scored)
        with written_atomically(stored) as draft:
            draft.write_text(json.dumps(result))
    return json.loads(stored.read_text())


def cell(results, path):
    """Percent: with its interval for one seed, or as mean ± deviation for several."""
    figures = results
    for key in path:
        figures = [(figure or {}).get(key) for figure in figures]
    if not all(figures):
        return ""
    values = [100 * figure["value"] for figure in figures]
    if len(values) > 1:
        return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}"
    low, high = figures[0]["low"], figures[0]["high"]
    return f"{values[0]:.1f}" + ("" if low is None else f" ({100 * low:.0f}–{100 * high:.0f})")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, required=True, help="folder for the trained models")
    parser.add_argument("--out", type=Path, required=True, help="the Markdown file")
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES), metavar="RECIPE")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--lambdas", nargs="+", type=float, help="the paper's grid is 0 0.05 0.1 1")
    parser.add_argument("--set", action="append", default=[], help="key=value, for recipes with that key")
    parser.add_argument("--split", choices=["dev", "eval"], default="eval", help="choose settings on dev")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args(arguments)
    keys = {key for name in options.recipes for key in type(load_recipe(name)).model_fields}
    if strays := [change for change in options.set if change.partition("=")[0].split(".")[0] not in keys]:
        parser.error(f"no chosen recipe has the key in --set {strays[0]}")
    clips = read_corpus(options.corpora)
    rows = [["method", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    spread = "mean ± deviation over seeds" if len(options.seeds) > 1 else "95% intervals over sources"
    caption = f"Percent, on clean {options.split} clips; seeds {options.seeds}; {spread}."
    for name in options.recipes:
        for label, folder, changes in variants(name, options):
            print(label, file=sys.stderr)
            results = [
                result_of(name, [*changes, f"seed={s}"], options.models / f"{folder}-seed{s}", clips, options)
                for s in options.seeds
            ]
            rows.append([label, *(cell(results, path) for path in COLUMNS.values())])
            table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
            options.out.write_text(f"{table}\n{caption}\n", encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except TraceError as error:
        sys.exit(f"Error: {error}")
