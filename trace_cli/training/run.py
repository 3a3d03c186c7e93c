"""One training run: which clips reach the fit, and how its folder is claimed, resumed and finished."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from trace_cli.audio.hashing import file_sha256
from trace_cli.bundled import MODEL_FILES
from trace_cli.corpora.clip import Clip
from trace_cli.corpora.splitting import find_leaks
from trace_cli.errors import TraceError, UsageError
from trace_cli.features.extraction import Extractor
from trace_cli.model.folder import Model
from trace_cli.model.methods import fit_module
from trace_cli.training.gains import GAINS
from trace_cli.training.job import Job, Progress, Warn
from trace_cli.training.recipes import Recipe
from trace_cli.verdicts.thresholds import Targets
from trace_cli.writing import write_file

RUN_FORMAT = 1
UNFINISHED = "unfinished"
_RUN = "run.json"


def train_model(
    recipe: Recipe,
    clips: Sequence[Clip],
    extractor: Extractor,
    out: Path,
    *,
    base: Model | None = None,
    release: bool = False,
    force: bool = False,
    progress: Progress = lambda stage, done, total: None,
    warn: Warn = lambda message: None,
) -> bool:
    """Fit `recipe` into `out`, going on from a checkpoint there. False if `out` already holds this model.

    With `base`, that model is adapted. The extractor must then have its branches.
    """
    if base and base.folder.resolve() == out.resolve():
        raise UsageError(f"{out} is the model to adapt. Give another --out.")
    for condition in recipe.conditions:
        extractor.degrader.steps(condition)
    for split in () if base else ("train", "dev"):
        if not any(clip.split == split and clip.kind == "synthetic" for clip in clips):
            raise TraceError(f"The corpus has no synthetic clips in its {split} split, and a fit needs some.")
    hashes = []
    for clip in clips:
        hashes.append(file_sha256(clip.path))
        progress("checking", len(hashes), len(clips))
    for leak in find_leaks(clips, hashes):
        warn(leak)
    used = [(c, h) for c, h in zip(clips, hashes, strict=True) if release or c.split in ("train", "dev")]
    run = _describe(recipe, used, extractor, release, base)
    if not force and _holds(out, run) and all((out / name).is_file() for name in MODEL_FILES):
        return False
    work = _claim(out, run, force)
    staged, device = work / "model", extractor.branches.device
    shutil.rmtree(staged, ignore_errors=True)
    job = Job(recipe, [clip for clip, _ in used], extractor, staged, work, device, release, progress, warn)
    if base:
        fit_module("adapted").fit(job, base)
    else:
        fit_module(recipe.method).fit(job)
    _warn_of_few_people(Model(staged, "cpu"), warn)
    write_file(staged / "recipe.yaml", yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False))
    write_file(staged / _RUN, run)
    for name in ("model.yaml", "metrics.jsonl", GAINS):
        (out / name).unlink(missing_ok=True)
    # model.yaml goes last, so that a kill never leaves a model made of two runs.
    for path in sorted(staged.iterdir(), key=lambda path: path.name == "model.yaml"):
        path.replace(out / path.name)
    shutil.rmtree(work)
    return True


def _warn_of_few_people(model: Model, warn: Warn) -> None:
    people, needed = len(set(model.dev.sha256[model.dev.kind == "human"])), 1 / Targets().human_false_alarm
    if model.assumes_synthetic:
        warn("This model learned nothing of people: it takes all speech to be synthetic.")
    elif people < needed:
        warn(f"{people} held-out clips of people cannot show a 1% false-alarm rate. Accuse nobody with it.")


def _describe(
    recipe: Recipe, used: Sequence[tuple[Clip, str]], extractor: Extractor, release: bool, base: Model | None
) -> str:
    """Digests of all that decides the model. Moving the corpus changes none."""
    degrader = extractor.degrader
    parts = {
        "recipe": recipe.model_dump(mode="json"),
        "clips": [vars(replace(clip, path=Path(sha256))) for clip, sha256 in used],
        "backgrounds": [[file_sha256(p) for p in paths] for paths in (degrader.noises, degrader.rooms)],
        "features": [shelf.description for shelf in extractor.shelves.values()],
    }
    digests = {
        name: hashlib.sha256(json.dumps(part, default=str).encode()).hexdigest()
        for name, part in parts.items()
    }
    digests |= {"from": base.sha256} if base else {}
    return json.dumps({"format": RUN_FORMAT, "release": release, **digests}, indent=1) + "\n"


def _holds(folder: Path, run: str) -> bool:
    return (folder / _RUN).is_file() and (folder / _RUN).read_bytes() == run.encode()


def _claim(out: Path, run: str, force: bool) -> Path:
    """The run's working folder, once it is sure that finishing there destroys nothing unasked."""
    work = out / UNFINISHED
    if _holds(work, run):
        return work
    remedy = "Give another --out, or --force to replace it."
    ours = (work / _RUN).is_file()
    if work.exists() and not ours and any(work.iterdir()):
        raise UsageError(f"{work} is in the way, and no training run made it. Give another --out.")
    if not force:
        if (out / "model.yaml").exists():
            raise UsageError(f"{out} holds a model from another recipe or other data. {remedy}")
        if ours and any(path.name != _RUN for path in work.iterdir()):
            raise UsageError(f"{out} holds an unfinished run of another recipe or other data. {remedy}")
        if out.exists() and any(path != work for path in out.iterdir()):
            raise UsageError(f"{out} is not empty. Give another --out, or --force to write into it.")
    shutil.rmtree(work, ignore_errors=True)
    write_file(work / _RUN, run)
    return work
