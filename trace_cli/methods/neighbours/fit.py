"""The nearest-neighbour baseline: keep the training windows."""

from typing import Any

import numpy as np
import torch

from trace_cli.errors import UsageError
from trace_cli.methods.neighbours.network import Neighbours
from trace_cli.training.job import Job
from trace_cli.training.recipes import Recipe
from trace_cli.training.roles import assign_roles, finish

_MOST_VALUES = 1 << 30  # 4 GiB of references
_BATCH = 1024


class NeighboursRecipe(Recipe):
    standardise: bool = True


def fit(job: Job[NeighboursRecipe]) -> None:
    roles = assign_roles(job)
    pool = roles.train
    inputs = {name: pool.shapes[name].numel() for name in job.recipe.branches}
    count = len(pool.labels)
    if count * sum(inputs.values()) > _MOST_VALUES:
        raise UsageError(f"{count} windows are more than 4 GiB to keep. Use fewer conditions or clips.")
    options: dict[str, Any] = {
        "inputs": inputs,
        "classes": len(roles.sources),
        "references": count,
        "human": roles.human,
    }
    network = Neighbours(**options)
    if job.recipe.standardise:
        network.scaler.fit(pool.sample())
    for start in range(0, count, _BATCH):
        batch = pool.load(np.arange(start, min(start + _BATCH, count)), torch.device("cpu"))
        network.references[start : start + _BATCH] = network.embed(batch)
    network.labels.copy_(pool.labels)
    finish(job, roles, network.to(job.device), {"kind": "neighbours", **options})


RECIPE = NeighboursRecipe
