"""Architecture and dataset of each eval source, with that source left out of the fit.

    python benchmarks/factors.py MANIFEST... --model DIR

The model is a `factored` one, fitted on the train and dev splits of those manifests. For each source that it
was fitted on, its whitening and factor read-outs are fitted again without that source and its kin; only the
principal axes have seen it. A source counts for a factor if the fit still has its label.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch

from trace_cli.corpora.reading import read_corpus
from trace_cli.evaluation.figures import mean_of_sources
from trace_cli.features.extraction import Extractor
from trace_cli.methods.factored.experts import ExpertFit
from trace_cli.methods.factored.table import Table
from trace_cli.model.folder import Model
from trace_cli.training.backgrounds import degrader_for
from trace_cli.training.recipes import load_recipe


def table_of(extractor, clips, conditions):
    copies = [(clip, condition) for clip in clips for condition in conditions]
    features = extractor.extract([(clip.path, condition) for clip, condition in copies])
    return Table.of(features, [clip for clip, _ in copies], lambda clip: True)


@torch.no_grad()
def accuracies(model, manifests):
    recipe, network, factors = (
        load_recipe(str(model.folder / "recipe.yaml"), []),
        model.network,
        model.settings.factors,
    )
    extractor = Extractor(recipe.branches, "cpu", degrader=degrader_for(manifests))
    fitted = table_of(extractor, read_corpus(manifests, ["train", "dev"]), recipe.conditions)
    tested = table_of(
        extractor, [c for c in read_corpus(manifests[:1], ["eval"]) if c.kind == "synthetic"], ["clean"]
    )
    torch.manual_seed(0)
    fit, last = ExpertFit(fitted, recipe, network), None
    found = {name: {} for name in factors}
    for source in sorted(tested.sources.tolist(), key=lambda source: source in fitted.sources):
        own = np.flatnonzero(tested.source == source)
        kept = ~np.isin(fitted.family, fitted.family[fitted.source == source])
        truths = {name: str(getattr(tested, name)[own[0]]) for name in factors}
        others = kept & (fitted.kind == "synthetic")
        asked = [
            n for n, truth in truths.items() if truth in factors[n] and truth in getattr(fitted, n)[others]
        ]
        if asked and not np.array_equal(kept, last):
            fit(network, last := kept, factors)
        for name in asked:
            units = network.embed(tested.take(own))[:, : network.width]
            guesses = np.array(factors[name])[network.factors[name](units).argmax(1)]
            found[name][source] = float(np.mean(guesses == truths[name]))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", type=Path, nargs="+", help="eval is read from the first")
    parser.add_argument("--model", required=True)
    options = parser.parse_args()
    for factor, by_source in accuracies(Model.load(options.model, "cpu"), options.manifests).items():
        mean = mean_of_sources(np.array(list(by_source.values())))
        print(json.dumps({"factor": factor, "mean": mean, "sources": by_source}))
