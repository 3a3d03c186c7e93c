"""What can be said of the system behind some speech, whether or not it can be named."""

from collections.abc import Mapping

from trace_cli.corpora.clip import FACTORS
from trace_cli.model.evidence import Evidence
from trace_cli.model.settings import NONE_OF_THESE, Source
from trace_cli.verdict import Factor
from trace_cli.verdicts.thresholds import Thresholds


def read_factors(
    evidence: Evidence, row: int, labels: Mapping[str, list[str]], thresholds: Thresholds, answering: bool
) -> dict[str, Factor]:
    """The model's own outputs. Unless `answering`, they are guesses only."""
    factors = {}
    for name, choices in labels.items():
        outputs, threshold = evidence.factors[name][row], thresholds.factors[name]
        guess, best = choices[top := outputs.argmax()], float(outputs[top])
        sure = answering and best >= threshold and guess != NONE_OF_THESE
        factors[name] = Factor(guess if sure else None, guess, best, threshold)
    return factors


def factors_of(source: Source, score: float, threshold: float) -> dict[str, Factor]:
    """The labels that a named source brings, which are as sure as its name."""
    return {
        name: Factor(label, label, score, threshold) for name in FACTORS if (label := getattr(source, name))
    }


def doubt_in_words(factors: Mapping[str, Factor]) -> str | None:
    """For synthetic speech with no name."""
    known = [
        f"its {name} is {f.label}" for name in ("vendor", "vocoder") if (f := factors.get(name)) and f.label
    ]
    return f"The system is in doubt, but {' and '.join(known)}." if known else None
