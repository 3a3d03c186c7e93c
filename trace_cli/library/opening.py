"""A model joined with a library: its enrolled sources, its calibration, and a record of both."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trace_cli.errors import TraceError
from trace_cli.library.contents import digest_of
from trace_cli.library.references import Progress, References, leaving_out
from trace_cli.library.store import Library
from trace_cli.library.vectors import holds_numbers, packed, unpacked
from trace_cli.model.devset import DevSet
from trace_cli.model.folder import Model
from trace_cli.model.settings import Source
from trace_cli.verdicts.thresholds import Targets, Thresholds
from trace_cli.verdicts.tracer import Enrolled, Tracer
from trace_cli.version import __version__

SNAPSHOT_FORMAT = 1


@dataclass(frozen=True)
class Tracing:
    """What a scan judges with. It does not change when the library does."""

    tracer: Tracer
    library_path: Path  # the folder, which need not exist
    library_sha256: str
    owners: Mapping[str, str]  # the source of each enrolled clip, by hash
    profile: Callable[[str], np.ndarray]
    warnings: tuple[str, ...] = ()

    def enrolled_as(self, sha256: str) -> str | None:
        return self.owners.get(sha256)

    def tracer_for(self, sha256: str) -> Tracer:
        """With that clip left out, if it is enrolled: a clip is no evidence about itself."""
        tracer = self.tracer
        if (name := self.enrolled_as(sha256)) is None:
            return tracer
        enrolled = leaving_out(tracer.enrolled, name, self.profile(sha256))
        return Tracer(tracer.model, enrolled, tracer.scorer, tracer.thresholds, tracer.targets)

    def snapshot(self, hashes: Iterable[str] = ()) -> dict[str, Any]:
        """All that `restore` needs to judge files with these hashes again. It holds no audio."""
        tracer, enrolled = self.tracer, self.tracer.enrolled
        return {
            "format": SNAPSHOT_FORMAT,
            "library": str(self.library_path),
            "library_sha256": self.library_sha256,
            "scorer": tracer.scorer,
            "targets": asdict(tracer.targets),
            "thresholds": asdict(tracer.thresholds),
            "sources": [
                {"source": asdict(source), "human": bool(human), "prototype": _encoded(prototype)}
                for source, human, prototype in zip(
                    enrolled.sources, enrolled.human, enrolled.prototypes, strict=True
                )
            ],
            "clips": {
                sha256: {"source": self.owners[sha256], "profile": _encoded(self.profile(sha256))}
                for sha256 in sorted(self.owners.keys() & set(hashes))
            },
        }

    @staticmethod
    def restore(model: Model, snapshot: Mapping[str, Any]) -> Tracing:
        with _reading(snapshot):
            enrolled, clips = Enrolled.none(), snapshot["clips"]
            if rows := snapshot["sources"]:
                enrolled = Enrolled(
                    [Source.of(**row["source"]) for row in rows],
                    np.array([row["human"] for row in rows], bool),
                    np.stack([_decoded(row["prototype"]) for row in rows]),
                )
            thresholds, targets = Thresholds(**snapshot["thresholds"]), Targets(**snapshot["targets"])
            return Tracing(
                Tracer(model, enrolled, snapshot["scorer"], thresholds, targets),
                Path(snapshot["library"]),
                snapshot["library_sha256"],
                {sha256: clip["source"] for sha256, clip in clips.items()},
                {sha256: _decoded(clip["profile"]) for sha256, clip in clips.items()}.__getitem__,
            )

    @staticmethod
    def recorded_library(snapshot: Mapping[str, Any]) -> tuple[Path, list[str]]:
        """Its folder, and the names of its sources: all of a snapshot that holds for any model."""
        with _reading(snapshot):
            return Path(snapshot["library"]), [row["source"]["name"] for row in snapshot["sources"]]


@contextmanager
def _reading(snapshot: Mapping[str, Any]) -> Iterator[None]:
    try:
        if snapshot["format"] != SNAPSHOT_FORMAT:
            raise TraceError("The run record was written by a newer tracecli. Upgrade to use it.")
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TraceError(f"The run record's copy of the library is damaged ({error!r}).") from error


def open_tracing(
    model: str | Path | Model = "default",
    library: Path | str | None = None,
    scorer: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> Tracing:
    """`progress` is called only while clips are embedded again, for a model that the library has not met."""
    references = References(Library.at(library), as_model(model, device, precision), progress)
    return Tracing(
        calibrated_tracer(references, scorer),
        references.library.file.parent,
        references.contents.sha256,
        references.owners,
        references.profile,
        (*_idle_clips(references), *_outdated_dev(references, scorer)),
    )


def as_model(model: str | Path | Model, device: str = "auto", precision: str = "auto") -> Model:
    return model if isinstance(model, Model) else Model.load(model, device, precision)


def calibrated_tracer(references: References, scorer: str | None = None) -> Tracer:
    """Thresholds follow from the stored targets and the sources now enrolled, and are cached under both."""
    library, model, contents = references.library, references.model, references.contents
    calibration = contents.calibration(model.releases, scorer)
    scorer = calibration.scorer if calibration else scorer or model.settings.scorer
    if not calibration and not references.owners:
        return Tracer(model, scorer=scorer)
    targets = Targets(**library.targets(calibration)) if calibration else Targets()
    digest = digest_of(__version__, contents.sha256, list(references.owners))
    with library.reading() as store:
        if stored := store.thresholds(model.sha256, scorer, digest):
            return Tracer(model, references.enrolled, scorer, Thresholds(**json.loads(stored)), targets)
    own = library.dev(model.sha256, scorer)
    dev = not_enrolled(DevSet.from_bytes(own) if own else model.dev, references)
    tracer = Tracer(model, references.enrolled, scorer, targets=targets, dev=dev)
    value = json.dumps(asdict(tracer.thresholds))
    library.cache(lambda store: store.put_thresholds(model.sha256, scorer, digest, value))
    return tracer


def not_enrolled(dev: DevSet, references: References) -> DevSet:
    """A clip that is enrolled is no longer held out."""
    enrolled = np.array([sha256 in references.owners for sha256 in dev.sha256.tolist()], bool)
    return dev[~enrolled] if enrolled.any() else dev


def _idle_clips(references: References) -> list[str]:
    idle = {
        clip.source
        for clip in references.contents.clips.values()
        if not clip.has_audio and clip.sha256 not in references.owners
    }
    return [
        f"Clips of {name} were imported without audio, for another model, and are not used. "
        "Enrol them again, or import an export made with --with-audio."
        for name in sorted(idle)
    ]


def _outdated_dev(references: References, scorer: str | None) -> list[str]:
    """A library keeps the scores of the user's dev clips, not their audio, and scores suit one model only."""
    calibration = references.contents.calibration(references.model.releases, scorer)
    if not calibration or not calibration.dev_sha256 or calibration.model == references.model.sha256:
        return []
    return [
        "Your dev clips were scored by an earlier release of this model, so your targets are now met on the "
        "model's own dev data. Run `tracecli calibrate --dev` again."
    ]


def _encoded(vector: np.ndarray) -> str:
    return b64encode(packed(vector)).decode()


def _decoded(text: str) -> np.ndarray:
    if not holds_numbers(stored := b64decode(text)):
        raise ValueError("a vector is not numbers")
    return unpacked(stored)
