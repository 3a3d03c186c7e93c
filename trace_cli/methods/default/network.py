"""The default network: linear in the features, but for a blend by channel and its calibration."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.model.cosine import CosineMatching, Standardiser
from trace_cli.model.interface import Quarters, Reading

ODDS_PER_UNIT = 4.0  # log odds for a probe's output, whose targets are ±1
QUARTERS_BRANCH = "quarters"
_VOICE_AXES = 128
_ORDINARY = 0.2  # an output that other systems often reach


class Embedding(NamedTuple):
    units: Tensor  # [B, D]: each whitened branch at unit length
    probes: dict[str, Tensor]  # [B] for each yes-or-no question that the corpus could answer
    quarters: Quarters | None = None


class Outputs(NamedTuple):
    """The regressions' answers, before calibration."""

    sources: Tensor  # [B, systems]: the named ones first; 1 is a system's own speech, 0 anything else
    factors: dict[str, Tensor]  # [B, labels] each
    probes: dict[str, Tensor]


class Projection(nn.Module):
    """Whitens a branch, so that what varies within one source counts for little."""

    matrix: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.zeros(size, width))

    def forward(self, values: Tensor) -> Tensor:
        return normalize(values @ self.matrix)


class Blended(nn.Module):
    """One read-out fitted on untouched speech and one on all copies, mixed by how untouched a window is."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.pristine, self.degraded = nn.Linear(width, outputs), nn.Linear(width, outputs)

    def forward(self, units: Tensor, pristine: Tensor) -> Tensor:
        return self.degraded(units).lerp(self.pristine(units), pristine[:, None])


class Ridge(CosineMatching[Embedding]):
    """`sizes` has every branch that is read, `widths` those that name, and `detector` those of the probes.

    `quartered` is the branch, if any, that comes for each quarter of a window too, as `QUARTERS_BRANCH`.
    """

    logits_are_odds = True

    origins: Tensor  # [systems]: how many places each was fitted on
    naming: Tensor  # the weight of each of `naming_inputs`, then an offset
    detection: Tensor  # likewise

    def __init__(
        self,
        sizes: Mapping[str, int],
        widths: Mapping[str, int],
        detector: list[str],
        probes: list[str],
        systems: int,
        sources: int,
        factors: Mapping[str, int],
        quartered: str | None = None,
    ) -> None:
        super().__init__()
        self.detector, self.named = detector, sources
        width, probed = sum(widths.values()), sum(sizes[name] for name in detector)
        self.scalings = nn.ModuleDict({name: Standardiser({name: size}) for name, size in sizes.items()})
        self.projections = nn.ModuleDict({name: Projection(sizes[name], w) for name, w in widths.items()})
        self.probes = nn.ModuleDict({question: nn.Linear(probed, 1) for question in probes})
        self.sources = Blended(width, systems)
        self.factors = nn.ModuleDict({name: Blended(width, labels) for name, labels in factors.items()})
        self.quartered = quartered
        self.swing = nn.Linear(sizes[quartered], 1, bias=False) if quartered else None
        self.register_buffer("origins", torch.ones(systems))
        self.register_buffer("naming", torch.zeros(5))
        self.register_buffer("detection", torch.zeros(5))

    def embed(self, features: Mapping[str, Tensor]) -> Embedding:
        scaled = {name: scaling(features) for name, scaling in self.scalings.items()}
        units = torch.cat([project(scaled[name]) for name, project in self.projections.items()], 1)
        probed = torch.cat([normalize(scaled[name]) for name in self.detector], 1)
        probes = {question: probe(probed)[:, 0] for question, probe in self.probes.items()}
        return Embedding(units, probes, self._quarters(features))

    def _quarters(self, features: Mapping[str, Tensor]) -> Quarters | None:
        if self.quartered is None or self.swing is None:
            return None
        values = features[QUARTERS_BRANCH]
        scaled = self.scalings[self.quartered]({self.quartered: values.flatten(0, 1)})
        axes = cast(Projection, self.projections[self.quartered]).matrix[:, :_VOICE_AXES]
        swings = self.swing(values - values.mean(1, keepdim=True))[..., 0]
        return Quarters(swings, (scaled @ axes).unflatten(0, swings.shape))

    def identity(self, embeddings: Embedding) -> Tensor:
        return normalize(embeddings.units)

    def storage(self) -> dict[str, int]:
        # A square one is a whitening. In 8 bits its diagonal would round away the small entries beside it,
        # which are what cancels a channel.
        shapes = {name: cast(Projection, each).matrix.shape for name, each in self.projections.items()}
        return {f"projections.{name}.matrix": 16 if a == b else 8 for name, (a, b) in shapes.items()}

    def outputs(self, embeddings: Embedding) -> Outputs:
        units, probes, _ = embeddings
        pristine = pristine_share(probes, units)
        factors = {name: read_out(units, pristine) for name, read_out in self.factors.items()}
        return Outputs(self.sources(units, pristine), factors, probes)

    def read(self, embeddings: Embedding) -> Reading:
        return replace(self.calibrated(self.outputs(embeddings), self.origins), quarters=embeddings.quarters)

    def calibrated(self, outputs: Outputs, origins: Tensor) -> Reading:
        probes = outputs.probes
        return Reading(
            _weighed(naming_inputs(outputs, origins), self.naming)[:, : self.named],
            factors=outputs.factors,
            synthetic=_weighed(detection_inputs(outputs), self.detection) if "synthetic" in probes else None,
            speech=ODDS_PER_UNIT * probes["speech"] if "speech" in probes else None,
        )


def pristine_share(probes: Mapping[str, Tensor], like: Tensor) -> Tensor:
    """[B]: the probability that a window has met no codec, room, noise or editor."""
    return (
        (ODDS_PER_UNIT * probes["pristine"]).sigmoid() if "pristine" in probes else like.new_ones(len(like))
    )


def naming_inputs(outputs: Outputs, origins: Tensor) -> list[Tensor]:
    """[B, systems] each. A high output counts for less from a system known from few places."""
    own, degraded = outputs.sources, 1 - pristine_share(outputs.probes, outputs.sources)
    high, breadth = (own - _ORDINARY).relu(), 1 - origins.clamp(min=1).rsqrt()
    return [own - high, high, high * breadth, degraded[:, None].expand_as(own)]


def detection_inputs(outputs: Outputs) -> list[Tensor]:
    """[B] each: the probe for each channel, the best match to any system, and the channel."""
    probes, pristine = outputs.probes, pristine_share(outputs.probes, outputs.sources)
    by_channel = [pristine * probes["pristine-synthetic"], (1 - pristine) * probes["synthetic"]]
    return [*by_channel, outputs.sources.amax(1), 1 - pristine]


def _weighed(inputs: list[Tensor], weights: Tensor) -> Tensor:
    *slopes, offset = weights
    return sum((slope * values for slope, values in zip(slopes, inputs, strict=True)), offset)


NETWORK = Ridge
