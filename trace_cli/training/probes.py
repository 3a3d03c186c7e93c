"""Fitting the default model's probes. Least squares carries over to new sources better than logistic loss."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from trace_cli.networks.experts import Probe, Standardised, joined
from trace_cli.tracing.tracer import RESYNTHESIS_SUFFIX
from trace_cli.training import closed_form
from trace_cli.training.factored_recipe import ProbeRecipe, Question
from trace_cli.training.table import Table

_MOST_AXES = 1280  # of each input
_SURE = 5.0  # the log odds that a probe aims at


def sides(table: Table, question: Question) -> tuple[np.ndarray, np.ndarray]:
    """The rows that answer a question with yes, and those that answer it with no."""
    speech, human, clean = table.kind != "nonspeech", table.kind == "human", table.condition == "clean"
    # A good vocoder's copy of a person is so like one that it would blunt the probe for all other synthesis.
    copied = (table.kind == "synthetic") & np.char.endswith(table.source, RESYNTHESIS_SUFFIX)
    generated = (table.kind == "synthetic") & ~copied
    return {
        "speech": (speech, ~speech),
        "pristine": (speech & clean, speech & ~clean),
        "synthesised": (generated, human),
        "clean-synthesised": (generated & clean, human & clean),
        "resynthesised": (copied, human),
    }[question]


def fit_probes(probes: nn.ModuleDict, recipes: Mapping[Question, ProbeRecipe], table: Table) -> Tensor:
    """Fit on all rows. Gives [rows, probes]: each row's answer from a fit without its source and its kin."""
    names = sorted(
        {name for question, recipe in recipes.items() if question in probes for name in recipe.inputs}
    )
    inputs = {name: _reduced(table, name) for name in names}
    answers = [torch.zeros(len(table), 0)]
    for name, module in probes.items():
        question, probe = cast(Question, name), cast(Probe, module)
        recipe, (yes, no) = recipes[question], sides(table, question)
        parts = [(*inputs[key], scale) for key, scale in recipe.inputs.items()]
        values = torch.cat(
            [*(reduced * scale for _, _, reduced, scale in parts), torch.ones(len(table), 1)], 1
        )
        weights = torch.zeros(len(table))
        weights[yes | no] = closed_form.balanced(table.source[yes | no], yes[yes | no])
        weights[no] *= recipe.caution
        targets = torch.from_numpy(np.where(yes, _SURE, -_SURE)).float()
        solution, held_out = closed_form.cross_validated_ridge(
            values, targets, weights / weights.sum(), recipe.penalty, table.units
        )
        *slopes, bias = solution.split([*(axes.shape[1] for _, axes, _, _ in parts), 1])
        unfolded = [axes @ slope * scale for (_, axes, _, scale), slope in zip(parts, slopes, strict=True)]
        probe.scalings = nn.ModuleList(scaling for scaling, *_ in parts)
        probe.linear.weight.data, probe.linear.bias.data = torch.cat(unfolded)[None], bias
        answers.append(held_out[:, None])
    return torch.cat(answers, 1)


def _reduced(table: Table, name: str) -> tuple[Standardised, Tensor, Tensor]:
    """An input's scaling, its principal axes, and every row along them."""
    values = joined(table.features, [name])
    scaling = Standardised(values.shape[1])
    scaling.fit(values[table.shaping])
    values = nn.functional.normalize(scaling(values))
    axes = closed_form.principal_axes(values[table.shaping], min(_MOST_AXES, (values.shape[1] + 1) // 2))
    return scaling, axes, values @ axes
