"""Features in memory with a label for each window, and folds that hold whole sources out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from trace_cli.corpora.clip import Clip
from trace_cli.features.extraction import Features

_SAMPLE, _BATCH = 10_000, 1024


@dataclass(frozen=True)
class Table:
    """A row for each window of each copy of each clip. A label that is not known is empty."""

    features: dict[str, Tensor]
    sha256: np.ndarray
    condition: np.ndarray
    source: np.ndarray
    family: np.ndarray  # sources that may be one system, or share their speakers, have one family
    kind: np.ndarray
    group: np.ndarray
    architecture: np.ndarray
    dataset: np.ndarray
    shaping: np.ndarray  # whether the row may shape the embedding

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def sources(self) -> np.ndarray:
        return np.unique(self.source)

    @cached_property
    def source_index(self) -> np.ndarray:
        return np.searchsorted(self.sources, self.source)

    @cached_property
    def source_families(self) -> np.ndarray:
        return self.family[np.unique(self.source, return_index=True)[1]]

    @cached_property
    def units(self) -> np.ndarray:
        """What is left out together: families, or speakers or clips where a kind has too few of those."""
        units = np.zeros(len(self), int)
        for kind in np.unique(self.kind):
            rows = self.kind == kind
            units[rows] = (
                units.max() + 1 + _first_with(3, self.family[rows], self.group[rows], self.sha256[rows])
            )
        return units

    def take(self, rows: np.ndarray) -> dict[str, Tensor]:
        return {name: values[rows] for name, values in self.features.items()}

    def sample(self, among: np.ndarray) -> np.ndarray:
        """Enough of the rows marked in `among` to measure a spread."""
        rows = np.flatnonzero(among)
        return rows[torch.randperm(len(rows))[:_SAMPLE].numpy()]

    def mapped(self, function: Callable[[dict[str, Tensor]], Tensor]) -> Tensor:
        """`function` of every row's features, a batch at a time, so that the table is never copied whole."""
        batches = zip(*(values.split(_BATCH) for values in self.features.values()), strict=True)
        return torch.cat([function(dict(zip(self.features, batch, strict=True))) for batch in batches])

    @staticmethod
    def of(features: Features, clips: Sequence[Clip], may_shape: Callable[[Clip], bool]) -> "Table":
        """`clips` holds the clip of each request."""
        families = _families(clips)

        def column(values: Sequence[object]) -> np.ndarray:
            return np.array(values)[features.owner]

        labels = ("source", "kind", "group", "architecture", "dataset")
        return Table(
            features.load(),
            sha256=column(features.hashes),
            condition=column([condition for _, condition in features.requests]),
            family=column([families[clip.source] for clip in clips]),
            shaping=column([may_shape(clip) for clip in clips]),
            **{name: column([getattr(clip, name) or "" for clip in clips]) for name in labels},
        )


def _families(clips: Sequence[Clip]) -> dict[str, str]:
    families = {name: name for clip in clips for name in (clip.source, clip.kin_of) if name}
    for source, kin in sorted({(clip.source, clip.kin_of) for clip in clips if clip.kin_of}):
        old, new = families[source], families[kin]
        families = {name: new if family == old else family for name, family in families.items()}
    return families


@dataclass(frozen=True)
class Fold:
    fitted: np.ndarray  # bool [rows]
    strangers: np.ndarray  # rows of sources and corpora that the fold's fit never sees
    familiar: np.ndarray  # rows of sources that it does see, from groups that it does not


def make_folds(table: Table, count: int, rng: np.random.Generator) -> list[Fold]:
    """Each family is a stranger in one fold, and each synthetic group is held out in one."""
    by_family, by_group = np.full(len(table), -1), np.full(len(table), -1)
    for kind in np.unique(table.kind):
        rows = table.kind == kind
        by_family[rows] = _deal(table.units[rows], count, rng)
    for source in np.unique(table.source[table.kind == "synthetic"]):
        rows = table.source == source
        by_group[rows] = _deal(_first_with(count, table.group[rows], table.sha256[rows]), count, rng)
    return [
        Fold((by_family != i) & (by_group != i), by_family == i, (by_family != i) & (by_group == i))
        for i in range(count)
    ]


def _first_with(fewest: int, *choices: np.ndarray) -> np.ndarray:
    """The first labelling that has `fewest` different values, or else the last, as numbers."""
    labels = next((labels for labels in choices if len(np.unique(labels)) >= fewest), choices[-1])
    return np.unique(labels, return_inverse=True)[1]


def _deal(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, the same for rows with one label."""
    names, index = np.unique(labels, return_inverse=True)
    return ((rng.permutation(len(names)) + rng.integers(count)) % count)[index]
