"""The gradient loop of both papers: a cosine schedule, a metrics log and a checkpoint after each epoch."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from trace_cli.errors import TraceError
from trace_cli.features.hardware import native_precisions
from trace_cli.model.interface import Network
from trace_cli.training.checkpoints import History, load_checkpoint, save_checkpoint
from trace_cli.training.finishing import observe_all
from trace_cli.training.job import Job, Progress
from trace_cli.training.pool import Pool
from trace_cli.training.recipes import Recipe, Seed, Settings
from trace_cli.writing import write_file

# From an epoch's number and its random generator, the terms of step after step. "loss" is minimised.
Steps = Callable[[int, np.random.Generator], Iterator[dict[str, Tensor]]]


class Schedule(Settings):
    seed: Seed = 0
    epochs: int = Field(ge=1)
    min_steps_per_epoch: int = Field(1, ge=1)  # a small corpus is passed over several times an epoch
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(0, ge=0)  # AdamW, which at 0 is Adam
    clip_norm: float | None = Field(None, gt=0)


class LoopRecipe(Schedule, Recipe):
    clean_share: float = Field(0.5, ge=0, le=1)  # of draws, where there are degraded copies too
    mixed_precision: bool = True  # bf16, on hardware that has it
    validate_every: int = Field(5, ge=1)


def autocast(job: Job[LoopRecipe]) -> torch.autocast:
    """For forward passes. Losses are computed outside it, in float32."""
    native = "bf16" in native_precisions(job.device) and job.extractor.branches.precision != "fp32"
    return torch.autocast(job.device.type, torch.bfloat16, enabled=job.recipe.mixed_precision and native)


def run_epochs(job: Job[LoopRecipe], network: Network[Any], steps: Steps, clips: int, dev: Pool) -> History:
    def validate(epoch: int) -> dict[str, float]:
        if epoch % job.recipe.validate_every and epoch < job.recipe.epochs:
            return {}
        guesses = observe_all(network, dev.features).evidence.logits.argmax(1)
        return {"dev_accuracy": float((guesses == dev.labels.numpy()).mean())}

    history = descend(job.recipe, network.to(job.device), steps, clips, job.work, job.progress, validate)
    _write_log(job.out, history)
    return history


def descend(
    recipe: Schedule,
    network: torch.nn.Module,
    steps: Steps,
    clips: int,
    work: Path,
    progress: Progress,
    validate: Callable[[int], dict[str, float]] = lambda epoch: {},
) -> History:
    """Each epoch is seeded by its number, so a resumed fit ends on the weights of an unbroken one."""
    per_epoch = max(recipe.min_steps_per_epoch, math.ceil(clips / recipe.batch_size))
    total = recipe.epochs * per_epoch
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay, fused=True)
    checkpoint = work / "checkpoint.safetensors"
    history = load_checkpoint(checkpoint, network, optimiser)
    for epoch in range(len(history), recipe.epochs):
        rng = np.random.default_rng([recipe.seed, epoch])
        torch.manual_seed(int(rng.integers(2**32)))
        network.train()
        sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=parameters[0].device))
        for step, terms in enumerate(islice(steps(epoch, rng), per_epoch), epoch * per_epoch):
            rate = recipe.learning_rate * (1 + math.cos(math.pi * step / total)) / 2
            optimiser.param_groups[0]["lr"] = rate
            terms["loss"].backward()
            if recipe.clip_norm:
                torch.nn.utils.clip_grad_norm_(parameters, recipe.clip_norm, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            for name, value in terms.items():
                sums[name] += value.detach()
            progress("training", step + 1, total)
        row = {"epoch": epoch + 1, "step": (epoch + 1) * per_epoch, "learning_rate": rate}
        row |= {name: float(value) / per_epoch for name, value in sums.items()}
        if not math.isfinite(row["loss"]):
            raise TraceError(f"The loss diverged in epoch {epoch + 1}. Try a lower learning_rate.")
        history.append(row | validate(epoch + 1))
        save_checkpoint(checkpoint, network, optimiser, history)
        _write_log(work, history)
    return history


def _write_log(folder: Path, history: History) -> None:
    write_file(folder / "metrics.jsonl", "".join(json.dumps(row) + "\n" for row in history))
