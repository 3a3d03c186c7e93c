"""Teach the library a source from a few clips."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trace_cli.audio.finding import ARCHIVE_SUFFIXES
from trace_cli.audio.inputs import Input, one_or_many
from trace_cli.errors import TraceError, UsageError
from trace_cli.library import agreement
from trace_cli.library.contents import Reference, StoredClip
from trace_cli.library.excerpts import Excerpt, LeftOut, judge_files, list_files
from trace_cli.library.opening import as_model, calibrated_tracer, open_tracing
from trace_cli.library.profiles import profile_clips
from trace_cli.library.references import Progress, References
from trace_cli.library.store import Library
from trace_cli.library.vectors import packed
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdict import Finding
from trace_cli.verdicts.tracer import Tracer

MOST_FILES = 2000
_MOST_TRIED = 50


@dataclass(frozen=True)
class Enrolment:
    """What `enroll` did. `agreement` gives each new clip the share of other systems' clips that fit worse.

    `expected_named` is the share of new clips that a scan names rightly when each is left out in turn.
    """

    name: str
    human: bool
    clips: int  # that the source now has
    added: list[Path]
    repeated: list[Path]
    left_out: list[LeftOut]
    agreement: dict[Path, float]
    outliers: list[Path]
    warnings: list[str]
    library: Path
    expected_named: float | None = None


def enroll(
    paths: Input | Iterable[Input],
    name: str | None = None,
    *,
    architecture: str | None = None,
    dataset: str | None = None,
    human: bool = False,
    force: bool = False,
    model: str | Path | Model = "default",
    library: Path | str | None = None,
    progress: Progress | None = None,
) -> Enrolment:
    """Add files, folders, archives or patterns to the source `name`, by default that of their folder."""
    given = one_or_many(paths)
    files = list_files(given, MOST_FILES)
    reference = Reference(_folder_name(given, files) if name is None else name, human, architecture, dataset)
    reference.check()
    model, name = as_model(model), reference.name
    if human and any(source.name == name for source in model.settings.sources):
        raise UsageError(f"{name} is a synthetic source of this model. Give people another --name.")
    references = References(Library.at(library), model, progress)
    clips, repeated, left_out = _read(calibrated_tracer(references), files, human, progress)
    new = [clip for clip in clips if clip.sha256 not in references.owners]
    profiles: dict[str, np.ndarray] = {}
    ranks, warnings = np.zeros(0), []
    if new:
        observed = Observed.join([clip.observed.pooled() for clip in new])
        profiles = _profiles(model, new, observed.identities, progress)
        warnings = _resemblances(reference, [clip.judgement.finding for clip in new])
        if not human:  # people differ from one another, and a reference may hold many
            ranks = _agreement(references, name, observed, np.stack([profiles[c.sha256] for c in new]), force)
    with references.library.writing() as store:
        store.add_source(reference)
        added = [
            clip.path
            for clip in clips
            if store.add_clip(
                _stored(clip, name),
                [packed(window) for window in clip.windows],
                {model.embedding_sha256: packed(profiles[clip.sha256])} if clip.sha256 in profiles else {},
            )
        ]
        count = len(store.contents().clips_of[name])
    repeated += [clip.path for clip in clips if clip.path not in added]
    fits = {clip.path: float(rank) for clip, rank in zip(new, ranks, strict=False)}
    outliers = [path for path, rank in fits.items() if rank < agreement.lowest_rank(count - 1)]
    if 2 * len(outliers) >= count:
        warnings.append(
            "The clips do not agree, and may come from several systems. `tracecli cluster` sorts them."
        )
        outliers = []
    folder = references.library.file.parent
    expected = _named_share(model, folder, name, new) if new and count > 1 and not human else None
    return Enrolment(
        name, human, count, added, repeated, left_out, fits, outliers, warnings, folder, expected
    )


def _named_share(model: Model, library: Path, name: str, clips: Sequence[Excerpt]) -> float:
    tracing, named = open_tracing(model, library), []
    for clip in clips[:_MOST_TRIED]:
        tracer = tracing.tracer_for(clip.sha256)
        named.append(tracer.judge(tracer.weigh(clip.observed).pooled())[0].source == name)
    return float(np.mean(named))


def _folder_name(given: Sequence[Input], files: Sequence[Path]) -> str:
    whole = len(given) == 1 and Path(given[0]).is_dir()
    folders = [Path(given[0])] if whole else [file.parent for file in files]
    names = {_name_of(folder) for folder in folders}
    if len(names) > 1 or "" in names:
        raise UsageError("The clips are not in one folder that could name them. Give --name.")
    return names.pop()


def _name_of(folder: Path) -> str:
    """The members of `acme.tar.gz` lie in the folder `acme.tar.gz!`, which is called `acme`."""
    name = Path(os.path.normpath(folder.absolute())).name
    if not folder.is_dir():
        name = name.removesuffix("!")
        while (archive := Path(name)).suffix.lower() in ARCHIVE_SUFFIXES:
            name = archive.stem
    return name


def _read(
    tracer: Tracer, files: Sequence[Path], human: bool, progress: Progress | None
) -> tuple[list[Excerpt], list[Path], list[LeftOut]]:
    model = tracer.model
    excerpts: dict[str, Excerpt] = {}
    repeated, left_out = [], []
    for result in judge_files(files, model, lambda _: tracer, progress, with_audio=True, any_speech=human):
        if isinstance(result, LeftOut):
            left_out.append(result)
        elif excerpts.setdefault(result.sha256, result) is not result:
            repeated.append(result.path)
    if not excerpts:
        causes = "\n".join(f"{entry.path}: {entry.message}" for entry in left_out[:5])
        raise TraceError(f"Nothing was enrolled: no file holds usable speech.\n{causes}")
    return list(excerpts.values()), repeated, left_out


def _profiles(
    model: Model, clips: Sequence[Excerpt], identities: np.ndarray, progress: Progress | None
) -> dict[str, np.ndarray]:
    """By hash."""
    windows, profiles = {clip.sha256: clip.windows for clip in clips}, {}
    clean = dict(zip(windows, identities, strict=True))
    with closing(profile_clips(model, clean, windows.__getitem__)) as embedded:
        for sha256, profile in embedded:
            profiles[sha256] = profile
            if progress:
                progress(len(profiles), len(clips))
    return profiles


def _agreement(
    references: References, name: str, new: Observed, profiles: np.ndarray, force: bool
) -> np.ndarray:
    """Each new clip's rank against the rest of its source, after checking that they are of that source."""
    model, enrolled = references.model, references.enrolled
    total, count, fit = profiles.sum(0), len(profiles), np.ones(1)
    if name in (names := [source.name for source in enrolled.sources]):
        prototype, before = enrolled.prototypes[names.index(name)], enrolled.sources[names.index(name)].clips
        fit = agreement.rank_against(model, new, name, prototype, before)
        total, count = total + before * prototype, count + before
    elif any(source.name == name for source in model.settings.sources):
        fit = agreement.rank_against_bundled(model, new, name)
    if np.median(fit) < agreement.lowest_rank(count - len(profiles)) and not force:
        raise TraceError(
            f"These clips fit {name} no better than other systems do, so nothing was enrolled. "
            "Give them their own --name, or add them with --force."
        )
    return (
        agreement.rank_among_themselves(model, new, name, profiles, total, count)
        if count > 1
        else np.zeros(0)
    )


def _resemblances(reference: Reference, findings: Sequence[Finding]) -> list[str]:
    """What most of the clips were taken for before they were enrolled."""
    warnings, total = [], len(findings)

    def warn(count: int, text: str) -> None:
        if 2 * count >= total:
            warnings.append(f"{count} of {total} new clips {text}")

    for source, count in Counter(
        f.source for f in findings if f.source not in (None, reference.name)
    ).items():
        warn(count, f"match {source}, which is already known. Scans give speech like theirs the new name.")
    if reference.human:
        synthetic = sum(finding.contains_synthetic and finding.synthetic is not None for finding in findings)
        warn(synthetic, "sound synthetic. As a human reference they could clear synthetic speech.")
    else:
        people = sum(finding.verdict == "human" for finding in findings)
        warn(people, "sound human. If they are, scans may now call that person synthetic: remove the source.")
    return warnings


def _stored(excerpt: Excerpt, source: str) -> StoredClip:
    file = os.fsencode(excerpt.path.name).decode(errors="backslashreplace")
    return StoredClip(excerpt.sha256, source, file, excerpt.seconds)
