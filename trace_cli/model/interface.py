"""What every kind of model provides, so that every command works with each."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, nn

# An enrolled clip is embedded once through each, so that its source is still found in a voice note or a call.
ENROLLED_CONDITIONS = ("clean", "opus", "telephone")


class Quarters(NamedTuple):
    swings: Tensor  # [B, QUARTERS], to add to the window's synthetic score
    voices: Tensor  # [B, QUARTERS, V], alike for quarters of one voice on one channel


@dataclass(frozen=True)
class Reading:
    """A network's answers for B windows. Higher always means more of the thing named."""

    logits: Tensor  # [B, C], synthetic sources only
    factors: dict[str, Tensor] = field(default_factory=dict)  # [B, labels] for each factor
    synthetic: Tensor | None = None  # [B]; None from a network fitted on no human speech
    quarters: Quarters | None = None  # None if only whole windows are scored
    speech: Tensor | None = None  # [B], log odds of speech against music and noise
    gate: dict[str, Tensor] = field(default_factory=dict)  # [B] for each branch


class Network[E](nn.Module, ABC):
    """Features to an embedding, of the method's own type `E`, and an embedding to answers.

    A subclass is rebuilt from JSON-like keyword options and its state dict, and is named in `methods.py`.
    """

    logits_are_odds = False  # whether a logit under 0 says that a stranger is likelier than that source

    @abstractmethod
    def embed(self, features: Mapping[str, Tensor]) -> E:
        """From each branch's [B, ...]. It holds all that the methods below need."""

    @abstractmethod
    def read(self, embeddings: E) -> Reading: ...

    @abstractmethod
    def match(self, identities: Tensor, quality: Tensor, prototypes: Tensor, counts: Tensor) -> Tensor:
        """Logits [B, S] of enrolled sources, on the scale of the bundled ones.

        `quality` [B, Q] is the branch of that name. `prototypes` [S, P] are means of `counts` [S] profiles.
        """

    @abstractmethod
    def identity(self, embeddings: E) -> Tensor:
        """Unit vectors [B, I] whose cosine says how alike two clips' sources are."""

    def storage(self) -> dict[str, int]:
        """The matrices that are stored in 8 or 16 bits, by their names in the state dict."""
        return {}

    def profile(self, identities: Tensor) -> Tensor:
        """What enrolled clips add to a prototype: [K, len(ENROLLED_CONDITIONS), I] to [K, P]."""
        return identities.mean(1)
