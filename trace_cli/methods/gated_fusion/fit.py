"""Fitting dual-branch gated fusion (Khan et al.), and its ablations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from trace_cli.corpora.clip import Clip
from trace_cli.corpora.reading import read_corpus
from trace_cli.methods.gated_fusion.losses import energy_loss, gate_divergence_loss, gate_entropy_loss
from trace_cli.methods.gated_fusion.network import GatedFusion
from trace_cli.training.job import Job
from trace_cli.training.loop import LoopRecipe, autocast, run_epochs
from trace_cli.training.pool import Pool
from trace_cli.training.roles import Roles, assign_roles, finish, pool_of

COLLAPSED_WEIGHT = 0.95


class GatedFusionRecipe(LoopRecipe):
    kinds = ("synthetic",)

    gated: bool = True  # else the experts are concatenated
    warm_up_epochs: int = Field(10, ge=0)  # with the gate frozen, on cross-entropy alone
    label_smoothing: float = Field(0.15, ge=0, lt=1)
    energy_weight: float = Field(0.5, ge=0)
    gate_weight: float = Field(0.05, ge=0)
    entropy_weight: float = Field(0.3, ge=0)
    known_margin: float = -15
    ood_margin: float = -2
    gate_floor: float = Field(0.01, gt=0, lt=0.5)
    ood: list[str] = Field(["dev"])  # "dev" for its unknown sources, and paths of further corpora
    ood_held_out: float = Field(0, ge=0, le=1)  # share of dev's unknown sources kept to set the threshold
    ood_batch_size: int = Field(128, ge=1)

    def ood_sources(self, unknown: set[str]) -> set[str]:
        """Which of dev's unknown sources are trained on as OOD."""
        held_out = int(np.ceil(self.ood_held_out * len(unknown))) if "dev" in self.ood else len(unknown)
        return set(np.random.default_rng(self.seed).permutation(sorted(unknown))[held_out:])

    def copies_read(self, clips: Sequence[Clip]) -> list[tuple[Clip, str]]:
        copies = super().copies_read(clips)
        unknown = {c.source for c, _ in copies} - {c.source for c, _ in copies if c.split != "dev"}
        ood = self.ood_sources(unknown)
        leaving = ood if unknown - ood else set()  # as in `_with_ood`
        return [(clip, c) for clip, c in copies if c in self.conditions or clip.source not in leaving]


def fit(job: Job[GatedFusionRecipe]) -> None:
    recipe = job.recipe
    roles, ood = _with_ood(job, assign_roles(job))
    pool = roles.train
    options: dict[str, Any] = {
        "inputs": {name: pool.shapes[name].numel() for name in recipe.branches},
        "classes": len(roles.sources),
        "gated": recipe.gated,
    }
    torch.manual_seed(recipe.seed)
    network = GatedFusion(**options)
    network.scaler.fit(pool.sample())
    if recipe.epochs <= recipe.warm_up_epochs:
        job.warn(
            f"All {recipe.epochs} epochs are warm-up, so only cross-entropy applies: see warm_up_epochs."
        )

    def steps(epoch: int, rng: np.random.Generator) -> Iterator[dict[str, Tensor]]:
        warm = epoch >= recipe.warm_up_epochs
        if network.gate is not None:
            network.gate.requires_grad_(warm)
        strangers = ood.batches(recipe.ood_batch_size, recipe.clean_share, rng) if ood else iter(())
        for rows in pool.batches(recipe.batch_size, recipe.clean_share, rng):
            batch = pool.load(rows, job.device)
            if warm and ood:
                # One pass for both, or batch norm would hide how they differ.
                batch = {
                    k: torch.cat([batch[k], v]) for k, v in ood.load(next(strangers), job.device).items()
                }
            with autocast(job):
                reading = network.read(network.embed(batch))
            yield loss_terms(
                recipe, reading.logits.float(), reading.gate, pool.labels[rows].to(job.device), warm
            )

    last = run_epochs(job, network, steps, len(pool), roles.known_dev(job))[-1]
    for name in recipe.branches:
        if (weight := last.get(f"weight_{name}", 0)) > COLLAPSED_WEIGHT:
            job.warn(
                f"The gate collapsed: {name} has {weight:.1%} of the weight on known clips. "
                "Try less varied `ood` data, or a higher entropy_weight."
            )
    finish(job, roles, network, {"kind": "gated-fusion", **options}, also_used=ood.kept if ood else ())


def loss_terms(
    recipe: GatedFusionRecipe, logits: Tensor, gate: dict[str, Tensor], labels: Tensor, warm: bool
) -> dict[str, Tensor]:
    """The first rows are known clips, one for each of `labels`. Any others are OOD."""
    known, has_ood = len(labels), len(logits) > len(labels)
    terms = {"cross_entropy": cross_entropy(logits[:known], labels, label_smoothing=recipe.label_smoothing)}
    if has_ood:
        terms["energy"] = energy_loss(logits[:known], logits[known:], recipe.known_margin, recipe.ood_margin)
    if gate and warm:
        weights = torch.stack(list(gate.values()), 1)
        terms["entropy"] = gate_entropy_loss(weights)
        if has_ood:
            terms["gate"] = gate_divergence_loss(weights[:known], weights[known:], recipe.gate_floor)
    scales = {"energy": recipe.energy_weight, "gate": recipe.gate_weight, "entropy": recipe.entropy_weight}
    terms["loss"] = torch.stack([scales.get(name, 1) * term for name, term in terms.items()]).sum()
    for name, weight in gate.items():
        terms[f"weight_{name}"] = weight[:known].mean()
        if has_ood:
            terms[f"ood_weight_{name}"] = weight[known:].mean()
    return terms


def _with_ood(job: Job[GatedFusionRecipe], roles: Roles) -> tuple[Roles, Pool | None]:
    """The auxiliary OOD clips. Their sources leave dev, if any others remain to set the threshold."""
    recipe = job.recipe
    unknown = {clip.source for clip in roles.dev} - set(roles.classes)
    used = recipe.ood_sources(unknown)
    clips = [clip for clip in roles.dev if clip.source in used]
    if corpora := [Path(name) for name in recipe.ood if name != "dev"]:
        clips += [c for c in read_corpus(corpora, ("train", "dev", "extra")) if c.kind == "synthetic"]
    clips = [clip for clip in clips if clip.source not in roles.classes and job.may_shape_weights(clip)]
    if not clips:
        job.warn("There are no OOD clips, so the energy and gate losses are off: see `ood` in the recipe.")
        return roles, None
    seen = {clip.source for clip in clips}
    if unknown - seen:
        roles = replace(roles, dev=[clip for clip in roles.dev if clip.source not in seen])
    elif unknown:
        job.warn(
            "Every unknown source of dev is trained on as OOD, so the threshold will name more strangers "
            "than its target. Before scanning, set ood_held_out, or run `calibrate --dev` on other sources."
        )
    return roles, pool_of(job, clips, recipe.conditions, {})


RECIPE = GatedFusionRecipe
