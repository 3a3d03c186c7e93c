"""Fitting the linear parts of the default model on some rows of a table."""

from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor, nn

from trace_cli.networks.experts import Expert, Probe, Standardised, joined
from trace_cli.networks.factored import Factored
from trace_cli.training import closed_form
from trace_cli.training.table import Table

if TYPE_CHECKING:
    from trace_cli.training.factored import FactoredRecipe


class LinearFit:
    """Keeps what every fold shares: each expert's scaling and principal axes, which use no label."""

    def __init__(self, table: Table, recipe: "FactoredRecipe", network: Factored) -> None:
        self.table, self.recipe = table, recipe
        self.speech = table.kind != "nonspeech"
        self.scalings, self.axes, self.reduced = {}, {}, {}
        for name, module in network.experts.items():
            expert = cast(Expert, module)
            values = joined(table.features, expert.inputs)
            rows = self._rows_of(expert) & table.shaping
            self.scalings[name] = Standardised(values.shape[1])
            self.scalings[name].fit(values[rows])
            values = self.scalings[name](values)
            self.axes[name] = closed_form.principal_axes(values[rows], expert.projection.shape[1])
            self.reduced[name] = values @ self.axes[name]

    def __call__(
        self, network: Factored, rows: np.ndarray, sources: np.ndarray, factors: dict[str, list[str]]
    ) -> Tensor:
        """Fit `network` on `rows`, with a prototype for each of `sources`. Gives every row's embedding."""
        table = self.table
        names, classes = np.unique(table.source, return_inverse=True)
        index = torch.from_numpy(classes)
        units, means = [], []
        for name, module in network.experts.items():
            expert = cast(Expert, module)
            own = rows & self._rows_of(expert)
            shaping = own & table.shaping
            root = closed_form.whitening(
                self.reduced[name][shaping], index[shaping], self.recipe.experts[name].shrinkage
            )
            expert.standardised, expert.projection = self.scalings[name], self.axes[name] @ root
            units.append(nn.functional.normalize(self.reduced[name] @ root, dim=1))
            means.append(closed_form.class_means(units[-1][own], index[own], len(names)))
        prototypes = torch.cat(means, 1)
        clips = [len(np.unique(table.sha256[rows & (table.source == source)])) for source in sources]
        network.prototypes = prototypes[np.searchsorted(names, sources)]
        network.counts = torch.tensor(clips).clamp(min=1).float()
        network.crowd = closed_form.crowd(prototypes, network.crowd.shape[1], self.recipe.crowd_strength)
        self._fit_factors(network, torch.cat(units, 1), rows, factors)
        odds = [self._fit_probe(name, cast(Probe, probe), rows) for name, probe in network.probes.items()]
        return torch.cat([*units, *odds, table.features["quality"]], 1)

    def _rows_of(self, expert: Expert) -> np.ndarray:
        return self.speech & np.isin(self.table.condition, expert.conditions)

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
        table = self.table
        if name == "speech":
            positive = self.speech
        else:
            rows = rows & self.speech
            positive = table.condition == "clean" if name == "pristine" else table.kind == "synthetic"
        values = joined(table.features, probe.inputs)
        scaling = Standardised(values.shape[1])
        scaling.fit(chosen := values[rows])
        weights = closed_form.balanced(table.source[rows], positive[rows])
        penalty = self.recipe.probes[name].penalty
        slope, bias = closed_form.logistic(
            scaling(chosen), torch.from_numpy(positive[rows]), weights, penalty
        )
        probe.linear.weight.data = (slope / scaling.deviation)[None]
        probe.linear.bias.data = bias - probe.linear.weight.data @ scaling.mean
        return probe.linear(values).detach()
