"""Fitting the linear parts of the default model on some rows of a table."""

from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor, nn

from trace_cli.networks.experts import Expert, Probe, Standardised, joined
from trace_cli.networks.factored import Factored
from trace_cli.tracing.tracer import RESYNTHESIS_SUFFIX
from trace_cli.training import closed_form
from trace_cli.training.table import Table

if TYPE_CHECKING:
    from trace_cli.training.factored import FactoredRecipe

_PROBE_AXES = 1280
_SURE = 5.0  # the log odds that a probe aims at


class LinearFit:
    """Keeps what every fold shares: each expert's scaling and principal axes, which use no label."""

    def __init__(self, table: Table, recipe: "FactoredRecipe", network: Factored) -> None:
        self.table, self.recipe = table, recipe
        self.speech = table.kind != "nonspeech"
        self.scalings, self.axes, self.reduced = {}, {}, {}
        for name, module in network.experts.items():
            expert = cast(Expert, module)
            values = joined(table.features, expert.inputs)
            rows = self._rows_of(name) & table.shaping
            self.scalings[name] = Standardised(values.shape[1])
            self.scalings[name].fit(values[rows])
            values = self.scalings[name](values)
            self.axes[name] = closed_form.principal_axes(values[rows], expert.projection.shape[1])
            self.reduced[name] = values @ self.axes[name]
        self.inputs = {}
        for name in sorted({name for probe in recipe.probes.values() for name in probe.inputs}):
            values = joined(table.features, [name])
            scaling = Standardised(values.shape[1])
            scaling.fit(values[table.shaping])
            values = nn.functional.normalize(scaling(values))
            axes = closed_form.principal_axes(values[table.shaping], min(_PROBE_AXES, values.shape[1] // 2))
            self.inputs[name] = scaling, axes, values @ axes

    def __call__(self, network: Factored, rows: np.ndarray, factors: dict[str, list[str]]) -> Tensor:
        """Fit `network` on `rows`, and give the embedding of every row of the table."""
        table, index = self.table, torch.from_numpy(self.table.source_index)
        units, means = [], []
        for name, module in network.experts.items():
            expert = cast(Expert, module)
            own = rows & self._rows_of(name)
            shaping = own & table.shaping
            root = closed_form.whitening(
                self.reduced[name][shaping], index[shaping], self.recipe.experts[name].shrinkage
            )
            expert.standardised, expert.projection = self.scalings[name], self.axes[name] @ root
            units.append(nn.functional.normalize(self.reduced[name] @ root, dim=1))
            means.append(closed_form.class_means(units[-1][own], index[own], len(table.sources)))
        network.crowd = torch.cat(means, 1).half().float()  # as stored, for the inverse to be its inverse
        _, firsts = np.unique(table.sha256[rows], return_index=True)
        network.counts = (
            torch.bincount(index[rows][firsts], minlength=len(table.sources)).clamp(min=1).float()
        )
        grams = [block @ block.T for block in network.crowd.split(network.widths, 1)]
        penalty = self.recipe.crowd_penalty * torch.eye(len(table.sources))
        network.unmixing = torch.linalg.inv(torch.stack([*grams, torch.stack(grams).sum(0)]) + penalty)
        self._fit_factors(network, torch.cat(units, 1), rows, factors)
        odds = [self._fit_probe(name, cast(Probe, probe), rows) for name, probe in network.probes.items()]
        return torch.cat([*units, *odds, table.features["quality"]], 1)

    def _rows_of(self, expert: str) -> np.ndarray:
        conditions = self.recipe.experts[expert].conditions or self.recipe.conditions
        return self.speech & np.isin(self.table.condition, conditions)

    def _fit_factors(
        self, network: Factored, units: Tensor, rows: np.ndarray, factors: dict[str, list[str]]
    ) -> None:
        """Ridge from the mean of each source under each condition, so a large source counts no more."""
        table = self.table
        for name, labels in factors.items():
            settings, label = self.recipe.factors[name], getattr(table, name)
            chosen = rows & (table.kind == "synthetic") & (label != "")
            _, first, cell = np.unique(
                np.char.add(table.source[chosen], table.condition[chosen]),
                return_index=True,
                return_inverse=True,
            )
            shares = [settings.experts.get(expert, 0.0) ** 0.5 for expert in network.experts]
            gate = torch.tensor(shares).repeat_interleave(torch.tensor(network.widths))
            means = closed_form.class_means(units[chosen], torch.from_numpy(cell), len(first)) * gate
            targets = torch.from_numpy(label[chosen][first, None] == np.array(labels)).float()
            read_out = cast(nn.Linear, network.factors[name])
            read_out.weight.data = (closed_form.ridge(means, targets, settings.penalty) * gate[:, None]).T
            read_out.bias.data.zero_()

    def _fit_probe(self, name: str, probe: Probe, rows: np.ndarray) -> Tensor:
        """Least squares, which carried over to unseen sources better than logistic regression did."""
        settings = self.recipe.probes[name]
        positive, negative = sides(self.table, name)
        rows = rows & (positive | negative)
        parts = [(*self.inputs[key], weight) for key, weight in settings.inputs.items()]
        values = torch.cat(
            [*(reduced * weight for _, _, reduced, weight in parts), torch.ones(len(rows), 1)], 1
        )
        targets = torch.from_numpy(np.where(positive[rows], _SURE, -_SURE)).float()
        weights = closed_form.balanced(self.table.source[rows], positive[rows])
        solution = closed_form.ridge(values[rows], targets, settings.penalty, weights)
        *slopes, bias = solution.split([*(axes.shape[1] for _, axes, _, _ in parts), 1])
        probe.scalings = nn.ModuleList(scaling for scaling, *_ in parts)
        unfolded = [axes @ slope * weight for (_, axes, _, weight), slope in zip(parts, slopes, strict=True)]
        probe.linear.weight.data, probe.linear.bias.data = torch.cat(unfolded)[None], bias.clone()
        return values @ solution[:, None]


def sides(table: Table, question: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows that answer a probe's question with yes, and those that answer it with no."""
    speech, human, clean = table.kind != "nonspeech", table.kind == "human", table.condition == "clean"
    # A good vocoder's copy of a person is so like one that it would blunt the probe for all other synthesis.
    copied = (table.kind == "synthetic") & np.char.endswith(table.source, RESYNTHESIS_SUFFIX)
    return {
        "speech": (speech, ~speech),
        "pristine": (speech & clean, speech & ~clean),
        "synthesised": (speech & ~human & ~copied, human),
        "resynthesised": (copied, human),
    }[question]
