"""Verdicts in words that a non-specialist can read."""

from trace_cli.verdict import Outcome, Verdict

# In the order in which a reader needs them: the title, and what it does and does not say.
OUTCOMES: dict[Outcome, tuple[str, str]] = {
    "known_source": (
        "Synthetic, source named",
        "The speech appears machine-made, and matches a system the model knows.",
    ),
    "unknown_source": (
        "Synthetic, source unknown",
        "The speech appears machine-made, but matches no known system well enough to name it.",
    ),
    "resynthesised": (
        "Resynthesised",
        "The sound appears rebuilt by a vocoder or neural codec. The voice and words may be a person's own.",
    ),
    "mixed": (
        "Partly synthetic or mixed",
        "Parts appear machine-made, beside human speech or another system's.",
    ),
    "inconclusive": ("Inconclusive", "The evidence supports no answer either way."),
    "human": (
        "Human",
        "The evidence favours a person. It does not say who, or that the recording is unedited.",
    ),
    "no_speech": ("No speech", "Only silence, tones, noise or music was found."),
    "error": ("Not read", "The file could not be read, so nothing is known about it."),
}
CHANNELS = {"wideband": "Full-quality audio", "narrowband": "Telephone-quality audio", "noisy": "Noisy audio"}
FACTORS = {
    "architecture": "Design of the system",
    "dataset": "Its training data",
    "vendor": "Its maker",
    "vocoder": "Its vocoder or codec",
}
RATES = {
    "human_false_alarm": "Real speech called synthetic",
    "false_clearance": "Synthetic speech called human",
    "false_naming": "Unknown system given a name",
    "known_misnamed": "Known system named wrongly",
    "known_named": "Known system named rightly",
}


def clock(seconds: float) -> str:
    """1:02.5, or 1:01:02 where tenths no longer matter."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    if minutes >= 60:
        return f"{minutes // 60}:{minutes % 60:02}:{tenths // 10:02}"
    return f"{minutes}:{tenths / 10:04.1f}"


def track_number(track: int) -> int:
    """People count tracks from 1, and the record from 0."""
    return track + 1


def percent(rate: float) -> str:
    return "under 0.1%" if 0 < rate < 0.001 else f"{rate:.1%}"


def strength(log10_lr: float) -> str:
    """A likelihood ratio, to one figure: it is not known any better."""
    ratio = 10 ** min(abs(log10_lr), 9)
    if ratio < 2:
        return "a machine is about as likely as a person"
    likelier, other = ("machine", "person") if log10_lr > 0 else ("person", "machine")
    return f"a {likelier} is about {float(f'{ratio:.1g}'):,.0f} times more likely than a {other}"


def named_sources(verdict: Verdict) -> list[str]:
    """Only a flagged recording shows any source."""
    names = [verdict.source, *(segment.source for segment in verdict.segments)]
    return [name for name in dict.fromkeys(names) if name and verdict.contains_synthetic]
