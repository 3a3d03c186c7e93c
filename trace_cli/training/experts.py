"""Fitting the default model's experts, crowd and factors on some rows of a table."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from trace_cli.networks.experts import Expert, Standardised, joined
from trace_cli.networks.factored import Factored
from trace_cli.training import closed_form
from trace_cli.training.factored_recipe import FactoredRecipe
from trace_cli.training.table import Table


class ExpertFit:
    """Keeps what every fold shares: each expert's scaling and principal axes, which use no label."""

    def __init__(self, table: Table, recipe: FactoredRecipe, network: Factored) -> None:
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

    def __call__(self, network: Factored, rows: np.ndarray, factors: dict[str, list[str]]) -> Tensor:
        """Fit `network` on `rows`, and give the unit vectors of every row of the table."""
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
        return torch.cat(units, 1)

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
