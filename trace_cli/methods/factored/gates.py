"""Fitting the default model's source gates, on clues from clips that the experts had not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from trace_cli.methods.factored.network import Factored
from trace_cli.methods.factored.parts import Gate
from trace_cli.methods.factored.table import Fold, Table
from trace_cli.model.interface import ENROLLED_CONDITIONS

_SIDE = 12  # bundled sources in an episode, and as many enrolled ones
_QUERIES = 480
_SHOTS = (1, 1, 2, 3, 5, 5, 10, 20, 100)
_DEGRADED = 0.3  # of enrolled sources
_STEPS, _BATCH = 3000, 256


@dataclass(frozen=True)
class Episode:
    """A small library as a user might have it, and clips of its sources and of none of them."""

    bundled: Tensor  # [queries, _SIDE, clues]
    enrolled: Tensor  # likewise
    present: Tensor  # bool [queries, 2 * _SIDE]
    answer: Tensor  # [queries]: 0 for none of these, else 1 + the column


def draw_episode(
    network: Factored, table: Table, fold: Fold, embeddings: Tensor, rng: np.random.Generator
) -> Episode:
    """`network` was fitted on the fold, and `embeddings` has a row for each of the table's."""
    synthetic = table.kind == "synthetic"
    fitted = np.unique(table.source_index[fold.fitted & synthetic])
    new = rng.permutation(np.setdiff1d(table.source_index[fold.strangers & synthetic], fitted))
    bundled, enrolled = _neighbourhood(network, fitted, rng), new[: min(_SIDE, (len(new) + 1) // 2)]
    usable = (fold.strangers & (table.kind != "nonspeech")) | (
        fold.familiar & np.isin(table.source_index, bundled)
    )
    prototypes, counts = torch.zeros(_SIDE, network.width), torch.ones(_SIDE)
    for column, source in enumerate(enrolled):
        own = np.flatnonzero(table.source_index == source)
        clips = rng.permutation(np.unique(table.sha256[own]))
        support = clips[: max(1, min(rng.choice(_SHOTS), len(clips) - 3))]
        copies = [own[table.sha256[own] == clip] for clip in support]
        usable[np.concatenate(copies)] = False
        conditions = _enrolled_through(
            table.condition[rng.choice(own)] if rng.random() < _DEGRADED else "clean"
        )
        views = [[rows[np.argmax(table.condition[rows] == c)] for c in conditions] for rows in copies]
        prototypes[column], counts[column] = (
            network.profile(embeddings[np.array(views)]).mean(0),
            len(support),
        )
    rows = _queries(table, np.flatnonzero(usable), rng)
    columns = np.concatenate(
        [np.pad(side, (0, _SIDE - len(side)), constant_values=-1) for side in (bundled, enrolled)]
    )
    answers = table.source_index[rows, None] == columns
    # Kin are neither the answer nor a mistake.
    present = answers | ((columns >= 0) & (table.family[rows, None] != table.source_families[columns]))
    return Episode(
        network.bundled_clues(embeddings[rows], torch.from_numpy(columns[:_SIDE])),
        network.enrolled_clues(embeddings[rows], prototypes, counts),
        torch.from_numpy(present),
        torch.from_numpy(answers.any(1) * (answers.argmax(1) + 1)),
    )


def _enrolled_through(condition: str) -> list[str]:
    """The copies at hand that are most like those of a clip that was already in this condition."""
    if condition == "clean":
        return list(ENROLLED_CONDITIONS)
    return [
        view if view == "telephone" and condition == "opus" else condition for view in ENROLLED_CONDITIONS
    ]


def _neighbourhood(network: Factored, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some sources and the one most like each, since telling those apart is the hard part."""
    seeds = rng.permutation(sources)[:_SIDE]
    likeness = (network.crowd[seeds] @ network.crowd[sources].T).numpy()
    nearest = sources[np.where(seeds[:, None] == sources, -np.inf, likeness).argmax(1)]
    return np.array(list(dict.fromkeys(np.column_stack([seeds, nearest]).ravel()))[:_SIDE])


def _queries(table: Table, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sources are equally likely; human corpora less so, and clean copies more."""
    _, index, sizes = np.unique(table.source_index[rows], return_inverse=True, return_counts=True)
    odds = np.where(table.kind[rows] == "human", 0.2, 1) * np.where(table.condition[rows] == "clean", 3, 1)
    odds = odds / sizes[index]
    return rng.choice(rows, min(_QUERIES, 2 * len(rows)), p=odds / odds.sum())


def fit_source_gates(network: Factored, episodes: list[Episode]) -> None:
    """One softmax over all sources and a fixed 0 for none, so a logit is log odds against a stranger."""
    every = Episode(**{name: torch.cat([getattr(e, name) for e in episodes]) for name in vars(episodes[0])})
    sides = (network.bundled_gate, every.bundled), (network.enrolled_gate, every.enrolled)
    for (gate, clues), present in zip(sides, every.present.split(_SIDE, 1), strict=True):
        gate.standardised.fit(clues[present] if present.sum() > 1 else clues.flatten(0, 1))

    def loss(rows: Tensor) -> Tensor:
        logits = torch.cat([gate(clues[rows]) for gate, clues in sides], 1)
        return cross_entropy(
            pad(logits.masked_fill(~every.present[rows], -torch.inf), (1, 0)), every.answer[rows]
        )

    descend([gate for gate, _ in sides], loss, torch.ones(len(every.answer)), decay=0.2)


def descend(gates: Sequence[Gate], loss: Callable[[Tensor], Tensor], weights: Tensor, decay: float) -> None:
    """Only the bend decays, so a gate stays linear wherever its data does not ask for more."""
    groups = [
        {"params": [p for gate in gates for p in gate.direct.parameters()], "weight_decay": 0.0},
        {"params": [p for gate in gates for p in gate.bend.parameters()], "weight_decay": decay},
    ]
    optimiser = torch.optim.AdamW(groups, lr=0.02)
    steps = min(_STEPS, max(200, len(weights) // 4))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for rows in torch.multinomial(weights, steps * _BATCH, replacement=True).view(steps, _BATCH):
        optimiser.zero_grad()
        loss(rows).backward()
        optimiser.step()
        schedule.step()
