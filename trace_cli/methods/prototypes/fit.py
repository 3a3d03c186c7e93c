"""Fitting structured prototypes (Rubio et al.), and their ArcFace baseline."""

from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor
from torch.nn.functional import cross_entropy

from trace_cli.features.logmel import FRAMES, frames_in
from trace_cli.features.quality import SECONDS
from trace_cli.methods.prototypes.codebooks import known_labels, spread_vectors, structured_prototypes
from trace_cli.methods.prototypes.crops import random_crops
from trace_cli.methods.prototypes.losses import (
    arcface_loss,
    inverse_frequencies,
    prototype_loss,
    residual_loss,
)
from trace_cli.methods.prototypes.network import FACTORS, Prototypes
from trace_cli.training.job import Job
from trace_cli.training.loop import LoopRecipe, autocast, run_epochs
from trace_cli.training.roles import assign_roles, finish


class PrototypesRecipe(LoopRecipe):
    targets: Literal["arcface", "sources", "factors"]
    size: int = Field(128, ge=2)  # of z
    factor_size: int = Field(64, ge=2)  # of z_A and of z_D; what is left of z is the residual
    prototype_weight: float = Field(0, ge=0)  # λ
    margin: float = Field(0.2, ge=0, lt=1.5)  # ArcFace's, in radians
    scale: float = Field(30, gt=0)
    width: int = Field(16, ge=1, le=256)
    stride: tuple[PositiveInt, PositiveInt] = (1, 4)
    crop_frames: int = Field(64, ge=8, le=FRAMES)
    trim_chance: float = Field(0.5, ge=0, le=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if [branch.get("kind") for branch in self.branches.values()] != ["logmel"]:
            raise ValueError("branches must hold one branch, of kind logmel")
        if self.targets == "factors" and 2 * self.factor_size > self.size:
            raise ValueError("size must be at least twice factor_size")
        return self


def fit(job: Job[PrototypesRecipe]) -> None:
    recipe = job.recipe
    roles = assign_roles(job)
    pool, (branch,) = roles.train, recipe.branches
    structured = recipe.targets == "factors"
    # Human speech has neither label, so like any such source it gets vectors of its own.
    labels = {f: [getattr(source, f) for source in roles.sources] + [None] * roles.human for f in FACTORS}
    factors = {name: known_labels(labels[name]) if structured else [] for name in FACTORS}
    options: dict[str, Any] = {
        "branch": branch,
        "bands": pool.shapes[branch][0],
        "classes": len(roles.sources),
        "human": roles.human,
        "factor_size": recipe.factor_size if structured else 0,
        "labels": [len(known) for known in factors.values()],
        **recipe.model_dump(mode="json", include={"size", "width", "stride", "crop_frames"}),
    }
    torch.manual_seed(recipe.seed)
    network = Prototypes(**options)
    if structured:
        prototypes, vectors = structured_prototypes(
            labels["architecture"], labels["dataset"], recipe.factor_size
        )
        network.label_vectors.copy_(torch.cat(vectors))
    else:
        prototypes = spread_vectors(len(network.prototypes), recipe.size)
    network.prototypes.copy_(prototypes).requires_grad_(recipe.targets == "arcface")
    weights = inverse_frequencies(pool.clip_labels, len(prototypes)).to(job.device)

    def steps(epoch: int, rng: np.random.Generator) -> Iterator[dict[str, Tensor]]:
        for rows in pool.batches(recipe.batch_size, recipe.clean_share, rng):
            batch = pool.load(rows, job.device)
            frames = frames_in(batch["quality"][:, SECONDS])
            crops = random_crops(batch[branch], frames, recipe.crop_frames, recipe.trim_chance)
            with autocast(job):
                embeddings = network.resnet(crops)
            yield loss_terms(recipe, network, embeddings.float(), pool.labels[rows].to(job.device), weights)

    run_epochs(job, network, steps, len(pool), roles.known_dev(job))
    labelled = {name: known for name, known in factors.items() if known}
    finish(job, roles, network, {"kind": "prototypes", **options}, labelled)


def loss_terms(
    recipe: PrototypesRecipe, network: Prototypes, embeddings: Tensor, labels: Tensor, weights: Tensor
) -> dict[str, Tensor]:
    if recipe.targets == "arcface":
        return {
            "loss": arcface_loss(network.cosines(embeddings), labels, weights, recipe.margin, recipe.scale)
        }
    guided, residual = embeddings[:, : network.guided], embeddings[:, network.guided :]
    terms = {"prototype": prototype_loss(guided, network.prototypes[labels])}
    if residual.shape[1]:
        terms["residual"] = residual_loss(residual)
    entropy = cross_entropy(guided @ network.prototypes.T, labels, weights)
    return {
        "loss": entropy + recipe.prototype_weight * sum(terms.values()),
        "cross_entropy": entropy,
        **terms,
    }


RECIPE = PrototypesRecipe
