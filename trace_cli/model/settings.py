"""The contents of a model's `model.yaml`, which can be read without loading the model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import yaml

from trace_cli.corpora.clip import is_resynthesis
from trace_cli.errors import TraceError

# 1 has no packed matrices; 2 no vendors, vocoders or origins; 3 no quarters; 4 no `embedding_of`.
MODEL_FORMAT = 5
NONE_OF_THESE = "none of these"  # a factor's last label, which is a guess but never an answer


@dataclass(frozen=True)
class Source:
    name: str
    architecture: str | None = None
    dataset: str | None = None
    clips: int = 0
    vendor: str | None = None
    vocoder: str | None = None
    origins: int | None = None  # the people or places that its clips came from, where that is known
    resynthesis: bool = False  # a bare vocoder or codec, which may carry a real person's voice and words

    @staticmethod
    def of(name: str, **fields: Any) -> Source:
        """From labels as a corpus, a library or an earlier format gives them."""
        fields.setdefault("resynthesis", is_resynthesis(name, fields.get("architecture")))
        return Source(name, **fields)


@dataclass(frozen=True)
class Calibration:
    """Maps a network's synthetic score to a natural log LR, no further from 0 than dev can support."""

    scale: float = 1.0
    offset: float = 0.0
    bound: float = 7.0


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    name: str
    branches: Mapping[str, Mapping[str, Any]]
    network: Mapping[str, Any]
    sources: list[Source]  # in the order of the logits
    factors: dict[str, list[str]] = field(default_factory=dict)  # each factor's labels, in order
    scorer: str = "maxlogit"
    temperature: float = 1.0
    least_ratio: float = 1.0  # the likelihood ratio under which speech is never called synthetic
    calibration: Calibration | None = None  # None from a fit that had no human speech
    embedding_of: str | None = None  # the digest of an earlier model, whose embedding this one keeps
    recipe: Mapping[str, Any] = field(default_factory=dict)

    def to_yaml(self) -> str:
        return yaml.safe_dump(
            {"format": MODEL_FORMAT, **asdict(self)}, sort_keys=False, default_flow_style=None
        )

    @staticmethod
    def from_yaml(text: bytes) -> ModelSettings:
        stored = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if stored.pop("format") > MODEL_FORMAT:
            raise TraceError("This model was written by a newer tracecli. Upgrade to use it.")
        stored["sources"] = [Source.of(**source) for source in stored["sources"]]
        stored["calibration"] = stored["calibration"] and Calibration(**stored["calibration"])
        return ModelSettings(**stored)
