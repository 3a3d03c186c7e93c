"""Filling the feature cache ahead of a fit, and an index of it for use from NumPy."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from trace_cli.corpora.clip import Clip
from trace_cli.errors import UsageError
from trace_cli.features.extraction import Extractor, Features
from trace_cli.training.job import Progress, Warn, extract_requests
from trace_cli.training.recipes import Recipe
from trace_cli.writing import written_atomically

INDEX_FORMAT = 1


def _usual_copies(recipe: Recipe, clips: Sequence[Clip]) -> list[tuple[Clip, str]]:
    """Those that `train` reads, and every other clip as it is, for `evaluate`."""
    read = defaultdict(list)
    for clip, condition in recipe.copies_read([clip for clip in clips if clip.split != "eval"]):
        read[clip].append(condition)
    return [(clip, condition) for clip in clips for condition in read[clip] or ["clean"]]


def fill_cache(
    extractor: Extractor,
    clips: Sequence[Clip],
    recipe: Recipe,
    conditions: Sequence[str] | None,
    progress: Progress,
    warn: Warn,
) -> tuple[Features, list[Clip]]:
    """The features, and the clip of each of their requests."""
    for condition in conditions or recipe.conditions:
        extractor.degrader.steps(condition)
    copies = [(clip, c) for clip in clips for c in conditions] if conditions else _usual_copies(recipe, clips)
    features = extract_requests(extractor, [(clip.path, c) for clip, c in copies], progress, warn)
    return features, [clip for clip, _ in copies]


def check_index_path(out: Path) -> None:
    if out.exists():
        raise UsageError(f"{out} exists. Give --out a new name, or remove it.")
    if not out.parent.is_dir():
        raise UsageError(f"There is no folder {out.parent} to write the index in.")


def write_index(out: Path, features: Features, clips: Sequence[Clip]) -> None:
    """A line for each request that has features: its labels, and each branch's file."""
    check_index_path(out)
    with written_atomically(out) as draft, draft.open("w") as file:
        for i in features.owner[features.starts]:
            sha256, view = features.hashes[i], features.views[i]
            files = {name: shelf.path(sha256, view).absolute() for name, shelf in features.shelves.items()}
            copy = {"condition": features.requests[i][1], "sha256": sha256, "features": files}
            file.write(json.dumps({"format": INDEX_FORMAT, **vars(clips[i]), **copy}, default=str) + "\n")
