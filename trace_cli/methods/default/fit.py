"""The default method's fit: regressions on each fold and on all rows, calibrated on what folds left out."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import torch

from trace_cli.corpora.clip import FACTORS, Clip
from trace_cli.corpora.splitting import some
from trace_cli.errors import TraceError
from trace_cli.methods.default.held_out import HeldOut, calibrate, dev_set, shipped_rows
from trace_cli.methods.default.network import Embedding, Ridge
from trace_cli.methods.default.recipe import RidgeRecipe
from trace_cli.methods.default.regressions import Regressions, questions
from trace_cli.methods.default.swings import fit_swings
from trace_cli.methods.default.table import Table, families_among, make_folds
from trace_cli.model.devset import DevSet
from trace_cli.model.settings import NONE_OF_THESE, ModelSettings, Source
from trace_cli.training.finishing import describe_source, write_model
from trace_cli.training.job import Job, Progress, Warn, extract_requests
from trace_cli.training.trial_enrolments import fit_matching_by_rate

_FEWEST_CLIPS = 5  # to be named; a system with fewer is background
_FEWEST_FAMILIES = 3
_FEWEST_ORIGINS = 3


@torch.no_grad()
def fit(job: Job[RidgeRecipe]) -> None:
    recipe = job.recipe
    copies = recipe.copies_read(job.clips)
    features = extract_requests(job.extractor, [(clip.path, c) for clip, c in copies], job.progress, job.warn)
    used = [(copies[i][0], features.hashes[i]) for i in features.owner[features.starts]]
    sources = nameable([clip for clip, _ in dict.fromkeys(used)], job.warn)
    families = families_among([clip for clip, _ in used if clip.kind == "synthetic"])
    if len(sources) < 2 or len(set(families.values())) < _FEWEST_FAMILIES:
        raise TraceError(
            "This method needs speech from three unrelated synthetic sources at least: "
            f"two of them in train, with {_FEWEST_CLIPS} clips or more."
        )
    named = [source.name for source in sources]
    table = Table.of(features, [clip for clip, _ in copies], named, [*recipe.projections, "quality"])
    settings, regressions, dev, rows = fit_table(table, recipe, sources, job.progress)
    network = regressions.network
    if recipe.quartered and network.swing:
        slopes = fit_swings(job, table, features, regressions.unit_axes(recipe.quartered))
        scores, weights = dev.observed.evidence.synthetic, table.weights[rows]
        machines, people = (
            np.average(scores, weights=weights * (dev.kind == k)) for k in ("synthetic", "human")
        )
        network.swing.load_state_dict({"weight": slopes[None] * (machines - people)})
    shipped = dev[shipped_rows(dev, table, rows, recipe.dev_rows)]
    if not fit_matching_by_rate(network, dev, table.cell[rows], shipped, recipe.seed):
        job.warn("There are too few clips of each source to scale enrolled ones: do not rely on `enroll`.")
    write_model(job.out, settings, network, shipped, used)


def nameable(clips: list[Clip], warn: Warn) -> list[Source]:
    """Those in train, in a release too: it then has the very list of sources that was tested."""
    by_source = defaultdict(list)
    for clip in clips:
        if clip.kind == "synthetic" and not clip.edit:
            by_source[clip.source].append(clip)
    trained = {name: own for name, own in sorted(by_source.items()) if any(c.split == "train" for c in own)}
    few = [
        name for name, own in trained.items() if sum(c.split in ("train", "dev") for c in own) < _FEWEST_CLIPS
    ]
    if few:
        warn(f"Under {_FEWEST_CLIPS} clips in train and dev, so not to be named: {some(few)}.")
    return [describe_source(own) for name, own in trained.items() if name not in few]


@torch.no_grad()
def fit_table(
    table: Table, recipe: RidgeRecipe, sources: list[Source], progress: Progress
) -> tuple[ModelSettings, Regressions, DevSet, np.ndarray]:
    """The settings, the fit with its network, and every held-out clip with its row in the table."""
    torch.manual_seed(recipe.seed)
    labels = {name: choices for name in FACTORS if (choices := _labels(table, name, sources))}
    options = network_options(table, recipe, len(sources), labels)
    network = Ridge(**options)
    regressions = Regressions(table, recipe, network, labels)
    folds = hold_out(regressions, progress)
    regressions(np.ones(len(table), bool))
    progress("folds", recipe.folds, recipe.folds)
    calibrate(network, table, folds)
    settings = ModelSettings(
        name=recipe.name,
        branches=recipe.branches,
        network={"kind": recipe.method, **options},
        sources=sources,
        factors=labels,
        scorer=recipe.scorer,
        least_ratio=recipe.least_ratio,
    )
    return settings, regressions, *dev_set(network, table, folds)


def hold_out(regressions: Regressions, progress: Progress) -> list[HeldOut]:
    table, recipe, network, folds = regressions.table, regressions.recipe, regressions.network, []
    for done, fold in enumerate(make_folds(table, recipe.folds, np.random.default_rng(recipe.seed))):
        progress("folds", done, recipe.folds)
        if fold.tested.any() and (fold.fitted & table.synthetic & table.pristine).any():
            units, probes, _ = regressions(fold.fitted)
            tested = Embedding(units[fold.tested], {name: p[fold.tested] for name, p in probes.items()})
            outputs, identities = network.outputs(tested), network.identity(tested)
            folds.append(HeldOut(np.flatnonzero(fold.tested), outputs, identities, network.origins))
    if not folds:
        raise TraceError("There are too few clips to leave some out. Add clips, or sources.")
    return folds


def _labels(table: Table, factor: str, sources: list[Source]) -> list[str]:
    """Those of the sources that can be named, any that two other systems share, and one for all else.

    A vendor is learnt only from several products, each from several places. One product would only repeat
    its name under a lower bar.
    """
    if factor == "vendor":
        makers = Counter(s.vendor for s in sources if s.vendor and (s.origins or 0) >= _FEWEST_ORIGINS)
        kept = {vendor for vendor, products in makers.items() if products > 1}
    else:
        rows = table.synthetic & (table.factors[factor] != "")
        users = Counter(
            label
            for label, _ in set(zip(table.factors[factor][rows].tolist(), table.family[rows], strict=True))
        )
        kept = {label for label, systems in users.items() if systems > 1}
        kept |= set(filter(None, (getattr(source, factor) for source in sources)))
    return [*sorted(kept - {NONE_OF_THESE}), NONE_OF_THESE] if kept else []


def network_options(
    table: Table, recipe: RidgeRecipe, sources: int, labels: dict[str, list[str]]
) -> dict[str, Any]:
    """The network's shape. A probe is left out when the corpus shows only one side of its question."""
    sizes = {name: table.features[name].shape[1] for name in recipe.projections}
    widths = {name: part.width for name, part in recipe.projections.items()}
    sides = questions(table, leak=1).items()

    def enough(side: np.ndarray) -> bool:
        return len(set(table.sha256[side > 0])) >= recipe.folds

    probes = [question for question, both in sides if all(map(enough, both))]
    return {
        "sizes": sizes,
        "widths": {n: size if widths[n] >= size else min(widths[n], len(table)) for n, size in sizes.items()},
        "detector": list(recipe.detector),
        "probes": probes,
        "systems": len(table.systems),
        "sources": sources,
        "factors": {name: len(choices) for name, choices in labels.items()},
        "quartered": recipe.quartered if "synthetic" in probes else None,
    }


RECIPE = RidgeRecipe
