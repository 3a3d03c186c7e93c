"""What a library holds, less its audio and vectors."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from trace_cli.errors import UsageError

MAX_LABEL_LENGTH = 200


@dataclass(frozen=True)
class Reference:
    """An enrolled source: a synthesis system, or with `human`, real people."""

    name: str
    human: bool = False
    architecture: str | None = None
    dataset: str | None = None

    def check(self) -> None:
        for label in (self.name, *(x for x in (self.architecture, self.dataset) if x is not None)):
            if not (isinstance(label, str) and label.strip() and label.isprintable()):
                raise UsageError(
                    f"{label!r} cannot be a name or a label: use printable text, and not only spaces."
                )
            if len(label) > MAX_LABEL_LENGTH:
                raise UsageError(f"A name or a label has at most {MAX_LABEL_LENGTH} characters.")
        if self.human and (self.architecture or self.dataset):
            raise UsageError("A human reference has no architecture or dataset. Drop them, or drop --human.")


@dataclass(frozen=True)
class StoredClip:
    sha256: str
    source: str
    file: str  # its name when enrolled, without the folder
    seconds: float  # of speech used
    has_audio: bool = True


@dataclass(frozen=True)
class StoredCalibration:
    model: str  # its digest
    scorer: str
    targets: str  # JSON
    dev_sha256: str | None  # None for the model's own dev data


@dataclass(frozen=True)
class Contents:
    sources: dict[str, Reference] = field(default_factory=dict)  # by name, in that order
    clips: dict[str, StoredClip] = field(default_factory=dict)  # by hash, in that order
    calibrations: list[StoredCalibration] = field(default_factory=list)  # oldest first

    @cached_property
    def clips_of(self) -> dict[str, list[StoredClip]]:
        grouped: dict[str, list[StoredClip]] = {name: [] for name in self.sources}
        for clip in self.clips.values():
            grouped[clip.source].append(clip)
        return grouped

    @cached_property
    def sha256(self) -> str:
        """Covers names, labels, clips and calibrations. File names and caches bear on no verdict."""
        return digest_of(
            [[s.name, s.human, s.architecture, s.dataset] for s in self.sources.values()],
            [[c.sha256, c.source] for c in self.clips.values()],
            [[c.model, c.scorer, c.targets, c.dev_sha256] for c in self.calibrations],
        )

    def reference(self, name: str) -> Reference:
        if name not in self.sources:
            raise UsageError(f"Nothing is enrolled as {name!r}. `tracecli sources` lists what is.")
        return self.sources[name]

    def calibration(self, models: Collection[str], scorer: str | None = None) -> StoredCalibration | None:
        """The latest for any release of a model, and for `scorer` if that is given."""
        found = [c for c in self.calibrations if c.model in models and scorer in (None, c.scorer)]
        return found[-1] if found else None


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
