"""What an enrolled clip contributes to its source: its identities, clean and degraded."""

from collections.abc import Sequence

import numpy as np

from trace_cli.audio.degrading import Degrader
from trace_cli.features.extraction import degraded_windows
from trace_cli.model.folder import Model
from trace_cli.model.interface import ENROLLED_CONDITIONS
from trace_cli.model.observed import Observed
from trace_cli.verdicts.engine import observe_batched


def profile_clip(
    model: Model, sha256: str, windows: Sequence[np.ndarray], clean: Observed | None = None
) -> tuple[np.ndarray, Observed]:
    """The clip's profile [P], and the clip as it stands, in one row. `clean` spares observing `windows`."""
    copies = [
        clean if clean and condition == "clean" else observe_batched(model, _copy(windows, sha256, condition))
        for condition in ENROLLED_CONDITIONS
    ]
    observed = Observed.join([copy.pooled() for copy in copies])
    return model.profiles(observed.identities[None])[0], observed[[ENROLLED_CONDITIONS.index("clean")]]


def _copy(windows: Sequence[np.ndarray], sha256: str, condition: str) -> Sequence[np.ndarray]:
    if condition == "clean":
        return windows
    degraded = [
        w.samples for samples in windows for w in degraded_windows(samples, sha256, condition, Degrader())
    ]
    return degraded or windows  # a channel can leave nothing that counts as speech
