"""Held-out scores of labelled clips: all that is needed to set thresholds again, and no audio."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load, save

from trace_cli.corpora.clip import FACTORS, Clip
from trace_cli.model.evidence import Evidence, without_quarters
from trace_cli.model.observed import Observed
from trace_cli.model.packing import packed, unpacked

if TYPE_CHECKING:
    from trace_cli.features.extraction import Features

LABELS = ("source", "kind", "condition", "group", "sha256", *FACTORS)
_SCORES = ("seconds", "quality", "logits", "synthetic", "speech")


def _type_of(score: str) -> type:
    return np.float16 if score == "logits" or score.startswith("factors.") else np.float32


@dataclass(frozen=True)
class DevSet:
    """A row for each clip and condition. A label that is not known is empty."""

    observed: Observed
    truth: np.ndarray  # the column of the clip's own source; -1 for unknown sources and people
    source: np.ndarray
    kind: np.ndarray
    condition: np.ndarray
    group: np.ndarray
    sha256: np.ndarray
    vendor: np.ndarray
    vocoder: np.ndarray
    architecture: np.ndarray
    dataset: np.ndarray

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> DevSet:
        return DevSet(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    @staticmethod
    def join(parts: Sequence[DevSet]) -> DevSet:
        labels = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in ("truth", *LABELS)
        }
        return DevSet(Observed.join([part.observed for part in parts]), **labels)

    @staticmethod
    def of(observed: Observed, features: Features, clips: Sequence[Clip], sources: Sequence[str]) -> DevSet:
        """From a row for each window of `features`, and a clip for each of its requests."""
        kept = features.owner[features.starts]
        column = {name: i for i, name in enumerate(sources)}
        labels = {
            name: np.array([getattr(clips[i], name) or "" for i in kept])
            for name in LABELS
            if name not in ("condition", "sha256")
        }
        return DevSet(
            observed.pooled(features.starts),
            truth=np.array([column.get(clips[i].source, -1) for i in kept]),
            condition=np.array([features.requests[i][1] for i in kept]),
            sha256=np.array([features.hashes[i] for i in kept]),
            **labels,
        )

    def to_bytes(self) -> bytes:
        """Safetensors, with identities in 4 bits and labels as JSON."""
        evidence, identities = self.observed.evidence, self.observed.identities
        scores = {name: getattr(evidence, name) for name in _SCORES}
        scores |= {f"factors.{name}": values for name, values in evidence.factors.items()}
        scores |= {f"gate.{name}": values for name, values in evidence.gate.items()}
        labels = {name: np.unique(getattr(self, name), return_inverse=True) for name in LABELS}
        words = json.dumps({name: words.tolist() for name, (words, _) in labels.items()})
        return save(
            {name: np.ascontiguousarray(values, _type_of(name)) for name, values in scores.items()}
            | {name: codes.astype(np.int32) for name, (_, codes) in labels.items()}
            | packed("identities", identities, 4)
            | {
                "truth": self.truth.astype(np.int32),
                "words": np.frombuffer(words.encode(), np.uint8),
            }
        )

    @staticmethod
    def from_bytes(stored: bytes) -> DevSet:
        arrays = unpacked(load(stored))
        words = json.loads(arrays["words"].tobytes())

        def under(prefix: str) -> dict[str, np.ndarray]:
            names = sorted(name for name in arrays if name.startswith(prefix))
            return {name.removeprefix(prefix): arrays[name].astype(float) for name in names}

        scores = {name: arrays[name].astype(float) for name in _SCORES}
        identities = arrays["identities"].astype(np.float32, copy=False)
        identities /= np.sqrt(np.einsum("ni,ni->n", identities, identities))[:, None]
        evidence = Evidence(
            **scores,
            **without_quarters(len(identities)),
            from_library=np.zeros(len(identities)),
            factors=under("factors."),
            gate=under("gate."),
        )
        return DevSet(
            Observed(evidence, identities),
            truth=arrays["truth"].astype(int),
            **{name: np.full(len(identities), "") for name in FACTORS}  # format 2 has only two of them
            | {name: np.array(known)[arrays[name]] for name, known in words.items()},
        )
