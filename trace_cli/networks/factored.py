"""The default network: whitened experts, a prototype for each source, and a small gate for each question."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.features.quality import MEASURES
from trace_cli.networks.experts import Expert, Gate, Probe
from trace_cli.networks.interface import ENROLLED_CONDITIONS, Network, Reading

_PAIRS_AT_ONCE = 1 << 16
_Traits = tuple[list[Tensor], Tensor, Tensor]


class Factored(Network):
    """The embedding is each expert's unit vector, each probe's log odds and the window's quality, side by side.

    Bundled and enrolled sources are the same thing here, a mean of unit vectors and a count, and one gate
    scores both. So enrolling needs no fit, and the number of sources is not bound by any width.
    """

    prototypes: Tensor
    counts: Tensor
    crowd: Tensor
    _last_matched: tuple[Tensor | None, _Traits | None] = None, None

    def __init__(
        self,
        experts: Mapping[str, Mapping[str, Any]],
        probes: Mapping[str, Mapping[str, Any]],
        sources: int,
        factors: Mapping[str, int],
        crowd_rank: int,
    ) -> None:
        super().__init__()
        self.experts = nn.ModuleDict({name: Expert(**options) for name, options in experts.items()})
        self.probes = nn.ModuleDict({name: Probe(**options) for name, options in probes.items()})
        self.widths = [options["width"] for options in experts.values()]
        self.clean_only = [options["conditions"] == ["clean"] for options in experts.values()]
        self.weights = [options["weight"] for options in experts.values()]
        self.detectors = [i for i, name in enumerate(probes) if name not in ("speech", "pristine")]
        width = sum(self.widths)
        self.register_buffer("prototypes", torch.zeros(sources, width))
        self.register_buffer("counts", torch.ones(sources))
        self.register_buffer("crowd", torch.zeros(width, crowd_rank))
        self.factors = nn.ModuleDict({name: nn.Linear(width, labels) for name, labels in factors.items()})
        self.source_gate = Gate(3 * len(experts) + 5 + MEASURES)
        self.synthetic_gate = Gate(len(self.detectors) + 2 + MEASURES)

    def embed(self, features: Mapping[str, Tensor]) -> Tensor:
        parts = [part(features) for part in (*self.experts.values(), *self.probes.values())]
        return torch.cat([*parts, features["quality"]], 1)

    def units(self, embeddings: Tensor) -> Tensor:
        """The experts' vectors, from embeddings or from identities."""
        blocks = embeddings[:, : sum(self.widths)].split(self.widths, 1)
        return torch.cat([normalize(block, dim=1) for block in blocks], 1)

    def probe(self, embeddings: Tensor, name: str) -> Tensor | None:
        names = list(self.probes)
        return embeddings[:, sum(self.widths) + names.index(name)] if name in names else None

    def identity(self, embeddings: Tensor) -> Tensor:
        """An expert fitted on clean audio alone counts only as far as the window seems untouched."""
        pristine = self.probe(embeddings, "pristine")
        trust = 1.0 if pristine is None else 0.2 + 0.8 * pristine.sigmoid()[:, None]
        blocks = embeddings[:, : sum(self.widths)].split(self.widths, 1)
        scales = [
            w**0.5 * (trust if clean else 1.0) for w, clean in zip(self.weights, self.clean_only, strict=True)
        ]
        return normalize(
            torch.cat([block * scale for block, scale in zip(blocks, scales, strict=True)], 1), dim=1
        )

    def profile(self, identities: Tensor) -> Tensor:
        units = self.units(identities.flatten(0, 1)).unflatten(0, identities.shape[:2])
        blocks = zip(units.split(self.widths, 2), self.experts.values(), strict=True)
        return torch.cat([block[:, _views(expert.conditions)].mean(1) for block, expert in blocks], 1)

    def read(self, embeddings: Tensor) -> Reading:
        quality = embeddings[:, -MEASURES:]
        logits = self._logits(self.identity(embeddings), quality, self.prototypes, self.counts, bundled=True)
        clues = self.synthetic_clues(embeddings, logits)
        return Reading(
            logits,
            factors={name: read_out(self.units(embeddings)) for name, read_out in self.factors.items()},
            synthetic=self.synthetic_gate(clues) if self.detectors else None,
            speech=self.probe(embeddings, "speech"),
        )

    def match(self, identities: Tensor, quality: Tensor, prototypes: Tensor, counts: Tensor) -> Tensor:
        return self._logits(identities, quality, prototypes, counts, bundled=False)

    def _logits(
        self, identities: Tensor, quality: Tensor, prototypes: Tensor, counts: Tensor, bundled: bool
    ) -> Tensor:
        rows = max(1, _PAIRS_AT_ONCE // len(prototypes))
        # A scan matches every file to the same enrolled prototypes, and this is most of the work.
        last, traits = self._last_matched
        if (
            bundled
            or last is None
            or (last.data_ptr(), last.shape) != (prototypes.data_ptr(), prototypes.shape)
        ):
            traits = self._traits(prototypes)
            if not bundled:
                self._last_matched = prototypes, traits
        parts = zip(identities.split(rows), quality.split(rows), strict=True)
        return torch.cat(
            [
                self.source_gate(self.source_clues(*part, prototypes, counts, bundled, traits))
                for part in parts
            ]
        )

    def _traits(self, prototypes: Tensor) -> _Traits:
        """Each expert's length, near 1 for a source that never varies or has one clip; what is shared with
        most sources; and the squared length of the rest."""
        lengths = [mean.norm(dim=1).clamp(min=1e-6) for mean in prototypes.split(self.widths, 1)]
        shared = prototypes @ self.crowd
        return lengths, shared, (prototypes.square().sum(1) - shared.square().sum(1)).clamp(min=1e-6)

    def source_clues(
        self,
        identities: Tensor,
        quality: Tensor,
        prototypes: Tensor,
        counts: Tensor,
        bundled: bool,
        traits: _Traits | None = None,
    ) -> Tensor:
        """[B, S, clues]: how near each window is to each prototype, and what that nearness is worth."""
        units = self.units(identities)
        lengths, shared_by_means, rare = traits or self._traits(prototypes)
        dots = [
            unit @ mean.T
            for unit, mean in zip(units.split(self.widths, 1), prototypes.split(self.widths, 1), strict=True)
        ]
        of_pairs = [dot / length for dot, length in zip(dots, lengths, strict=True)]
        # With what most sources share taken out, this is the minimum-variance filter for each prototype: the
        # ridge read-out, scaled to answer 1 at its own source however few clips that has.
        shared_by_units = units @ self.crowd
        of_pairs.append((sum(dots) - shared_by_units @ shared_by_means.T) / rare)
        of_sources = [*lengths, rare.log(), counts.rsqrt(), torch.full_like(rare, float(bundled))]
        of_windows = [weighted.norm(dim=1) for weighted in identities.split(self.widths, 1)]
        of_windows += [shared_by_units.square().sum(1), *quality.T]
        shape = len(units), len(prototypes)
        columns = [
            *of_pairs,
            *(v.expand(shape) for v in of_sources),
            *(v[:, None].expand(shape) for v in of_windows),
        ]
        return torch.stack(columns, 2)

    def synthetic_clues(self, embeddings: Tensor, logits: Tensor) -> Tensor:
        """[B, clues]: each detector's opinion, the best match to a source, and the state of the channel."""
        opinions = embeddings[:, sum(self.widths) :][:, self.detectors]
        pristine = self.probe(embeddings, "pristine")
        state = torch.zeros_like(logits[:, 0]) if pristine is None else pristine.sigmoid()
        best = logits.max(1).values.clamp(min=-3)
        return torch.cat([opinions, torch.stack([best, state], 1), embeddings[:, -MEASURES:]], 1)


def _views(conditions: Sequence[str]) -> list[int]:
    """Which of an enrolled clip's copies an expert understands."""
    return [i for i, condition in enumerate(ENROLLED_CONDITIONS) if condition in conditions] or [0]
