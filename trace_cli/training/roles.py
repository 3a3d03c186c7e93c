"""The part that each clip plays in a paper's fit, and the last steps that those fits share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trace_cli.corpora.clip import Clip
from trace_cli.corpora.splitting import some
from trace_cli.errors import TraceError
from trace_cli.model.cosine import CosineMatching
from trace_cli.model.devset import DevSet
from trace_cli.model.settings import ModelSettings, Source
from trace_cli.training.finishing import describe_source, observe_all, write_model
from trace_cli.training.job import Job
from trace_cli.training.pool import Pool
from trace_cli.training.recipes import Recipe
from trace_cli.training.trial_enrolments import fit_matching


@dataclass(frozen=True)
class Roles:
    sources: list[Source]
    classes: dict[str, int]  # every human corpus is the one class after the sources
    train: Pool
    dev: list[Clip]

    @property
    def human(self) -> bool:
        return len(self.classes) > len(self.sources)

    def known_dev(self, job: Job[Recipe]) -> Pool:
        """Clean clips of the trained sources, to watch a fit by."""
        known = [clip for clip in self.dev if clip.kind == "synthetic" and clip.source in self.classes]
        return pool_of(job, known, ["clean"], self.classes)


def pool_of(
    job: Job[Recipe], clips: Sequence[Clip], conditions: Sequence[str], classes: Mapping[str, int]
) -> Pool:
    features, owners = job.features(clips, conditions)
    if not len(features):
        raise TraceError("None of the clips to fit or validate on holds readable speech.")
    return Pool(features, owners, classes)


def assign_roles(job: Job[Recipe]) -> Roles:
    """Dev is held out even in a release fit, because the thresholds are set on it."""
    kinds = job.recipe.kinds
    fitted = [c for c in job.clips if c.split != "dev" and c.kind in kinds and job.may_shape_weights(c)]
    dev = [clip for clip in job.clips if clip.split == "dev" and clip.kind in kinds]
    if any(c.kind == "human" for c in fitted) and not any(c.kind == "human" for c in dev):
        job.warn("Dev has no human speech to calibrate on, so the model will assume synthetic input.")
    by_source = defaultdict(list)
    for clip in fitted:
        if clip.kind == "synthetic":
            by_source[clip.source].append(clip)
    sources = [describe_source(own) for _, own in sorted(by_source.items())]
    if len(sources) < 2:
        raise TraceError(f"A fit needs two synthetic sources or more in train, and there are {len(sources)}.")
    if not any(clip.source in by_source for clip in dev):
        raise TraceError("Dev has no clips of the sources in train. Move some there, to set thresholds on.")
    classes = {source.name: i for i, source in enumerate(sources)}
    classes |= {clip.source: len(sources) for clip in fitted if clip.kind == "human"}
    train = pool_of(job, fitted, job.recipe.conditions, classes)
    if silent := sorted(set(classes) - {clip.source for clip, _ in train.kept}):
        raise TraceError(f"No readable speech to fit on for: {some(silent)}. Remove or repair them.")
    return Roles(sources, classes, train, dev)


def finish(
    job: Job[Recipe],
    roles: Roles,
    network: CosineMatching[Any],
    options: Mapping[str, Any],
    factors: Mapping[str, list[str]] | None = None,
    also_used: Sequence[tuple[Clip, str]] = (),
) -> None:
    """Score dev, fit the scale of enrolled sources on it, and write the model."""
    recipe = job.recipe
    features, clips = job.features(roles.dev, recipe.dev_conditions)
    dev = DevSet.of(observe_all(network, features), features, clips, [s.name for s in roles.sources])
    if not fit_matching(network, dev, recipe.seed):
        job.warn("Dev has too few clips of each source to scale enrolled ones: do not rely on `enroll`.")
    settings = ModelSettings(
        name=recipe.name,
        branches=recipe.branches,
        network=options,
        sources=roles.sources,
        factors=dict(factors or {}),
        scorer=recipe.scorer,
        recipe=recipe.model_dump(mode="json"),
    )
    calibrated_on = [(clips[i], features.hashes[i]) for i in features.owner[features.starts]]
    write_model(job.out, settings, network, dev, [*roles.train.kept, *also_used, *calibrated_on])
