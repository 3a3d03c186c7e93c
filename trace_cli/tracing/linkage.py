"""Average linkage in time and memory that grow no faster than the number of points.

Similarity is a dot product, so the average between two groups is the dot product of their means, and a group
can stand in for its members. Points are taken a block at a time, and linked among the groups found so far.
"""

import numpy as np

BLOCK = 2000


def link(points: np.ndarray, cut: float, block: int = BLOCK) -> np.ndarray:
    """A group for each of [N, D] points, merging while the average similarity is above `cut`.

    Exact up to `block` points. Beyond that, the `block` largest groups stay open, and the others get one more
    chance to join those at the end.
    """
    labels = np.arange(len(points))  # a group goes by one of its points
    names, means, sizes = labels[:0], points[:0], np.zeros(0)
    for start in range(0, len(points), block):
        new = np.arange(start, min(start + block, len(points)))
        names, sizes = np.concatenate([names, new]), np.concatenate([sizes, np.ones(len(new))])
        means = np.concatenate([means, points[new]])
        renamed = np.arange(len(points))
        renamed[names] = names[_merge(means, sizes, cut)]
        labels = renamed[labels]
        largest = np.argsort(-sizes[::-1], kind="stable")[: min(block, np.count_nonzero(sizes))]
        kept = len(sizes) - 1 - largest  # among equals, the newest
        names, means, sizes = names[kept], means[kept], sizes[kept]
    return _adopt(points, labels, names, means, cut, block) if len(points) > block else labels


def _merge(means: np.ndarray, sizes: np.ndarray, cut: float) -> np.ndarray:
    """The row that each row ends in, by the nearest-neighbour chain. Updates `means` and `sizes`."""
    similarity = means @ means.T
    np.fill_diagonal(similarity, -np.inf)
    into, closed = np.arange(len(means)), np.zeros(len(means), similarity.dtype)
    for first in range(len(means)):
        chain: list[int] = []
        while not closed[first]:
            chain = chain or [first]
            a = chain[-1]
            row = similarity[a] + closed
            b = int(row.argmax())
            if row[b] <= cut:  # averaging never raises a similarity, so this group is final
                closed[chain.pop()] = -np.inf
            elif len(chain) > 1 and row[chain[-2]] >= row[b]:
                b, a = sorted((chain.pop(), chain.pop()))
                share = float(sizes[b] / (sizes[a] + sizes[b]))
                similarity[a] = similarity[:, a] = (1 - share) * similarity[a] + share * similarity[b]
                means[a] += share * (means[b] - means[a])
                sizes[a], sizes[b], closed[b] = sizes[a] + sizes[b], 0, -np.inf
                into[into == b] = a
            else:
                chain.append(b)
    return into


def _adopt(
    points: np.ndarray, labels: np.ndarray, names: np.ndarray, means: np.ndarray, cut: float, block: int
) -> np.ndarray:
    """Points of groups that were closed early join an open group that they fit."""
    strays = np.flatnonzero(~np.isin(labels, names))
    for start in range(0, len(strays), block):
        rows = strays[start : start + block]
        similarity = points[rows] @ means.T
        labels[rows] = np.where(similarity.max(1) > cut, names[similarity.argmax(1)], labels[rows])
    return labels
