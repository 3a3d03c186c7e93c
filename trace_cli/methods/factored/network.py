"""The network that 0.1.0 and 0.2.0 trained: experts, a prototype for each source, and small gates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from trace_cli.features.quality import MEASURES
from trace_cli.methods.factored.parts import Expert, Gate, Probe
from trace_cli.model.interface import ENROLLED_CONDITIONS, Network, Reading

_PAIRS_AT_ONCE = 1 << 16
_MIXTURE_SCALE = 0.1  # too small to move a cosine, large enough to survive rounding
_ROUGH = ("noisy", "reverberant")


class _Traits(NamedTuple):
    """What can be said of S prototypes before any window is seen."""

    prototypes: Tensor
    counts: Tensor
    lengths: Tensor  # [S, experts], near 1 for a source that never varies or has one clip
    overlaps: Tensor  # [S, crowd]
    rare: Tensor  # [S], the squared length that the crowd does not explain


class Factored(Network[Tensor]):
    """The embedding is each expert's unit vector, each probe's log odds, and the window's quality.

    The *crowd* is the prototype (mean of unit vectors) of every source and human corpus in the fit, and a
    window's *mixture* is its ridge regression on them. What the crowd explains is no evidence for any one
    source, so a match counts only the rest. An enrolled source is just one more prototype and a count: it
    needs no fit, and no width bounds their number.
    """

    logits_are_odds = True

    crowd: Tensor  # [sources in the fit, width]; a row is zero for a source that a fold left out
    counts: Tensor  # clips behind each
    named: Tensor  # the crowd's rows that have a logit
    unmixing: Tensor  # [experts + 1, crowd, crowd]: (crowd crowdᵀ + penalty)⁻¹ for each expert, then for all
    tempering: Tensor  # [rough channels, 2]: what is left there of a ratio for a person, and for a machine

    def __init__(
        self,
        experts: Mapping[str, Mapping[str, Any]],
        probes: Mapping[str, Mapping[str, Any]],
        crowd: int,
        sources: int,
        factors: Mapping[str, int],
    ) -> None:
        super().__init__()
        self.experts = nn.ModuleDict(
            {n: Expert(e["inputs"], e["size"], e["width"]) for n, e in experts.items()}
        )
        self.probes = nn.ModuleDict({name: Probe(**options) for name, options in probes.items()})
        self.widths = [options["width"] for options in experts.values()]
        self.conditions = [options["conditions"] for options in experts.values()]
        self.weights = [options["weights"] for options in experts.values()]
        self.detectors = [i for i, name in enumerate(probes) if name.endswith("synthesised")]
        self.rough = [name for name in _ROUGH if name in probes]
        self.width = sum(self.widths)
        self.register_buffer("crowd", torch.zeros(crowd, self.width))
        self.register_buffer("counts", torch.ones(crowd))
        self.register_buffer("named", torch.zeros(sources, dtype=torch.long))
        self.register_buffer("unmixing", torch.zeros(len(experts) + 1, crowd, crowd))
        self.factors = nn.ModuleDict({name: nn.Linear(self.width, n) for name, n in factors.items()})
        clues = 3 * len(experts) + 4 + MEASURES
        self.enrolled_gate, self.bundled_gate = Gate(clues), Gate(clues + len(experts))
        self.synthetic_gate = Gate((len(self.detectors) + 1) * (2 + len(self.rough)) + MEASURES)
        self.register_buffer("tempering", torch.ones(len(self.rough), 2), persistent=bool(self.rough))
        self._named_traits: _Traits | None = None
        self._last_matched: _Traits | None = None

    def embed(self, features: Mapping[str, Tensor]) -> Tensor:
        parts = [part(features) for part in (*self.experts.values(), *self.probes.values())]
        return torch.cat([*parts, features["quality"]], 1)

    def identity(self, embeddings: Tensor) -> Tensor:
        """The weighted experts, then a faint copy of the mixture.

        Each weight moves with how untouched, and how rough, the window seems. The mixture rides along
        so that a dev clip keeps the one from its fold, whose crowd did not hold its source.
        """
        blocks = zip(
            self._blocks(embeddings), self._shares(self.answers(embeddings)).sqrt().split(1, 1), strict=True
        )
        units = normalize(torch.cat([block * scale for block, scale in blocks], 1))
        mixture = embeddings[:, : self.width] @ self.crowd.T @ self.unmixing[-1]
        return normalize(torch.cat([units, mixture * _MIXTURE_SCALE], 1))

    def profile(self, identities: Tensor) -> Tensor:
        blocks = zip(self._blocks(identities), self.conditions, strict=True)
        return torch.cat([normalize(block[:, _views(fit)], dim=2).mean(1) for block, fit in blocks], 1)

    def read(self, embeddings: Tensor) -> Reading:
        if self._named_traits is None:
            self._named_traits = self._traits(self.crowd[self.named], self.counts[self.named])
        logits = self.bundled_gate(self._bundled_clues(embeddings, self._named_traits))
        return Reading(
            logits,
            factors={name: layer(embeddings[:, : self.width]) for name, layer in self.factors.items()},
            synthetic=self.synthetic(self.answers(embeddings), logits) if self.detectors else None,
            speech=self._probe(self.answers(embeddings), "speech"),
        )

    def match(self, identities: Tensor, quality: Tensor, prototypes: Tensor, counts: Tensor) -> Tensor:
        # A scan matches every file to the same prototypes, and their traits are most of the work.
        last = self._last_matched
        if last is None or last.prototypes is not prototypes or not last.counts.equal(counts):
            last = self._last_matched = self._traits(prototypes, counts)
        step = max(1, _PAIRS_AT_ONCE // len(prototypes))
        parts = zip(identities.split(step), quality.split(step), strict=True)
        return torch.cat([self.enrolled_gate(self._clues(*part, last)) for part in parts])

    def _bundled_clues(self, embeddings: Tensor, traits: _Traits) -> Tensor:
        """[B, S, clues]: those of an enrolled source, and the share of each expert's own mixture."""
        parts = zip(self._blocks(embeddings), self._blocks(self.crowd), self.unmixing[:-1], strict=True)
        shares = torch.stack([unit @ crowd.T @ unmixing[:, self.named] for unit, crowd, unmixing in parts], 2)
        clues = self._clues(self.identity(embeddings), embeddings[:, -MEASURES:], traits)
        return torch.cat([clues, shares], 2)

    def answers(self, embeddings: Tensor) -> Tensor:
        """The end of the embedding: each probe's log odds, then the window's quality."""
        return embeddings[:, self.width :]

    def synthetic(self, answers: Tensor, logits: Tensor) -> Tensor:
        """The gate's log ratio, drawn toward 0 on channels where it would err more often than elsewhere."""
        ratios = self.synthetic_gate(self.synthetic_clues(answers, logits))
        cuts = 1 - self.tempering.T[(ratios > 0).long()]
        return ratios * (1 - self.roughness(answers) * cuts).prod(1)

    def synthetic_clues(self, answers: Tensor, logits: Tensor) -> Tensor:
        """[B, clues]: each detector's opinion by channel, the best match to a source, and the channel."""
        opinions, roughness = answers[:, self.detectors], self.roughness(answers)
        pristine, best = self._pristine(answers)[:, None], logits.amax(1, keepdim=True).clamp(min=0)
        channels = torch.cat([pristine, 1 - pristine, roughness], 1)
        by_channel = (channels[:, :, None] * opinions[:, None]).flatten(1)
        return torch.cat([by_channel, best, pristine, roughness, answers[:, -MEASURES:]], 1)

    def roughness(self, answers: Tensor) -> Tensor:
        """[B, rough channels]: the probabilities of noise and of a room."""
        return answers[:, [list(self.probes).index(name) for name in self.rough]].sigmoid()

    def _shares(self, answers: Tensor) -> Tensor:
        """[B, experts]: each one's weight on a window's channel."""
        filled = [[*given, given[1], given[1]][:4] for given in self.weights]
        clean, degraded, *rough = answers.new_tensor(filled).T
        for name, probability in zip(self.rough, self.roughness(answers).T, strict=True):
            degraded = degraded.lerp(rough[_ROUGH.index(name)], probability[:, None])
        return degraded.lerp(clean, self._pristine(answers)[:, None])

    def _traits(self, prototypes: Tensor, counts: Tensor) -> _Traits:
        lengths = torch.stack([mean.norm(dim=1) for mean in self._blocks(prototypes)], 1).clamp(min=1e-6)
        overlaps = prototypes @ self.crowd.T
        rare = lengths.square().sum(1) - (overlaps @ self.unmixing[-1] * overlaps).sum(1)
        return _Traits(prototypes, counts, lengths, overlaps, rare.clamp(min=1e-4))

    def _clues(self, identities: Tensor, quality: Tensor, of: _Traits) -> Tensor:
        blocks = self._blocks(identities)
        weights = torch.stack([block.norm(dim=1) for block in blocks], 1)
        units = [normalize(block) for block in blocks]
        products = torch.stack([u @ m.T for u, m in zip(units, self._blocks(of.prototypes), strict=True)], 2)
        mixture = identities[:, self.width :] / (_MIXTURE_SCALE * weights.norm(dim=1, keepdim=True))
        explained = (torch.cat(units, 1) @ self.crowd.T * mixture).sum(1, keepdim=True)
        # The minimum-variance filter for a prototype: a ridge read-out that answers 1 at its own source,
        # however few clips that has.
        filtered = (products.sum(2) - mixture @ of.overlaps.T) / of.rare
        of_sources = torch.cat([of.lengths, torch.stack([of.rare.log(), of.counts.rsqrt()], 1)], 1)
        of_windows = torch.cat([weights, explained, quality], 1)
        windows, sources = filtered.shape
        spread = of_sources.expand(windows, -1, -1), of_windows[:, None].expand(-1, sources, -1)
        return torch.cat([products / of.lengths, filtered.clamp(-1, 2)[..., None], *spread], 2)

    def _blocks(self, vectors: Tensor) -> Sequence[Tensor]:
        return vectors[..., : self.width].split(self.widths, -1)

    def _probe(self, answers: Tensor, name: str) -> Tensor | None:
        names = list(self.probes)
        return answers[:, names.index(name)] if name in names else None

    def _pristine(self, answers: Tensor) -> Tensor:
        odds = self._probe(answers, "pristine")
        return answers.new_ones(len(answers)) if odds is None else odds.sigmoid()


def _views(conditions: Sequence[str]) -> list[int]:
    """Which of an enrolled clip's copies an expert understands."""
    return [i for i, condition in enumerate(ENROLLED_CONDITIONS) if condition in conditions] or [0]


NETWORK = Factored
