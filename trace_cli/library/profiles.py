"""What an enrolled clip contributes to its source: its identities, clean and degraded."""

from collections.abc import Callable, Generator, Mapping, Sequence

import numpy as np

from trace_cli.audio.degrading import Degrader
from trace_cli.features.extraction import degraded_windows
from trace_cli.model.folder import Model
from trace_cli.model.interface import ENROLLED_CONDITIONS
from trace_cli.verdicts.engine import observe_batched

_FEWEST_COPIES = 32  # for each condition
_STEADY = 2.0  # copies times their mean cosine to one another, at which their mean has settled
_LONGEST_STRIDE = 6  # so that no clip weighs much once others are removed


def identity_of(model: Model, windows: Sequence[np.ndarray]) -> np.ndarray:
    return observe_batched(model, windows).pooled().identities[0]


def profile_clips(
    model: Model, identities: Mapping[str, np.ndarray], windows_of: Callable[[str], Sequence[np.ndarray]]
) -> Generator[tuple[str, np.ndarray]]:
    """Hashes and profiles of one source's clips, from their clean identities by hash.

    Clips take their turns in the order of their hashes, so that the order of the files changes nothing.
    """
    hashes = sorted(identities)
    stride = _stride_for(np.stack([identities[sha256] for sha256 in hashes]))

    def profile(numbered: tuple[int, str]) -> tuple[str, np.ndarray]:
        number, sha256 = numbered
        return sha256, _profile(model, sha256, windows_of(sha256), identities[sha256], number, stride)

    return model.branches.map(profile, enumerate(hashes))


def _stride_for(identities: np.ndarray) -> int:
    """From the clips' clean identities [K, I]. The less alike they are, the more copies their mean needs."""
    likeness = float(np.square(identities.mean(0)).sum())
    copies = max(_FEWEST_COPIES, _STEADY / likeness)
    return int(np.clip(len(identities) // copies, 1, _LONGEST_STRIDE))


def _profile(
    model: Model, sha256: str, windows: Sequence[np.ndarray], own: np.ndarray, number: int, stride: int
) -> np.ndarray:
    """[P], from the clip's `own` clean identity.

    Each condition degrades one clip in `stride`, by their `number`, and what it changes counts for that many.
    So the mean of profiles estimates that of every copy of every clip, and each derives from its clip alone.
    """
    copies = [
        identity_of(model, _copy(windows, sha256, condition))
        # Conditions take different clips, since the copies of one clip share much of its noise.
        if condition != "clean" and (number + offset) % stride == 0
        else own
        for offset, condition in enumerate(ENROLLED_CONDITIONS)
    ]
    plain, degraded = model.profiles(np.array([[own] * len(copies), copies]))
    return plain + stride * (degraded - plain)


def _copy(windows: Sequence[np.ndarray], sha256: str, condition: str) -> Sequence[np.ndarray]:
    degraded = [
        w.samples for samples in windows for w in degraded_windows(samples, sha256, condition, Degrader())
    ]
    return degraded or windows  # a channel can leave nothing that counts as speech
