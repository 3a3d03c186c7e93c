"""Average linkage in time and memory that grow no faster than the number of points.

Points are taken a block at a time and linked with the groups found so far, for which a few members stand in.
"""

from collections.abc import Callable

import numpy as np

BLOCK = 2000
_STAND_INS = 8  # for a group, at most

Similarity = Callable[[np.ndarray, np.ndarray], np.ndarray]  # symmetric; points [A] and [B] to [A, B]


def link(count: int, similarity: Similarity, cut: float, block: int = BLOCK) -> np.ndarray:
    """A label for each point, merging groups while the average similarity between them is above `cut`.

    Exact up to `block` points. Beyond that the largest groups stay open, `block` stand-ins in all, and the
    points of the others get one more chance to join them at the end.
    """
    labels, random = np.arange(count), np.random.default_rng(0)  # a group goes by one of its points
    groups: list[np.ndarray] = []
    for start in range(0, count, block):
        end = min(start + block, count)
        groups += list(np.arange(start, end)[:, None])
        names, points = labels[[group[0] for group in groups]], np.concatenate(groups)
        between = _by_group(_by_group(similarity(points, points), groups).T, groups)
        renamed = np.arange(count)
        renamed[names] = names[_merge(between, np.bincount(labels)[names], cut)]
        labels = renamed[labels]
        groups = _stand_ins(labels[:end], np.unique(renamed[names]), block, random)
    if count > block:
        names, points = labels[[group[0] for group in groups]], np.concatenate(groups)
        strays = np.flatnonzero(~np.isin(labels, names))
        for start in range(0, len(strays), block):
            rows = strays[start : start + block]
            fit = _by_group(similarity(rows, points), groups)
            labels[rows] = np.where(fit.max(1) > cut, names[fit.argmax(1)], labels[rows])
    return labels


def _by_group(similarity: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """The mean of each group's columns."""
    sizes = np.array([len(group) for group in groups])
    return np.add.reduceat(similarity, np.cumsum(sizes) - sizes, axis=1) / sizes.astype(similarity.dtype)


def _stand_ins(
    labels: np.ndarray, names: np.ndarray, most: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Random members of the largest groups, and among equals of the newest, `most` in all."""
    sizes = np.bincount(labels)[names]
    each = np.clip(most // max(1, (sizes > 1).sum()), 2, _STAND_INS)
    order = np.lexsort((-names, -sizes))
    kept = order[np.cumsum(np.minimum(sizes[order], each)) <= most]
    return [random.permutation(np.flatnonzero(labels == name))[:each] for name in names[kept]]


def _merge(similarity: np.ndarray, sizes: np.ndarray, cut: float) -> np.ndarray:
    """The group that each group ends in, by the nearest-neighbour chain."""
    similarity = (similarity + similarity.T) / 2  # exactly symmetric, or the chain could circle
    np.fill_diagonal(similarity, -np.inf)
    into, closed = np.arange(len(sizes)), np.zeros(len(sizes), similarity.dtype)
    for first in range(len(sizes)):
        chain = [first]
        while not closed[first]:
            row = similarity[chain[-1]] + closed
            nearest = int(row.argmax())
            if not row[nearest] > cut:  # averaging never raises a similarity, so this group is final
                closed[chain.pop()] = -np.inf
            elif len(chain) > 1 and row[chain[-2]] >= row[nearest]:
                gone, kept = sorted((chain.pop(), chain.pop()))
                sizes[kept] += sizes[gone]
                share = float(sizes[gone] / sizes[kept])
                merged = (1 - share) * similarity[kept] + share * similarity[gone]
                similarity[kept] = similarity[:, kept] = merged
                closed[gone] = -np.inf
                into[into == gone] = kept
            else:
                chain.append(nearest)
    return into
