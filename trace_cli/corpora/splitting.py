"""Splits for corpora that come without any, and leaks between splits."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from trace_cli.corpora.clip import Clip, Split

_DEV_FROM, _EVAL_FROM = 0.6, 0.8


def split_automatically(clips: Sequence[Clip], root: Path) -> list[Clip]:
    """About 60% train, 20% dev and 20% eval of each source; whole groups, where it has three or more.

    A hash of the group, or of the path below `root`, decides, so that neither moving a corpus nor adding to
    it turns eval clips into training clips. Only a source too small to fill each split is adjusted.
    """
    groups = defaultdict(set)
    for clip in clips:
        groups[clip.source].add(clip.group)

    def unit(clip: Clip) -> str:
        if clip.group and len(groups[clip.source]) >= 3:
            return clip.group
        return (clip.path.relative_to(root) if clip.path.is_relative_to(root) else clip.path).as_posix()

    units = defaultdict(set)
    for clip in clips:
        units[clip.source].add(unit(clip))
    splits = {source: _deal(names) for source, names in units.items()}
    return [replace(clip, split=splits[clip.source][unit(clip)]) for clip in clips]


def _deal(names: Iterable[str]) -> dict[str, Split]:
    drawn = sorted((draw(name), name) for name in names)
    train = max(1, min(sum(share < _DEV_FROM for share, _ in drawn), len(drawn) - 2))
    seen = max(train + 1, min(sum(share < _EVAL_FROM for share, _ in drawn), len(drawn) - 1))
    return {
        name: "train" if i < train else "dev" if i < seen else "eval" for i, (_, name) in enumerate(drawn)
    }


def draw(name: str) -> float:
    """A number from 0 to 1 that depends on the name alone."""
    return int.from_bytes(hashlib.sha256(name.encode(errors="surrogateescape")).digest()[:6]) / 2**48


def find_leaks(clips: Sequence[Clip], hashes: Sequence[str] | None = None) -> list[str]:
    """A warning for clips, and one for groups of a source, that are in more than one of train, dev and eval.

    With each clip's `hashes`, copies under other names are found too.
    """
    files = [(digest or clip.path, str(clip.path)) for clip, digest in _paired(clips, hashes)]
    groups = [
        ((clip.source, clip.group) if clip.group else None, f"{clip.group} of {clip.source}")
        for clip in clips
    ]
    warnings = []
    for noun, keys in (("clip", files), ("group", groups)):
        splits: dict[Hashable, set[Split]] = defaultdict(set)
        names: dict[Hashable, str] = {}
        for clip, (key, name) in zip(clips, keys, strict=True):
            if key is not None and clip.split != "extra":
                splits[key].add(clip.split)
                names.setdefault(key, name)
        if leaks := [f"{names[key]} ({', '.join(sorted(s))})" for key, s in splits.items() if len(s) > 1]:
            warnings.append(
                f"{len(leaks):,} {noun}(s) span splits, which flatters the results: {some(leaks)}."
            )
    return warnings


def _paired(clips: Sequence[Clip], hashes: Sequence[str] | None) -> Iterable[tuple[Clip, str]]:
    return zip(clips, hashes or [""] * len(clips), strict=True)


def some(names: Sequence[object], shown: int = 5) -> str:
    """The first few of a list, for a message."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + rest
