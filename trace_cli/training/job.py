"""The one argument of every method's `fit`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from trace_cli.corpora.clip import Clip
from trace_cli.corpora.splitting import some
from trace_cli.features.extraction import Extractor, Features, Request
from trace_cli.training.recipes import Recipe

Progress = Callable[[str, int, int], None]  # stage, done so far, in all
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Job[R: Recipe]:
    recipe: R
    clips: list[Clip]  # train and dev; every split in a release fit
    extractor: Extractor
    out: Path  # for `write_model`; does not exist yet, and all that is put in it reaches the user's folder
    work: Path  # survives a kill, and is removed once the model is written
    device: torch.device
    release: bool
    progress: Progress
    warn: Warn

    def may_shape_weights(self, clip: Clip) -> bool:
        return not (self.release and clip.licence == "none")

    def features(self, clips: Sequence[Clip], conditions: Sequence[str]) -> tuple[Features, list[Clip]]:
        """Each clip under each condition (conditions vary fastest), and the clip of each request."""
        requests = [(clip.path, condition) for clip in clips for condition in conditions]
        features = extract_requests(self.extractor, requests, self.progress, self.warn)
        return features, [clip for clip in clips for _ in conditions]


def counting(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """For work that reports each step, not how far it has come."""
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(stage, done, total)

    return advance


def extract_requests(
    extractor: Extractor, requests: Sequence[Request], progress: Progress, warn: Warn
) -> Features:
    features = extractor.extract(requests, counting(progress, "features", len(requests)))
    warn_of_failures(requests, features.failed, warn)
    return features


def warn_of_failures(requests: Sequence[Request], failed: Mapping[int, str], warn: Warn) -> None:
    if faults := [f"{requests[i][0]} ({requests[i][1]}): {why}" for i, why in failed.items()]:
        warn(f"{len(faults)} of {len(requests)} copies of clips are left out: {some(faults)}")
