"""Fitting the default model's probes. Least squares carries over to new sources better than logistic loss."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.methods.factored import closed_form
from trace_cli.methods.factored.parts import Probe, Standardised, joined
from trace_cli.methods.factored.recipe import ProbeRecipe, Question
from trace_cli.methods.factored.table import Table
from trace_cli.verdicts.tracer import RESYNTHESIS_SUFFIX

_SURE = 5.0  # the log odds that a probe aims at


class _Reduced(NamedTuple):
    """An input's scaling, its principal axes, and every row along them."""

    scaling: Standardised
    axes: Tensor
    rows: Tensor

    def narrowed(self, axes: int, scale: float) -> "_Reduced":
        return _Reduced(self.scaling, self.axes[:, :axes] * scale, self.rows[:, :axes] * scale)


def sides(table: Table, question: Question, recipe: ProbeRecipe) -> tuple[np.ndarray, np.ndarray]:
    """The rows that answer a question with yes, and those that answer it with no."""
    speech, human, clean = table.kind != "nonspeech", table.kind == "human", table.condition == "clean"
    # A good vocoder's copy of a person is so like one that it would blunt the probe for all other synthesis.
    copied = (table.kind == "synthetic") & np.char.endswith(table.source, RESYNTHESIS_SUFFIX)
    generated = (table.kind == "synthetic") & ~copied
    # What a random chain did to a clip is not recorded.
    told = speech & (np.char.find(table.condition, "random") < 0)
    noisy, reverberant = (np.char.find(table.condition, step) >= 0 for step in ("noise", "room"))
    yes, no = {
        "speech": (speech, ~speech),
        "pristine": (speech & clean, speech & ~clean),
        "noisy": (told & noisy, told & ~noisy),
        "reverberant": (told & reverberant, told & ~reverberant),
        "clean-synthesised": (generated & clean, human & clean),
        "resynthesised": (copied, human),
    }.get(question, (generated, human))
    among = np.isin(table.condition, recipe.conditions or table.condition)
    return yes & among, no & among


def fit_probes(probes: nn.ModuleDict, recipes: Mapping[Question, ProbeRecipe], table: Table) -> Tensor:
    """Fit on all rows. Gives [rows, probes]: each row's answer from a fit without its source and its kin."""
    asked = [recipe for question, recipe in recipes.items() if question in probes]
    inputs = {
        name: _reduced(table, name, max(recipe.axes for recipe in asked if name in recipe.inputs))
        for name in sorted({name for recipe in asked for name in recipe.inputs})
    }
    answers = [torch.zeros(len(table), 0)]
    for name, module in probes.items():
        question, probe = cast(Question, name), cast(Probe, module)
        recipe = recipes[question]
        yes, no = sides(table, question, recipe)
        parts = [inputs[key].narrowed(recipe.axes, scale) for key, scale in recipe.inputs.items()]
        values = torch.cat([*(part.rows for part in parts), torch.ones(len(table), 1)], 1)
        weights = torch.zeros(len(table))
        weights[yes | no] = closed_form.balanced(table.source[yes | no], yes[yes | no])
        weights[no] *= recipe.caution
        targets = torch.from_numpy(np.where(yes, _SURE, -_SURE)).float()
        solution, held_out = closed_form.cross_validated_ridge(
            values, targets, weights / weights.sum(), recipe.penalty, table.units
        )
        *slopes, bias = solution.split([*(part.axes.shape[1] for part in parts), 1])
        unfolded = [part.axes @ slope for part, slope in zip(parts, slopes, strict=True)]
        probe.scalings = nn.ModuleList(part.scaling for part in parts)
        probe.linear.weight.data, probe.linear.bias.data = torch.cat(unfolded)[None], bias
        answers.append(held_out[:, None])
    return torch.cat(answers, 1)


def _reduced(table: Table, name: str, most: int) -> _Reduced:
    values = joined(table.take(table.sample(table.shaping)), [name])
    scaling = Standardised(values.shape[1])
    scaling.fit(values)
    axes = closed_form.principal_axes(normalize(scaling(values)), min(most, (values.shape[1] + 1) // 2))
    return _Reduced(
        scaling, axes, table.mapped(lambda batch: normalize(scaling(joined(batch, [name]))) @ axes)
    )
