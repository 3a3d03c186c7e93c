"""The default model's fit. Its gates and its dev set come from folds that leave whole sources out."""

from collections import Counter
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trace_cli.errors import TraceError
from trace_cli.methods.factored.detection import fit_detection
from trace_cli.methods.factored.experts import ExpertFit
from trace_cli.methods.factored.gates import draw_episode, fit_source_gates
from trace_cli.methods.factored.network import Factored
from trace_cli.methods.factored.parts import joined
from trace_cli.methods.factored.probes import fit_probes, sides
from trace_cli.methods.factored.recipe import FactoredRecipe, Question
from trace_cli.methods.factored.table import Fold, Table, make_folds
from trace_cli.model.devset import LABELS, DevSet
from trace_cli.model.folder import ModelSettings, Source
from trace_cli.model.observed import Observed, observe_embeddings
from trace_cli.training.finishing import write_model
from trace_cli.training.job import Job, Progress

_FEWEST_CLIPS = 12


def fit(job: Job[FactoredRecipe]) -> None:
    features, clips = job.features(job.clips, job.recipe.conditions)
    table = Table.of(features, clips, job.may_shape_weights)
    settings, network, dev = fit_table(table, job.recipe, _nameable(job, table), job.progress)
    for name, tensor in network.state_dict(keep_vars=True).items():
        if name == "crowd" or name.startswith("factors."):
            tensor.data = tensor.half()
    used = [(clips[i], features.hashes[i]) for i in features.owner[features.starts]]
    projections = [f"experts.{name}.projection" for name in network.experts]
    write_model(job.out, settings, network, dev, used, projections)


def _nameable(job: Job[FactoredRecipe], table: Table) -> list[str]:
    """The sources in train. A release adds each other one that has enough clips and is nobody's double."""
    clips = [clip for clip in job.clips if clip.kind == "synthetic"]
    named = {clip.source for clip in clips if clip.split == "train"}
    if job.release:
        sizes = Counter(clip.source for clip in clips if not clip.kin_of)
        named |= {source for source, size in sizes.items() if size >= _FEWEST_CLIPS}
    return sorted(named & set(table.sources.tolist()))


def fit_table(
    table: Table, recipe: FactoredRecipe, named: list[str], progress: Progress
) -> tuple[ModelSettings, Factored, DevSet]:
    """Synthetic sources outside `named`, and people, are background: they shape all but are never named."""
    if len(named) < 2 or len(np.unique(table.family[table.kind == "synthetic"])) < 3:
        raise TraceError(
            "This method needs speech from three synthetic sources at least, two of them in train."
        )
    torch.manual_seed(recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    folds = make_folds(table, recipe.folds, rng)
    if any(
        (
            fold.fitted
            & table.shaping
            & (table.kind != "nonspeech")
            & (table.condition == recipe.conditions[0])
        ).sum()
        < 2
        for fold in folds
    ):
        raise TraceError(
            "There are too few clips to leave some out. A release fit counts only licensed ones."
        )
    sources = [_describe(table, name) for name in named]
    factors = {name: labels for name in recipe.factors if (labels := _labels(table, name, sources))}
    options = _options(table, recipe, len(named), factors)
    network = Factored(**options)
    network.named = torch.from_numpy(np.searchsorted(table.sources, named))
    rest = torch.cat([fit_probes(network.probes, recipe.probes, table), table.features["quality"]], 1)
    fit_experts = ExpertFit(table, recipe, network)
    held_out, episodes = [], []
    for done, fold in enumerate(folds):
        progress("folds", done, len(folds))
        gates = network.bundled_gate, network.enrolled_gate, network.synthetic_gate
        partial = deepcopy(network, {id(gate): gate for gate in gates})  # its own experts, but our gates
        embeddings = torch.cat([fit_experts(partial, fold.fitted, factors), rest], 1)
        if (fold.strangers & (table.kind != "nonspeech")).any():
            episodes += [draw_episode(partial, table, fold, embeddings, rng) for _ in range(recipe.episodes)]
        held_out.append((partial, fold, embeddings[fold.strangers | fold.familiar]))
    fit_source_gates(network, episodes)
    dev = _dev_set(network, table, np.array(named), held_out)
    fit_experts(network, np.ones(len(table), bool), factors)
    progress("folds", len(folds), len(folds))
    settings = ModelSettings(
        name=recipe.name,
        branches=recipe.branches,
        network={"kind": "factored", **options},
        sources=sources,
        factors=factors,
        scorer=recipe.scorer,
        least_ratio=recipe.least_ratio,
    )
    return settings, network, _thinned(dev, recipe.dev_rows)


def _describe(table: Table, source: str) -> Source:
    rows = table.source == source
    architecture, dataset = (str(max(labels[rows])) or None for labels in (table.architecture, table.dataset))
    return Source(source, architecture, dataset, len(np.unique(table.sha256[rows])))


def _labels(table: Table, factor: str, sources: list[Source]) -> list[str]:
    """Those of the sources that can be named, and any that two background sources share."""
    rows = (table.kind == "synthetic") & (getattr(table, factor) != "")
    pairs = set(zip(getattr(table, factor)[rows].tolist(), table.family[rows], strict=True))
    labels, counts = np.unique([label for label, _ in pairs], return_counts=True)
    return sorted(
        {*labels[counts > 1].tolist(), *filter(None, (getattr(source, factor) for source in sources))}
    )


def _options(
    table: Table, recipe: FactoredRecipe, sources: int, factors: dict[str, list[str]]
) -> dict[str, Any]:
    """The network's shape. A probe is left out when the corpus shows only one side of its question."""

    def size(inputs: list[str]) -> int:
        return joined(table.take(np.arange(1)), inputs).shape[1]

    def answerable(question: Question) -> bool:
        return all(
            len(np.unique(table.sha256[side])) >= recipe.folds
            for side in sides(table, question, recipe.probes[question])
        )

    experts = {
        name: {
            "inputs": list(expert.inputs),
            "size": size(expert.inputs),
            "width": min(expert.width, size(expert.inputs)),
            "conditions": list(expert.conditions or recipe.conditions),
            "weights": list(expert.weights),
        }
        for name, expert in recipe.experts.items()
    }
    probes = {
        name: {"sizes": {key: size([key]) for key in probe.inputs}}
        for name, probe in recipe.probes.items()
        if answerable(name)
    }
    counts = {name: len(labels) for name, labels in factors.items()}
    return {
        "experts": experts,
        "probes": probes,
        "sources": sources,
        "factors": counts,
        "crowd": len(table.sources),
    }


def _dev_set(
    network: Factored, table: Table, named: np.ndarray, held_out: list[tuple[Factored, Fold, Tensor]]
) -> DevSet:
    """Every clip as a stranger, and those of named sources as known clips too. Fits the last gate."""
    families = table.source_families[network.named]
    parts, all_answers, all_rows, truths = [], [], [], []
    while held_out:  # emptied as it goes, since it is the largest thing here but the table
        partial, fold, embeddings = held_out.pop(0)
        rows = np.flatnonzero(fold.strangers | fold.familiar)
        fitted = np.isin(named, table.source[fold.fitted])
        own = (table.source[rows, None] == named) & fitted
        present = own | (fitted & (table.family[rows, None] != families))
        kept = (fold.strangers[rows] | own.any(1)) & present.any(1)
        if not kept.any():
            continue
        observed = observe_embeddings(partial, embeddings[kept], table.features["quality"][rows[kept]])
        observed.evidence.logits[~present[kept]] = -np.inf
        all_answers.append(network.answers(embeddings)[kept])
        parts.append(observed)
        all_rows.append(rows[kept])
        truths.append(np.where(own.any(1), own.argmax(1), -1)[kept])
    observed, rows, truth = Observed.join(parts), np.concatenate(all_rows), np.concatenate(truths)
    dev = DevSet(observed, truth, **{name: getattr(table, name)[rows] for name in LABELS})
    if network.detectors:
        answers = torch.cat(all_answers)
        fit_detection(network, dev, answers)
        logits = torch.from_numpy(observed.evidence.logits).float()
        observed.evidence.synthetic[:] = network.synthetic(answers, logits).detach().numpy()
    return dev


def _thinned(dev: DevSet, most: int) -> DevSet:
    """A sample small enough to ship: most of it people and strangers, whose tails set the thresholds.

    A speaker or a system is drawn as the root of its size, so no one of them decides a threshold. Draws are
    evenly spaced in the order of the score, so the sample's quantiles are those of the whole.
    """
    speakers, strangers = np.char.add(dev.source, dev.group), (dev.kind == "synthetic") & (dev.truth < 0)
    evidence, best = dev.observed.evidence, dev.observed.evidence.logits.max(1)
    roles = [
        (dev.kind == "human", speakers, evidence.synthetic, 0.42),
        (strangers, dev.source, best, 0.42),
        (dev.truth >= 0, dev.source, best, 0.16),
    ]
    chosen = []
    for role, units, scores, share in roles:
        rows = np.flatnonzero(role)[scores[role].argsort()]
        if len(rows) > (count := int(most * share)):
            _, index, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
            reach = np.cumsum(sizes[index] ** -0.5)
            rows = np.unique(rows[np.searchsorted(reach, (np.arange(count) + 0.5) * reach[-1] / count)])
        chosen.append(rows)
    return dev[np.sort(np.concatenate(chosen))]


RECIPE = FactoredRecipe
