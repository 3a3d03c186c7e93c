"""Adapting a model without its audio, for which its held-out rows stand in."""

from dataclasses import dataclass, replace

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
from trace_cli.methods.default.table import Table, deal_units, numbered
from trace_cli.model.devset import DevSet
from trace_cli.model.folder import Model, calibrated
from trace_cli.model.settings import Source
from trace_cli.training.finishing import observe_all, read_clip_table, write_model
from trace_cli.training.gains import write_gains
from trace_cli.training.job import Job, Warn, extract_requests
from trace_cli.verdicts.operating import count_clips

_PENALTY, _DETECTOR_PENALTY = 0.3, 1.0
_FEWEST_CLIPS = 20


@dataclass(frozen=True)
class _Rows:
    """The base's held-out rows, then the user's, as the base scores them."""

    dev: DevSet
    own: np.ndarray  # bool: the user's
    folds: np.ndarray

    def regress(self, targets: np.ndarray, weights: np.ndarray, penalty: float) -> tuple[Tensor, Tensor]:
        """Read-outs [outputs, width + 1], and each row's outputs from a fit that left its fold out."""
        inputs, wanted = torch.from_numpy(self.dev.observed.identities), torch.from_numpy(targets).float()
        regression, outputs = Regression(inputs, weights, self.folds), torch.zeros_like(wanted)
        for fold in np.unique(self.folds):
            slopes, offsets = regression.solve(wanted, 1.0 * (self.folds != fold), penalty)
            outputs[self.folds == fold] = inputs[self.folds == fold] @ slopes.T + offsets
        return torch.column_stack(regression.solve(wanted, np.ones(len(inputs)), penalty)), outputs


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
    rows = _joined(base.dev, mine, folds, job.recipe.folds)
    options = {
        "base": dict(base.settings.network),
        "width": mine.observed.identities.shape[1],
        "columns": columns,
        "sources": len(sources),
    }
    network = Adapted(**options)
    network.base.load_state_dict(base.network.state_dict())
    network.calibration.copy_(torch.tensor([calibration.scale, calibration.offset]))
    job.progress("adapting", 0, 1)
    familiar, logits = _fit_likenesses(network, rows, taught)
    ratios = (
        _fit_detector(network, rows, familiar)
        if _shows_both(rows, job.warn)
        else rows.dev.observed.evidence.synthetic
    )
    dev = _adapted(network, rows.dev, ratios, logits, sources)
    job.progress("adapting", 1, 1)

    own = np.flatnonzero(rows.own)
    kept = np.random.default_rng(job.recipe.seed).permutation(own)[: job.recipe.dev_rows]
    name = f"{base.settings.name.removesuffix('-adapted')}-adapted"
    settings = replace(
        base.settings,
        name=name,
        network={"kind": "adapted", **options},
        sources=sources,
        embedding_of=base.embedding_sha256,
    )
    shipped = dev[np.concatenate([np.flatnonzero(~rows.own), np.sort(kept)])]
    write_model(job.out, settings, network, shipped, used, read_clip_table(base.folder))
    clean = own[dev.condition[own] == job.recipe.conditions[0]]
    adapted = Model(job.out, "cpu")
    after = replace(dev[clean], observed=calibrated(dev.observed[clean], adapted.settings.calibration))
    write_gains(job.out, (base, rows.dev[clean]), (adapted, after))


def _observe(job: Job[RidgeRecipe], base: Model) -> tuple[DevSet, np.ndarray, list[tuple[Clip, str]]]:
    """A row for each copy of the user's speech, its fold, and the clips with their hashes."""
    recipe = job.recipe
    speech = [clip for clip in job.clips if clip.kind != "nonspeech"]
    copies = recipe.copies_read(speech)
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
    observed = calibrated(observe_all(base.network, features), base.settings.calibration)
    return DevSet.of(observed, features, clips, names), folds, used


def _joined(theirs: DevSet, mine: DevSet, folds: np.ndarray, count: int) -> _Rows:
    units = numbered(np.where(theirs.group == "", theirs.sha256, theirs.group))
    own = np.arange(len(theirs) + len(mine)) >= len(theirs)
    return _Rows(DevSet.join([theirs, mine]), own, np.concatenate([units % count, folds]))


def _fit_likenesses(network: Adapted, rows: _Rows, taught: list[Source]) -> tuple[Tensor, Tensor]:
    """Whether audio is like the user's, and whether it is of each source. Gives the held-out log odds."""
    everything, machine = np.ones(len(rows.own)), 1.0 * (rows.dev.kind == "synthetic")
    answers = np.column_stack([rows.own, *(rows.dev.source == source.name for source in taught)])
    read_outs, outputs = rows.regress(answers, everything, _PENALTY)
    for column, answer in enumerate(answers.T):
        slope, offset = logistic([outputs[:, column]], answer, machine if column else everything, rising=1)
        outputs[:, column] = slope * outputs[:, column] + offset
        read_outs[column] *= slope
        read_outs[column, -1] += offset
    network.familiar.copy_(read_outs[0])
    network.own.copy_(read_outs[1:])
    return outputs[:, 0], outputs[:, 1:]


def _fit_detector(network: Adapted, rows: _Rows, familiar: Tensor) -> np.ndarray:
    """On the user's clips alone, and kept only if it does better on them. Gives the held-out log LRs."""
    machine, ratios = rows.dev.kind == "synthetic", torch.from_numpy(rows.dev.observed.evidence.synthetic)
    # People and machines weigh equally, and a row 1 on average.
    weights = (
        rows.own * rows.own.sum() / 2 / np.where(machine, machine[rows.own].sum(), (~machine)[rows.own].sum())
    )
    (read_out,), outputs = rows.regress(np.where(machine, 1.0, -1.0)[:, None], weights, _DETECTOR_PENALTY)
    slope, trust, offset = logistic([outputs[:, 0], ratios], machine, weights, rising=2)
    network.trust.fill_(trust)
    blended = network.blended(ratios, familiar, slope * outputs[:, 0] + offset)
    after, before = (metrics.cllr(each.numpy(), machine, weights) for each in (blended, ratios))
    if after >= before:
        network.trust.fill_(1)
        return ratios.numpy()
    network.detector.copy_(slope * read_out)
    network.detector[-1] += offset
    return blended.numpy()


def _shows_both(rows: _Rows, warn: Warn) -> bool:
    """Taught one kind alone, a model would learn that all speech on the user's channel is of that kind."""
    counts = [count_clips(rows.dev, rows.own & (rows.dev.kind == kind)) for kind in ("human", "synthetic")]
    if min(counts) < _FEWEST_CLIPS // 2:
        warn(f"Detection is left as it was: it needs {_FEWEST_CLIPS // 2} clips each of people and machines.")
    return min(counts) >= _FEWEST_CLIPS // 2


def _adapted(network: Adapted, dev: DevSet, ratios: np.ndarray, own: Tensor, sources: list[Source]) -> DevSet:
    evidence = dev.observed.evidence
    logits = network.with_own(torch.from_numpy(evidence.logits), own.double()).numpy()
    # A source that a row's fold of the base fit left out stays out, since the row plays a stranger.
    logits[:, : evidence.logits.shape[1]][np.isinf(evidence.logits)] = -np.inf
    truth = dev.truth.copy()
    for column in range(evidence.logits.shape[1], len(sources)):
        truth[dev.source == sources[column].name] = column
    evidence = replace(evidence, logits=logits, synthetic=ratios)
    return replace(dev, observed=replace(dev.observed, evidence=evidence), truth=truth)
