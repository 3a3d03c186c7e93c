"""One labelled recording of a corpus."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Kind = Literal["synthetic", "human", "nonspeech"]
Split = Literal["train", "dev", "eval", "extra"]
FACTORS = ("vendor", "vocoder", "architecture", "dataset")


@dataclass(frozen=True)
class Clip:
    """A label of None is not known."""

    path: Path
    source: str
    kind: Kind
    split: Split
    architecture: str | None = None
    dataset: str | None = None
    language: str | None = None
    group: str | None = None  # a speaker or a sentence: clips that must not be parted by a split
    licence: str | None = None
    origin: str | None = None
    kin_of: str | None = None  # a source that may be the same system
    subset: str | None = None  # reported apart, as MLAAD's fine splits are
    vendor: str | None = None
    vocoder: str | None = None
    edit: str | None = None  # what was done to a copy of another clip


SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("eval", "evaluation", "test", "testing"), "eval"),
    "extra": "extra",
}
KIND_NAMES: dict[str, Kind] = {
    **dict.fromkeys(("synthetic", "spoof", "fake"), "synthetic"),
    **dict.fromkeys(("human", "bonafide", "bona-fide", "bona fide", "real", "genuine"), "human"),
    **dict.fromkeys(("nonspeech", "non-speech"), "nonspeech"),
}


def kind_by_name(source: str) -> Kind:
    """For corpora that do not say: `human`, `real`, `bonafide`, `human-vctk` and the like are people."""
    name = source.lower()
    return KIND_NAMES.get(name) or KIND_NAMES.get(re.split(r"[-_ ]", name)[0], "synthetic")


def is_resynthesis(source: str, architecture: str | None) -> bool:
    """How users mark a bare vocoder or codec. Everything else reads `Source.resynthesis`."""
    return architecture == "resynthesis" or source.endswith("-resynthesis")


def place_of(origin: str) -> str:
    """Who made a clip, whose clips therefore share voices and a recording chain.

    That is the owner of `owner/repo@commit:path`, the first two parts of `debian:package:path`, and the site
    of a URL. Any other origin is a place by itself.
    """
    found = re.match(r"\w+://[^/]+|[^/:@]+(?=/[^/:@]+@)|[^/:]+:[^/:]+(?=:)", origin)
    return (found[0] if found else origin).lower()


def label_or_none(text: str) -> str | None:
    """None for the ways in which tables say that a label is not known."""
    return None if text.lower() in {"", "-", "?", "n/a", "#n/a", "na", "nan", "null", "unknown"} else text
