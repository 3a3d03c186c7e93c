"""A likelihood ratio in words, on one scale for every view."""

import math
from dataclasses import dataclass
from itertools import pairwise

from trace_cli.verdict import Finding

# Each word, and the ratio at which it begins.
SCALE = {"weak": 2, "moderate": 10, "moderately strong": 100, "strong": 1_000, "very strong": 10_000}


@dataclass(frozen=True)
class Strength:
    """`capped`: the score lies beyond the ratio, which stops at what the model's tests can support."""

    log10_lr: float
    capped: bool = False

    @staticmethod
    def of(finding: Finding) -> Strength | None:
        if not (synthetic := finding.synthetic):
            return None
        ratio, score = synthetic.log10_lr, synthetic.score / math.log(10)
        return Strength(ratio, capped=ratio * score > 0 and abs(score) > abs(ratio) + 1e-3)

    @property
    def ratio(self) -> int:
        """One figure, since it is not known better; rounded down, so that it never overstates its word."""
        exact = str(int(10 ** min(abs(self.log10_lr), 9) + 1e-6))
        return int(exact[0].ljust(len(exact), "0"))

    @property
    def favours(self) -> str | None:
        if self.ratio < SCALE["weak"]:
            return None
        return "machine" if self.log10_lr > 0 else "person"

    @property
    def word(self) -> str:
        reached = [word for word, start in SCALE.items() if self.ratio >= start]
        return "at least " * self.capped + reached[-1] if reached else "neutral"

    @property
    def phrase(self) -> str:
        return f"{self.word} evidence of a {self.favours}" if self.favours else self.word

    def meaning(self, sound: str) -> str:
        """Of the sound given its maker, and never the reverse, which would need the rest of the case."""
        if not self.favours:
            return f"A machine is about as likely as a person to produce {sound}."
        other = "person" if self.favours == "machine" else "machine"
        times = f"{'at least' if self.capped else 'about'} {self.ratio:,} times"
        return f"A {self.favours} is {times} more likely than a {other} to produce {sound}."


def scale_in_words() -> str:
    steps = [f"{word} {low:,} to {high:,}" for (word, low), (_, high) in pairwise(SCALE.items())]
    last, start = [*SCALE.items()][-1]
    return f"neutral under {SCALE['weak']}, {', '.join(steps)}, {last} from {start:,}"
