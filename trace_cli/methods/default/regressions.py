"""Fitting the default network's whitening, read-outs and probes on some rows of a table."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.methods.default.linear import Regression, principal_axes, whitening, within_covariance
from trace_cli.methods.default.network import Blended, Embedding, Projection, Ridge
from trace_cli.methods.default.recipe import RidgeRecipe
from trace_cli.methods.default.table import Table, numbered
from trace_cli.model.cosine import Standardiser
from trace_cli.model.settings import NONE_OF_THESE


def questions(table: Table, leak: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each probe, how much each row counts as a yes and as a no."""
    speech, human = table.kind != "nonspeech", table.kind == "human"
    near = np.where(table.pristine, 1.0, leak)
    return {
        "pristine": (speech & table.pristine, speech & ~table.pristine),
        "speech": (speech, ~speech),
        "synthetic": (table.synthetic, human),
        "pristine-synthetic": (table.synthetic * near, human * near),
    }


class Regressions:
    """Keeps what every fold shares, which needs no label: each branch's scaling and principal axes."""

    def __init__(
        self, table: Table, recipe: RidgeRecipe, network: Ridge, labels: dict[str, list[str]]
    ) -> None:
        self.table, self.recipe, self.network = table, recipe, network
        self.axes, self.reduced, lengths = {}, {}, {}
        for name, scaling in network.scalings.items():
            cast(Standardiser, scaling).fit(table.features)
            scaled = scaling(table.features)
            self.axes[name] = principal_axes(scaled, recipe.projections[name].width)
            self.reduced[name], lengths[name] = scaled @ self.axes[name], scaled.norm(dim=1, keepdim=True)
        probed = [self.reduced[name] * scale / lengths[name] for name, scale in recipe.detector.items()]
        self.probed = torch.cat(probed, 1)
        self.targets = {"sources": self._one_hot(table.source, table.systems)}
        for name, choices in labels.items():
            known = np.where(np.isin(table.factors[name], choices), table.factors[name], NONE_OF_THESE)
            self.targets[name] = self._one_hot(known, np.array(choices))

    def unit_axes(self, name: str) -> Tensor:
        """From a branch's own values to its principal axes, on which they have about unit length."""
        deviation = cast(Standardiser, self.network.scalings[name]).deviation
        return self.axes[name] / deviation[:, None] / len(deviation) ** 0.5

    def _one_hot(self, labels: np.ndarray, choices: np.ndarray) -> Tensor:
        """People and non-speech are background: they are to give 0 everywhere."""
        return torch.from_numpy((labels[:, None] == choices) & self.table.synthetic[:, None]).float()

    def __call__(self, rows: np.ndarray) -> Embedding:
        """Fit the network on `rows`, and give its embedding of every row of the table."""
        weights = self.table.weights * rows
        units = self._whiten(weights)
        self._fit_read_outs(units, weights)
        self.network.origins = torch.from_numpy(self.table.places_of(self.table.systems, rows)).float()
        return Embedding(units, self._fit_probes(weights))

    def _whiten(self, weights: np.ndarray) -> Tensor:
        rows = (weights > 0) & (self.table.kind != "nonspeech")
        sources = torch.from_numpy(numbered(self.table.source[rows]))
        units = []
        for name, projection in self.network.projections.items():
            spread = within_covariance(
                self.reduced[name][rows], sources, torch.from_numpy(weights[rows]).float()
            )
            root = whitening(spread, self.recipe.projections[name].shrinkage)
            cast(Projection, projection).matrix = self.axes[name] @ root
            units.append(normalize(self.reduced[name] @ root))
        return torch.cat(units, 1)

    def _fit_read_outs(self, units: Tensor, weights: np.ndarray) -> None:
        pristine, recipe = self.table.pristine, self.recipe
        regression, targets = Regression(units, weights, pristine), torch.cat(list(self.targets.values()), 1)
        sizes = [part.shape[1] for part in self.targets.values()]
        read_outs = cast(list[Blended], [self.network.sources, *self.network.factors.values()])
        for side, emphasis in (
            ("pristine", np.where(pristine, 1.0, recipe.leak)),
            ("degraded", np.ones(len(units))),
        ):
            # The penalty follows the weight of the rows, so that both sides are shrunk alike.
            penalty = recipe.penalty * (weights @ emphasis) / (weights @ pristine)
            slopes, offsets = regression.solve(targets, emphasis, penalty)
            for read_out, *parts in zip(read_outs, slopes.split(sizes), offsets.split(sizes), strict=True):
                _set(getattr(read_out, side), *parts)

    def _fit_probes(self, weights: np.ndarray) -> dict[str, Tensor]:
        table, recipe = self.table, self.recipe
        regression = Regression(self.probed, weights, 2 * numbered(table.kind) + table.pristine)
        sides, answers = questions(table, recipe.leak), {}
        for question, probe in self.network.probes.items():
            yes, no = sides[question]
            balance = (weights @ yes) / max(weights @ no, 1e-9)
            emphasis = yes + no * balance * (recipe.nonspeech_weight if question == "speech" else 1)
            targets = torch.from_numpy(np.where(yes > 0, 1.0, -1.0)).float()[:, None]
            slopes, offset = regression.solve(targets, emphasis, recipe.detector_penalty)
            answers[question] = (self.probed @ slopes.T + offset)[:, 0]
            parts = slopes.split([self.axes[name].shape[1] for name in recipe.detector], 1)
            unfolded = zip(recipe.detector.items(), parts, strict=True)
            _set(
                probe,
                torch.cat([part @ self.axes[name].T * scale for (name, scale), part in unfolded], 1),
                offset,
            )
        return answers


def _set(layer: nn.Module, slopes: Tensor, offsets: Tensor) -> None:
    layer.load_state_dict({"weight": slopes, "bias": offsets})
