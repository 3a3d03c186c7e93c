"""Calibrating the default network, and making its dev set, on places that a fold's fit never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trace_cli.methods.default.linear import logistic
from trace_cli.methods.default.network import Outputs, Ridge, detection_inputs, naming_inputs
from trace_cli.methods.default.table import Table, numbered
from trace_cli.model.devset import DevSet
from trace_cli.model.observed import Observed, observed_from
from trace_cli.verdicts.operating import roles

_SHARES = {"human": 0.42, "unknown": 0.42, "known": 0.16}  # more known ones would loosen the bar for `human`
_PRISTINE_ODDS = 4.0


@dataclass(frozen=True)
class HeldOut:
    """What one fold's fit made of the `rows` that it left out."""

    rows: np.ndarray
    outputs: Outputs
    identities: Tensor
    origins: Tensor  # 0 for a system that the fold left out


def calibrate(network: Ridge, table: Table, folds: Sequence[HeldOut]) -> None:
    """The odds that the best match is right, and that the speech is a machine's at equal priors."""
    rows = np.concatenate([fold.rows for fold in folds])
    weights, synthetic, human = table.weights[rows], table.synthetic[rows], table.kind[rows] == "human"
    best = [fold.outputs.sources.argmax(1, keepdim=True) for fold in folds]
    of_best = [
        [values.gather(1, column)[:, 0] for values in naming_inputs(fold.outputs, fold.origins)]
        for fold, column in zip(folds, best, strict=True)
    ]
    right = table.systems[torch.cat(best)[:, 0].numpy()] == table.source[rows]
    network.naming = logistic(_joined(of_best), right, weights * synthetic, rising=3)
    if "synthetic" in network.probes:
        balanced = weights * (synthetic / (weights @ synthetic) + human / (weights @ human))
        inputs = _joined([detection_inputs(fold.outputs) for fold in folds])
        network.detection = logistic(inputs, synthetic, balanced * len(rows), rising=3)


def _joined(parts: Sequence[list[Tensor]]) -> list[Tensor]:
    return [torch.cat(values) for values in zip(*parts, strict=True)]


def dev_set(network: Ridge, table: Table, folds: Sequence[HeldOut]) -> tuple[DevSet, np.ndarray]:
    """A row for each copy of each clip, and the table's row that stands for it."""
    named, parts, firsts, truths = table.systems[: network.named], [], [], []
    families = table.families_of(named)
    for fold in folds:
        reading = network.calibrated(fold.outputs, fold.origins)
        starts = np.flatnonzero(np.diff(table.copy[fold.rows], prepend=-1))
        observed = observed_from(reading, fold.identities, table.features["quality"][fold.rows]).pooled(
            starts
        )
        rows, fitted = fold.rows[starts], fold.origins[: network.named].numpy() > 0
        own = (table.source[rows, None] == named) & fitted
        # Kin are neither the answer nor a mistake.
        present = own | (fitted & (table.family[rows, None] != families))
        observed.evidence.logits[~present] = -np.inf
        kept = present.any(1)
        parts.append(observed[kept])
        firsts.append(rows[kept])
        truths.append(np.where(own.any(1), own.argmax(1), -1)[kept])
    rows = np.concatenate(firsts)
    labels = {name: getattr(table, name)[rows] for name in ("source", "kind", "condition", "group", "sha256")}
    factors = {name: values[rows] for name, values in table.factors.items()}
    return DevSet(Observed.join(parts), np.concatenate(truths), **labels, **factors), rows


def shipped_rows(dev: DevSet, table: Table, rows: np.ndarray, most: int) -> np.ndarray:
    """A sample small enough to ship: most of it people and unknown sources, whose tails set the thresholds.

    A place or a system is drawn as the root of its size, so no one of them decides a threshold. Untouched
    speech is named most often, so it is drawn more. Draws are evenly spaced in the order of the score, so
    the sample's quantiles are those of the whole.
    """
    evidence, best = dev.observed.evidence, dev.observed.evidence.logits.max(1)
    naming_odds = np.where(table.pristine[rows], _PRISTINE_ODDS, 1.0)
    draws = {
        "human": (table.cell[rows], evidence.synthetic, np.ones(len(dev))),
        "unknown": (dev.source, best, naming_odds),
        "known": (table.cell[rows], best, naming_odds),
    }
    chosen = []
    for role, among in roles(dev, dev.truth).items():
        units, scores, odds = draws[role]
        drawn = np.flatnonzero(among)[scores[among].argsort()]
        if len(drawn) > (count := int(most * _SHARES[role])):
            unit = numbered(units[drawn])
            reach = np.cumsum(odds[drawn] * np.bincount(unit)[unit] ** -0.5)
            drawn = drawn[np.searchsorted(reach, (np.arange(count) + 0.5) * reach[-1] / count)]
        chosen.append(drawn)
    return np.sort(np.concatenate(chosen))
