"""Fitting how far each quarter of a window lies above or below the window's synthetic score."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trace_cli.audio.windows import QUARTERS
from trace_cli.corpora.splitting import draw
from trace_cli.features.extraction import Features
from trace_cli.features.quality import SECONDS
from trace_cli.methods.default.linear import Regression
from trace_cli.methods.default.network import QUARTERS_BRANCH
from trace_cli.methods.default.recipe import RidgeRecipe
from trace_cli.methods.default.splices import make_splices
from trace_cli.methods.default.table import Table
from trace_cli.training.job import Job, counting
from trace_cli.training.sampling import place

# What the differences between a window's quarters weigh against its mean.
_WITHIN, _WITHIN_SPLICE = 3.0, 10.0
_HELD_OUT = 0.2  # of the places
_LEAST_GAIN = 0.3
_AT_ONCE = 512


class _Windows(NamedTuple):
    quarters: Tensor  # [N, QUARTERS, width]
    shares: Tensor  # [N, QUARTERS]: how much of each is synthetic
    weights: Tensor  # [N]
    within: Tensor  # [N]
    held_out: Tensor  # bool [N]


def fit_swings(job: Job[RidgeRecipe], table: Table, features: Features, axes: Tensor) -> Tensor:
    """Slopes [size], by which a machine's quarter lies 1 above a person's in the same window.

    Every window teaches what is synthetic, and that its quarters agree. Splices teach the difference where
    attention has mixed two speakers. `axes` [size, width] take the branch to about unit length.
    """
    parts = [_whole(table, features, axes), *_spliced(job, axes)]
    quarters, shares, weights, within, out = map(torch.cat, zip(*parts, strict=True))
    del parts

    def rows_of(values: Tensor) -> Tensor:
        """Each window's mean, then each quarter's difference from that."""
        means = values.mean(1)
        return torch.cat([means - weights @ means / weights.sum(), (values - means[:, None]).flatten(0, 1)])

    inputs, targets = rows_of(quarters), rows_of(shares[..., None])
    row_weights = torch.cat([weights, (weights * within / QUARTERS).repeat_interleave(QUARTERS)])
    left_out = torch.cat([out, out.repeat_interleave(QUARTERS)]).numpy()
    regression = Regression(inputs, row_weights.numpy(), left_out)
    trial, final = (
        regression.solve(targets, emphasis, job.recipe.quarter_penalty)[0][0]
        for emphasis in (1.0 * ~left_out, np.ones(len(inputs)))
    )
    # A ridge regression shrinks its answers. The splices that the trial left out show by how much.
    wanted = targets[len(out) :, 0] * out.repeat_interleave(QUARTERS)
    gain = float(wanted @ inputs[len(out) :] @ trial / (wanted @ wanted + 1e-6))
    return axes @ final / (gain if gain > _LEAST_GAIN else 1)


def _whole(table: Table, features: Features, axes: Tensor) -> _Windows:
    """People and machines weigh equally, and a window 1 on average."""
    rows = np.flatnonzero(table.kind != "nonspeech")
    synthetic, weights = table.synthetic[rows], table.weights[rows]
    weights = weights / np.where(synthetic, weights @ synthetic, weights @ ~synthetic) * len(rows) / 2
    return _Windows(
        _reduced(features, rows, axes),
        torch.from_numpy(synthetic).float()[:, None].expand(-1, QUARTERS),
        torch.from_numpy(weights).float(),
        torch.full([len(rows)], _WITHIN),
        torch.tensor([draw(where) < _HELD_OUT for where in table.place[rows]]),
    )


def _spliced(job: Job[RidgeRecipe], axes: Tensor) -> list[_Windows]:
    """Nothing, from a corpus too small to give a splice."""
    splices = make_splices(job.clips, job.recipe.conditions, job.recipe.splices, job.work / "splices")
    requests = [(splice.path, splice.condition) for splice in splices]
    features, outlines = job.extractor.extract_outlined(
        requests, counting(job.progress, "splices", len(splices))
    )
    if not (owners := [splices[request] for request in features.owner]):
        return []
    places = [window for outline in outlines if outline for window in outline.places]
    lengths = features.load(names=["quality"])["quality"][:, SECONDS].tolist()
    edges = [window.quarters(seconds) for window, seconds in zip(places, lengths, strict=True)]
    shares = np.array([splice.synthetic_shares(own) for splice, own in zip(owners, edges, strict=True)])
    windows = _Windows(
        _reduced(features, np.arange(len(owners)), axes),
        torch.from_numpy(shares).float(),
        torch.ones(len(owners)),
        torch.full([len(owners)], _WITHIN_SPLICE),
        torch.tensor([min(draw(place(s.host)), draw(place(s.guest))) < _HELD_OUT for s in owners]),
    )
    return [windows]


def _reduced(features: Features, rows: np.ndarray, axes: Tensor) -> Tensor:
    """A batch at a time, since the branch is too large to hold whole."""
    batches = np.array_split(rows, len(rows) // _AT_ONCE + 1)
    return torch.cat([features.load(batch, [QUARTERS_BRANCH])[QUARTERS_BRANCH] @ axes for batch in batches])
