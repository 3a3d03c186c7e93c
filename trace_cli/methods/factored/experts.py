"""Fitting the default model's experts, crowd and factors on some rows of a table."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from trace_cli.methods.factored import closed_form
from trace_cli.methods.factored.network import Factored
from trace_cli.methods.factored.parts import Expert, Standardised, joined
from trace_cli.methods.factored.recipe import FactoredRecipe
from trace_cli.methods.factored.table import Table


class ExpertFit:
    """Keeps what every fold shares: each expert's scaling and principal axes."""

    def __init__(self, table: Table, recipe: FactoredRecipe, network: Factored) -> None:
        self.table, self.recipe = table, recipe
        self.speech = table.kind != "nonspeech"
        self.scalings, self.axes, self.reduced = {}, {}, {}
        for name, module in network.experts.items():
            self.scalings[name], self.axes[name], self.reduced[name] = self._reduced(
                name, cast(Expert, module)
            )

    def _reduced(self, name: str, expert: Expert) -> tuple[Standardised, Tensor, Tensor]:
        """Inputs are scaled by their spread within sources, so the axes favour what tells sources apart."""
        table = self.table
        rows = table.sample(self._rows_of(name) & table.shaping)
        values = joined(table.take(rows), expert.inputs)
        scaling = Standardised(values.shape[1])
        scaling.mean = values.mean(0)
        scaling.deviation = (
            closed_form.residuals(values, torch.from_numpy(table.source_index[rows])).std(0) + 1e-4
        )
        axes = closed_form.principal_axes(scaling(values), expert.projection.shape[1])
        return scaling, axes, table.mapped(lambda batch: scaling(joined(batch, expert.inputs)) @ axes)

    def __call__(self, network: Factored, rows: np.ndarray, factors: dict[str, list[str]]) -> Tensor:
        """Fit `network` on `rows`, and give the unit vectors of every row of the table."""
        table, index = self.table, torch.from_numpy(self.table.source_index)
        units, means = [], []
        for name, module in network.experts.items():
            expert = cast(Expert, module)
            own = rows & self._rows_of(name)
            shaping, settings = own & table.shaping, self.recipe.experts[name]
            covariance = closed_form.within_covariance(self.reduced[name][shaping], index[shaping])
            if settings.leak:
                every = rows & self.speech & table.shaping
                covariance += settings.leak * closed_form.within_covariance(
                    self.reduced[name][every], index[every]
                )
            root = closed_form.whitening(covariance, settings.shrinkage)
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
        joint = torch.cat(units, 1)
        self._fit_factors(network, joint, rows, factors)
        return joint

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
            chosen = rows & (table.kind == "synthetic")  # one with no label teaches it to give none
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
