"""Features in memory with labels for each window, and folds that hold out places and whole systems."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from trace_cli.corpora.clip import FACTORS, Clip
from trace_cli.features.extraction import Features
from trace_cli.training.sampling import place

_FEWEST_UNITS = 3


@dataclass(frozen=True)
class Table:
    """A row for each window of each copy of each clip. A label that is not known is empty."""

    features: dict[str, Tensor]
    systems: np.ndarray  # every synthetic source once, those that are to be named first
    copy: np.ndarray  # ascending; the windows of one copy of a clip share it
    sha256: np.ndarray
    condition: np.ndarray
    source: np.ndarray
    family: np.ndarray  # sources that may be one system have one family
    kind: np.ndarray
    pristine: np.ndarray  # in the first condition, and not edited beforehand
    place: np.ndarray
    group: np.ndarray
    factors: dict[str, np.ndarray]

    @staticmethod
    def of(features: Features, clips: Sequence[Clip], named: Sequence[str], branches: Sequence[str]) -> Table:
        """`clips` holds the clip of each request."""
        families = families_among(clips)

        def column(values: Sequence[object]) -> np.ndarray:
            return np.array(values)[features.owner]

        def label(name: str) -> np.ndarray:
            return column([getattr(clip, name) or "" for clip in clips])

        condition = column([condition for _, condition in features.requests])
        others = sorted({clip.source for clip in clips if clip.kind == "synthetic"} - set(named))
        return Table(
            features.load(names=branches),
            systems=np.array([*named, *others]),
            copy=features.owner,
            sha256=column(features.hashes),
            condition=condition,
            source=label("source"),
            family=column([families[clip.source] for clip in clips]),
            kind=label("kind"),
            pristine=(condition == features.requests[0][1]) & (label("edit") == ""),
            place=column([place(clip) for clip in clips]),
            group=label("group"),
            factors={name: label(name) for name in FACTORS},
        )

    def __len__(self) -> int:
        return len(self.source)

    @cached_property
    def synthetic(self) -> np.ndarray:
        return self.kind == "synthetic"

    @cached_property
    def cell(self) -> np.ndarray:
        """A number for each source in each place."""
        return numbered(numbered(self.source) * len(self) + numbered(self.place))

    @cached_property
    def weights(self) -> np.ndarray:
        """Windows from one place say much the same, so together they weigh as the root of their number."""
        return np.bincount(self.cell)[self.cell] ** -0.5

    def places_of(self, sources: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How many places each source has among `rows`."""
        counts = Counter(self.source[rows][np.unique(self.cell[rows], return_index=True)[1]])
        return np.array([counts[source] for source in sources])

    def families_of(self, sources: np.ndarray) -> np.ndarray:
        return np.array([self.family[(self.source == source).argmax()] for source in sources])


def numbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def families_among(clips: Sequence[Clip]) -> dict[str, str]:
    families = {name: name for clip in clips for name in (clip.source, clip.kin_of) if name}
    for source, kin in sorted({(clip.source, clip.kin_of) for clip in clips if clip.kin_of}):
        old, new = families[source], families[kin]
        families = {name: new if family == old else family for name, family in families.items()}
    return families


@dataclass(frozen=True)
class Fold:
    fitted: np.ndarray  # bool [rows]
    tested: np.ndarray


def make_folds(table: Table, count: int, rng: np.random.Generator) -> list[Fold]:
    """Each fold leaves out some places, and some systems wherever they come from.

    It is tested on those places only: a system left out beside others from its own place shares their voices.
    Where places cannot be held out, it is tested on all that it left out.
    """
    units, by_place = _units(table)
    by_unit, by_family = _deal(table, units, count, rng), np.full(len(table), -1)
    families = numbered(table.family[table.synthetic])
    by_family[table.synthetic] = rng.permutation(families.max() + 1)[families] % count
    return [
        Fold((by_unit != i) & (by_family != i), (by_unit == i) | ((by_family == i) & ~by_place))
        for i in range(count)
    ]


def deal_units(table: Table, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, which leaves out places where it can, but no system."""
    return _deal(table, _units(table)[0], count, rng)


def _units(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """What is held out together, and where that is a place. A narrow corpus has only groups, or clips."""
    units, places = (
        table.place.astype(object),
        table.places_of(np.unique(table.source), np.arange(len(table))),
    )
    wide = np.isin(table.source, np.unique(table.source)[places > 1])
    for kind in np.unique(table.kind):
        among = table.kind == kind
        spread = table.source[among & wide] if kind == "synthetic" else table.place[among]
        for source in np.unique(table.source[among]) if len(set(spread)) < _FEWEST_UNITS else ():
            rows = table.source == source
            finer = table.group if len(set(table.group[rows])) >= _FEWEST_UNITS else table.sha256
            units[rows] = np.char.add(f"{source} ", finer[rows])
    return numbered(units.astype(str)), units == table.place


def _deal(table: Table, units: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, the same within a unit, with each source's units spread as evenly as they go."""
    folds = np.full(units.max() + 1, -1)
    of_sources = [np.unique(units[table.source == source]) for source in np.unique(table.source)]
    for own in sorted(of_sources, key=len, reverse=True):
        for unit in rng.permutation(own[folds[own] < 0]):
            taken = np.bincount(folds[own][folds[own] >= 0], minlength=count)
            folds[unit] = (taken + rng.random(count)).argmin()
    return folds[units]
