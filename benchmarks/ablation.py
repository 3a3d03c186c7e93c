"""What each part of the default method earns on origins held out of train and dev (see docs/results.md)."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from wild import POPULAR

from trace_cli import metrics
from trace_cli.corpora.reading import read_corpus
from trace_cli.features.extraction import Extractor
from trace_cli.methods.default import fit, held_out, network
from trace_cli.methods.default.regressions import Regressions
from trace_cli.methods.default.table import Table, numbered
from trace_cli.model.devset import DevSet
from trace_cli.training.backgrounds import degrader_for
from trace_cli.training.recipes import load_recipe
from trace_cli.training.sampling import chosen_copies


def figures(dev: DevSet, cells: np.ndarray, unedited: np.ndarray) -> list[float]:
    """Popular systems named where 5% of unknown ones are, clean and through a codec; then detection EERs."""
    evidence, best = dev.observed.evidence, dev.observed.evidence.logits.max(1)
    synthetic, popular = dev.kind == "synthetic", np.isin(dev.source, POPULAR)

    def weights(rows: np.ndarray) -> np.ndarray:
        of_cells, sources = 1 / np.bincount(cells[rows])[cells[rows]], numbered(dev.source[rows])
        return (
            of_cells if dev.kind[rows][0] == "human" else of_cells / np.bincount(sources, of_cells)[sources]
        )

    conditions = [unedited & (dev.condition == name) for name in ("clean", "codec")]
    unknown = conditions[0] & synthetic & (dev.truth < 0)
    bar = np.quantile(best[unknown], 0.95, weights=weights(unknown), method="inverted_cdf")
    named = (evidence.logits.argmax(1) == dev.truth) & (best > bar)
    known = [among & popular & (dev.truth >= 0) for among in conditions]
    results = [np.average(named[rows], weights=weights(rows)) for rows in known]
    for among in conditions:
        sides = among & popular, among & (dev.kind == "human")
        scores = np.concatenate([evidence.synthetic[rows] for rows in sides])
        positive = np.arange(len(scores)) < sides[0].sum()
        results.append(metrics.eer(scores, positive, np.concatenate(list(map(weights, sides)))))
    return [100 * float(value) for value in results]


def silenced(
    inputs: Callable[..., list[torch.Tensor]], column: int | None
) -> Callable[..., list[torch.Tensor]]:
    return lambda *given: [values * (n != column) for n, values in enumerate(inputs(*given))]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--folds", type=int, default=3)
    args = parser.parse_args()
    recipe, clips = (
        load_recipe("default", [f"folds={args.folds}", "quarters=false"]),
        read_corpus(args.manifests, ["train", "dev"]),
    )
    copies, sources = chosen_copies(clips, recipe.conditions, recipe.copies), fit.nameable(clips, print)
    extractor = Extractor(recipe.branches, degrader=degrader_for(args.manifests))
    features = extractor.extract([(clip.path, condition) for clip, condition in copies])
    table = Table.of(
        features,
        [clip for clip, _ in copies],
        [source.name for source in sources],
        [*recipe.projections, "quality"],
    )
    unedited = np.array([not clip.edit for clip, _ in copies])[features.owner]
    torch.manual_seed(recipe.seed)
    ridge = network.Ridge(**fit.network_options(table, recipe, len(sources), {}))
    regressions = Regressions(table, recipe, ridge, {})

    def show(
        title: str, folds: list[held_out.HeldOut], naming: int | None = None, detection: int | None = None
    ) -> None:
        inputs = {
            "naming_inputs": silenced(network.naming_inputs, naming),
            "detection_inputs": silenced(network.detection_inputs, detection),
        }
        with patch.multiple(network, **inputs), patch.multiple(held_out, **inputs):
            held_out.calibrate(ridge, table, folds)
            dev, rows = held_out.dev_set(ridge, table, folds)
        row = [title, *(f"{value:.1f}" for value in figures(dev, table.cell[rows], unedited[rows]))]
        print(f"| {' | '.join(row)} |", flush=True)

    def refitted(**changes: object) -> list[held_out.HeldOut]:
        regressions.recipe = recipe.model_copy(update=changes)
        folds = fit.hold_out(regressions, lambda *_: None)
        return [replace(fold, identities=fold.identities[:, :2].clone()) for fold in folds]

    print("| | named | named, codec | EER | EER, codec |\n|---|---|---|---|---|")
    show("the default recipe", folds := refitted())
    show("no bar by origins", folds, naming=2)
    show("no channel in the odds", folds, naming=3, detection=3)
    show("no best match in the detector", folds, detection=2)
    show("no fit for untouched speech", refitted(leak=1.0))
    unwhitened = {
        name: part.model_copy(update={"shrinkage": 1.0}) for name, part in recipe.projections.items()
    }
    show("no whitening", refitted(projections=unwhitened))


if __name__ == "__main__":
    main()
