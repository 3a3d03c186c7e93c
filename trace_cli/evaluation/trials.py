"""K-shot trials: enrol K clips of every source, and name the rest by cosine to the means."""

import numpy as np

from trace_cli.metrics import f1_scores

SHOTS = (1, 3, 5)
TRIALS = 100
_TRIALS_PER_BATCH = 10


def compacted(identities: np.ndarray) -> np.ndarray:
    """The same inner products in no more columns than there are rows."""
    if not 0 < len(identities) < identities.shape[1]:
        return identities
    return np.asarray(np.linalg.qr(identities.T, mode="r")).T


def k_shot_f1(
    identities: np.ndarray, source: np.ndarray, shots: int, group: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Each source's F1, averaged over trials, in the order of `np.unique(source)`.

    With `group`, no query shares a group with its source's support. A source with too few clips or groups
    for that is NaN, but still competes for the others' queries if it can be enrolled. A row of zeros is a
    clip that gave no window: it is never enrolled, and is always a miss.
    """
    names, truth = np.unique(source, return_inverse=True)
    usable = np.count_nonzero(identities, axis=1) > 0
    random = np.random.default_rng(seed)
    queried = np.zeros((TRIALS, len(truth)), bool)
    supports, enrolled = [], []
    for code in range(len(names)):
        rows = np.flatnonzero(truth == code)
        if usable[rows].sum() >= shots:
            groups = group_codes(np.full(len(rows), "") if group is None else group[rows])
            support, queried[:, rows] = draw_trials(groups, usable[rows], shots, random)
            supports.append(rows[support])
            enrolled.append(code)
    if len(enrolled) < 2:
        return np.full(len(names), np.nan)
    scores = []
    for first in range(0, TRIALS, _TRIALS_PER_BATCH):
        batch = slice(first, first + _TRIALS_PER_BATCH)
        means = np.stack([identities[support[batch]].sum(1) for support in supports], 1)  # [trials, S, I]
        means /= np.linalg.norm(means, axis=-1, keepdims=True) + 1e-12
        cosines = identities @ means.reshape(-1, means.shape[-1]).T
        nearest = np.array(enrolled)[cosines.reshape(len(truth), *means.shape[:2]).argmax(-1)]
        for guess, asked in zip(np.where(usable, nearest.T, -1), queried[batch], strict=True):
            scores.append(f1_scores(truth[asked], guess[asked], len(names)))
    return np.mean(scores, 0)


def draw_trials(
    groups: np.ndarray, usable: np.ndarray, shots: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One source's support [trials, shots] and query mask [trials, clips].

    One group is set aside before each draw, so that there is always something to query.
    """
    sizes = np.bincount(groups, usable)
    spare = np.flatnonzero(sizes.sum() - sizes >= shots)
    barred = ~usable | (groups == (random.choice(spare, (TRIALS, 1)) if len(spare) else -1))
    support = np.argpartition(random.random((TRIALS, len(groups))) + barred, shots - 1)[:, :shots]
    touched = np.zeros((TRIALS, len(sizes)), bool)
    np.put_along_axis(touched, groups[support], True, 1)
    return support, ~touched[:, groups] & bool(len(spare))


def group_codes(group: np.ndarray) -> np.ndarray:
    """A clip with no group is a group of its own."""
    codes = np.unique(group, return_inverse=True)[1]
    return np.unique(np.where(group == "", -1 - np.arange(len(group)), codes), return_inverse=True)[1]
