"""The frozen prototypes of Rubio et al., for any number of sources, labelled or not."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

Labels = Sequence[str | None]


def spread_vectors(count: int, size: int) -> Tensor:
    """Random unit vectors [count, size]: orthonormal if they fit, else pushed as far apart as they go."""
    if count <= size:
        return torch.linalg.qr(torch.randn(size, count)).Q.T
    vectors = normalize(torch.randn(count, size), dim=1)
    for step in torch.linspace(0.2, 0.01, 200):
        cosines = (vectors @ vectors.T).fill_diagonal_(-1)
        vectors = normalize(vectors - step * (20 * cosines).softmax(1) @ vectors, dim=1)
    return vectors


def known_labels(labels: Labels) -> list[str]:
    return sorted({label for label in labels if label})


def factor_prototypes(labels: Labels, twins: Sequence[bool], size: int) -> tuple[Tensor, Tensor]:
    """One factor's part of each source's prototype [C, size], and the vectors of `known_labels`.

    A source without the label gets a vector of its own. A twin leans away from its label's vector, in a
    direction of its own, so it can be told from its twin and still reads as that label.
    """
    known = known_labels(labels)
    private = [i for i, label in enumerate(labels) if not label or twins[i]]
    vectors = spread_vectors(len(known) + len(private), size)
    parts = torch.zeros(len(labels), size)
    parts[private] = vectors[len(known) :]
    for i, label in enumerate(labels):
        if label:
            parts[i] += vectors[known.index(label)]
    return normalize(parts, dim=1), vectors[: len(known)]


def structured_prototypes(architectures: Labels, datasets: Labels, size: int) -> tuple[Tensor, list[Tensor]]:
    """p = u ⊕ v for each source [C, 2·size], and each factor's label vectors."""
    pairs = list(zip(architectures, datasets, strict=True))
    sharing = Counter(pairs)
    twins = [all(pair) and sharing[pair] > 1 for pair in pairs]
    parts, vectors = zip(*(factor_prototypes(f, twins, size) for f in (architectures, datasets)), strict=True)
    return torch.cat(parts, 1), list(vectors)
