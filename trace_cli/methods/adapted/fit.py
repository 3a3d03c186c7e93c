"""Adapting a model without its audio. Its held-out rows stand in for that, and are to keep their scores."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor

from trace_cli import metrics
from trace_cli.corpora.clip import Clip
from trace_cli.errors import TraceError, UsageError
from trace_cli.methods.adapted.network import Adapted
from trace_cli.methods.default.fit import nameable
from trace_cli.methods.default.linear import Regression, logistic
from trace_cli.methods.default.recipe import RidgeRecipe
from trace_cli.methods.default.table import Table, chosen_copies, deal_units, numbered
from trace_cli.model.devset import DevSet
from trace_cli.model.folder import Model, calibrated
from trace_cli.model.settings import Calibration, Source
from trace_cli.training.finishing import observe_all, read_clip_table, write_model
from trace_cli.training.gains import write_gains
from trace_cli.training.job import Job, Warn, extract_requests
from trace_cli.verdicts.operating import count_clips

_PENALTIES = (0.1, 0.5)
_GAINS = (0.0, 0.5, 1.0, 1.5, 2.0)
_SURE = 6.0  # the log LR from which a clip needs no correction
_FEWEST_CLIPS = 20


@dataclass(frozen=True)
class _Rows:
    """The base's held-out rows, then the user's. Synthetic scores are not yet calibrated."""

    dev: DevSet
    own: np.ndarray  # bool: the user's
    weights: np.ndarray
    folds: np.ndarray


@torch.no_grad()
def fit(job: Job[RidgeRecipe], base: Model) -> None:
    calibration = base.settings.calibration
    if not isinstance(job.recipe, RidgeRecipe) or not base.network.logits_are_odds or calibration is None:
        raise UsageError("--from needs the default method, and a model of it that was fitted on people too.")
    mine, folds, used = _observe(job, base)
    known = [source.name for source in base.settings.sources]
    taught = nameable([clip for clip, _ in used], job.warn)
    sources = [*base.settings.sources, *(source for source in taught if source.name not in known)]
    columns = [[source.name for source in sources].index(source.name) for source in taught]
    rows = _with_anchors(mine, folds, base, calibration, job.recipe)
    options = {
        "base": dict(base.settings.network),
        "width": mine.observed.identities.shape[1],
        "columns": columns,
        "sources": len(sources),
    }
    network = Adapted(**options)
    network.base.load_state_dict(base.network.state_dict())
    outputs = _fit_corrections(network, rows, taught, job, calibration)
    dev = _corrected(network, rows, outputs, sources)

    own = np.flatnonzero(rows.own)
    kept = np.random.default_rng(job.recipe.seed).permutation(own)[: job.recipe.dev_rows]
    name = f"{base.settings.name.removesuffix('-adapted')}-adapted"
    settings = replace(base.settings, name=name, network={"kind": "adapted", **options}, sources=sources)
    shipped = dev[np.concatenate([np.flatnonzero(~rows.own), np.sort(kept)])]
    write_model(job.out, settings, network, shipped, used, read_clip_table(base.folder))
    clean = own[dev.condition[own] == job.recipe.conditions[0]]
    write_gains(job.out, (base, rows.dev[clean]), (Model(job.out, "cpu"), dev[clean]))


def _observe(job: Job[RidgeRecipe], base: Model) -> tuple[DevSet, np.ndarray, list[tuple[Clip, str]]]:
    """A row for each copy of the user's speech, its fold, and the clips with their hashes."""
    recipe = job.recipe
    speech = [clip for clip in job.clips if clip.kind != "nonspeech"]
    copies = chosen_copies(speech, recipe.conditions, recipe.copies)
    clips = [clip for clip, _ in copies]
    features = extract_requests(job.extractor, [(clip.path, c) for clip, c in copies], job.progress, job.warn)
    used = list(dict.fromkeys((clips[i], features.hashes[i]) for i in features.owner[features.starts]))
    if len(hashes := {sha256 for _, sha256 in used}) < _FEWEST_CLIPS:
        raise TraceError(
            f"Adapting needs {_FEWEST_CLIPS} clips of speech in train and dev; there are {len(hashes)}."
        )
    if seen := hashes & {row["sha256"] for row in read_clip_table(base.folder)}:
        job.warn(
            f"{base.settings.name} was fitted on {len(seen):,} of these clips, which flatters its rates."
        )
    names = [source.name for source in base.settings.sources]
    table = Table.of(features, clips, names, branches=[])
    folds = deal_units(table, recipe.folds, np.random.default_rng(recipe.seed))[features.starts]
    return DevSet.of(observe_all(base.network, features), features, clips, names), folds, used


def _with_anchors(
    mine: DevSet, folds: np.ndarray, base: Model, calibration: Calibration, recipe: RidgeRecipe
) -> _Rows:
    """The user's people and machines weigh equally, and a row weighs 1 on average."""
    undone = Calibration(1 / calibration.scale, -calibration.offset / calibration.scale)
    anchors = replace(base.dev, observed=calibrated(base.dev.observed, undone))
    kinds = numbered(mine.kind)
    weights = len(mine) / (kinds.max() + 1) / np.bincount(kinds)[kinds]
    units = numbered(np.where(anchors.group == "", anchors.sha256, anchors.group))
    return _Rows(
        DevSet.join([anchors, mine]),
        own=np.arange(len(anchors) + len(mine)) >= len(anchors),
        weights=np.concatenate([np.ones(len(anchors)), weights]),
        folds=np.concatenate([units % recipe.folds, folds]),
    )


def _fit_corrections(
    network: Adapted, rows: _Rows, taught: list[Source], job: Job[RidgeRecipe], calibration: Calibration
) -> Tensor:
    """Sets the network's corrections, and gives each row's from a fit that left its fold out."""
    dev, count = rows.dev, job.recipe.folds
    inputs, scores = torch.from_numpy(dev.observed.identities), dev.observed.evidence.synthetic
    machine = dev.kind == "synthetic"
    aims = (np.where(machine, _SURE, -_SURE) - calibration.offset) / calibration.scale
    shortfall = np.where(machine, (aims - scores).clip(min=0), (aims - scores).clip(max=0))
    one_hot = [dev.source == source.name for source in taught]
    targets = torch.from_numpy(np.column_stack([shortfall * rows.own, *one_hot])).float()
    regression = Regression(inputs, rows.weights, rows.folds)

    held_out = torch.zeros(len(_PENALTIES), *targets.shape)
    for fold in range(count):
        job.progress("folds", fold, count)
        for outputs, penalty in zip(held_out, _PENALTIES, strict=True):
            slopes, offsets = regression.solve(targets, 1.0 * (rows.folds != fold), penalty)
            outputs[rows.folds == fold] = inputs[rows.folds == fold] @ slopes.T + offsets
    job.progress("folds", count, count)

    def cost(choice: tuple[float, int]) -> float:
        shift = choice[0] * held_out[choice[1], :, 0].numpy()
        ratios, speech = calibration.scale * (scores + shift) + calibration.offset, dev.kind != "nonspeech"
        return metrics.cllr(ratios[speech], machine[speech], _halves(rows)[speech])

    # The synthetic score is corrected as far as that pays, and each source's output becomes its log odds.
    gain, best = min(
        product(_GAINS if _shows_both(rows, job.warn) else [0.0], range(len(_PENALTIES))), key=cost
    )
    outputs, lines = held_out[best], [torch.tensor([gain, 0.0])]
    lines += [
        logistic([output], is_own, 1.0 * machine, 1)
        for output, is_own in zip(outputs.T[1:], one_hot, strict=True)
    ]
    scales, shifts = torch.stack(lines).T
    slopes, offsets = regression.solve(targets, np.ones(len(dev)), _PENALTIES[best])
    network.corrections.copy_(torch.column_stack([slopes * scales[:, None], offsets * scales + shifts]))
    return outputs * scales + shifts


def _shows_both(rows: _Rows, warn: Warn) -> bool:
    """Taught one kind alone, a model would learn that all speech on the user's channel is of that kind."""
    counts = [count_clips(rows.dev, rows.own & (rows.dev.kind == kind)) for kind in ("human", "synthetic")]
    if min(counts) < _FEWEST_CLIPS // 2:
        warn(f"Detection is left as it was: it needs {_FEWEST_CLIPS // 2} clips each of people and machines.")
    return min(counts) >= _FEWEST_CLIPS // 2


def _halves(rows: _Rows) -> np.ndarray:
    """Weights by which the user's audio counts as much as all the rest."""
    return rows.weights / np.where(rows.own, rows.own.sum(), (~rows.own).sum())


def _corrected(network: Adapted, rows: _Rows, outputs: Tensor, sources: list[Source]) -> DevSet:
    dev, evidence = rows.dev, rows.dev.observed.evidence
    logits = network.with_own(torch.from_numpy(evidence.logits), outputs[:, 1:].double()).numpy()
    # A source that a row's fold of the base fit left out stays out, since the row plays a stranger.
    logits[:, : evidence.logits.shape[1]][np.isinf(evidence.logits)] = -np.inf
    truth = dev.truth.copy()
    for column in range(evidence.logits.shape[1], len(sources)):
        truth[dev.source == sources[column].name] = column
    evidence = replace(evidence, logits=logits, synthetic=evidence.synthetic + outputs[:, 0].numpy())
    return replace(dev, observed=replace(dev.observed, evidence=evidence), truth=truth)
