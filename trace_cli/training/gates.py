"""Fitting the default model's gates, on clues from clips that the experts had not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, pad

from trace_cli.networks.experts import Gate
from trace_cli.networks.factored import Factored
from trace_cli.networks.interface import ENROLLED_CONDITIONS
from trace_cli.training.table import Fold, Table

_SIDE = 12  # bundled sources in an episode, and as many enrolled ones
_QUERIES = 480
_SHOTS = (1, 1, 2, 3, 5, 5, 10, 20)
_STEPS, _BATCH = 1200, 256


@dataclass(frozen=True)
class Episodes:
    clues: Tensor  # [queries, 2 * _SIDE, clues]
    present: Tensor  # bool [queries, 2 * _SIDE]
    answer: Tensor  # [queries]: 0 for none of these, else 1 + the column


def draw_episode(
    network: Factored,
    sources: np.ndarray,
    table: Table,
    fold: Fold,
    embeddings: Tensor,
    rng: np.random.Generator,
) -> Episodes:
    """A small library as a user might have it: some bundled sources, some enrolled, and clips of neither.

    `network` was fitted on the fold and has a prototype for each of `sources`.
    """
    identities, quality = network.identity(embeddings), table.features["quality"]
    fitted = np.flatnonzero(np.isin(sources, table.source[fold.fitted]))
    bundled = rng.permutation(fitted)[:_SIDE]
    new = rng.permutation(
        np.setdiff1d(table.source[fold.strangers & (table.kind == "synthetic")], sources[fitted])
    )
    enrolled = new[: min(_SIDE, (len(new) + 1) // 2)]
    usable = (fold.strangers & (table.kind != "nonspeech")) | (
        fold.familiar & np.isin(table.source, sources[bundled])
    )
    prototypes, counts = [], []
    for source in enrolled:
        own = np.flatnonzero(table.source == source)
        clips = rng.permutation(np.unique(table.sha256[own]))
        support = clips[: max(1, min(rng.choice(_SHOTS), len(clips) - 3))]
        usable[own[np.isin(table.sha256[own], support)]] = False
        views = [
            [_view(table, own[table.sha256[own] == clip], c) for c in ENROLLED_CONDITIONS] for clip in support
        ]
        prototypes.append(network.profile(identities[np.array(views)]).mean(0))
        counts.append(len(support))
    names = np.concatenate([sources[bundled], enrolled])
    rows = _queries(table, np.flatnonzero(usable), names, rng)
    clues = network.source_clues(
        identities[rows], quality[rows], network.prototypes[bundled], network.counts[bundled], True
    )
    if prototypes:
        more = network.source_clues(
            identities[rows], quality[rows], torch.stack(prototypes), torch.tensor(counts).float(), False
        )
        clues = torch.cat([clues, more], 1)
    own_column = table.source[rows, None] == names
    families = np.array([table.family[np.argmax(table.source == name)] for name in names])
    present = own_column | (table.family[rows, None] != families)  # kin are neither the answer nor a mistake
    spare = 2 * _SIDE - len(names)
    answer = torch.from_numpy(own_column.any(1) * (own_column.argmax(1) + 1))
    return Episodes(pad(clues, (0, 0, 0, spare)), pad(torch.from_numpy(present), (0, spare)), answer)


def _view(table: Table, rows: np.ndarray, condition: str) -> int:
    return rows[np.argmax(table.condition[rows] == condition)]


def _queries(table: Table, rows: np.ndarray, names: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every source is as likely as any other, and people are a fifth as likely as they would be."""
    _, index, sizes = np.unique(table.source[rows], return_inverse=True, return_counts=True)
    odds = (
        np.where(table.kind[rows] == "human", 0.2, 1)
        * np.where(table.condition[rows] == "clean", 2, 1)
        / sizes[index]
    )
    return rng.choice(rows, min(_QUERIES, 2 * len(rows)), p=odds / odds.sum())


def fit_source_gate(gate: Gate, episodes: list[Episodes]) -> None:
    """Softmax over the sources and a fixed 0 for none of them, so a logit is log odds against a stranger."""
    clues, present, answer = (
        torch.cat([getattr(e, name) for e in episodes]) for name in ("clues", "present", "answer")
    )
    gate.standardised.fit(clues[present])

    def loss(rows: Tensor) -> Tensor:
        logits = gate(clues[rows]).masked_fill(~present[rows], -torch.inf)
        return cross_entropy(pad(logits, (1, 0)), answer[rows])

    _descend(gate, loss, torch.ones(len(answer)), decay=0.02)


def fit_synthetic_gate(gate: Gate, clues: Tensor, synthetic: Tensor, weights: Tensor) -> None:
    gate.standardised.fit(clues)
    _descend(
        gate,
        lambda rows: binary_cross_entropy_with_logits(gate(clues[rows]), synthetic[rows].float()),
        weights,
        decay=1.0,
    )


def _descend(gate: Gate, loss: Callable[[Tensor], Tensor], weights: Tensor, decay: float) -> None:
    """Only the bend decays, so a gate stays linear wherever its data does not ask for more."""
    groups = [{"params": gate.direct.parameters(), "weight_decay": 0.0}, {"params": gate.bend.parameters()}]
    optimiser = torch.optim.AdamW(groups, lr=0.02, weight_decay=decay)
    steps = min(_STEPS, max(200, len(weights) // 4))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for rows in torch.multinomial(weights, steps * _BATCH, replacement=True).view(steps, _BATCH):
        optimiser.zero_grad()
        loss(rows).backward()
        optimiser.step()
        schedule.step()
