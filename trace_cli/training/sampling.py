"""Which clips get a degraded copy, or begin a splice."""

from collections import Counter
from collections.abc import Sequence

from trace_cli.corpora.clip import Clip, place_of
from trace_cli.corpora.splitting import draw


def place(clip: Clip) -> str:
    """With no origin, all of a source's clips are taken to come from one place."""
    return place_of(clip.origin) if clip.origin else f"source {clip.source}"


def name_of(clip: Clip) -> str:
    return clip.origin or clip.path.name


def sampled(clips: Sequence[Clip], purpose: str, copies: float) -> list[Clip]:
    """About `copies` × √n of each place's n clips, which is as many as its weight.

    A hash decides, so that a fit on more splits or more clips reuses the features of an earlier one.
    """
    sizes = Counter((clip.source, place(clip), clip.split) for clip in clips)
    return [
        clip
        for clip in clips
        if draw(name_of(clip) + purpose) < copies / sizes[clip.source, place(clip), clip.split] ** 0.5
    ]


def chosen_copies(clips: Sequence[Clip], conditions: Sequence[str], copies: float) -> list[tuple[Clip, str]]:
    """Every clip in the first condition, and a sample in each other one."""
    samples = {condition: set(sampled(clips, condition, copies)) for condition in conditions[1:]}
    return [(clip, c) for clip in clips for c in conditions if c == conditions[0] or clip in samples[c]]
