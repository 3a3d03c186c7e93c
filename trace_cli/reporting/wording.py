"""Verdicts in words that a non-specialist can read."""

from trace_cli.verdict import Finding, Outcome, Segment, Span, Verdict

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
        "The sound appears taken apart and rebuilt by software. The voice and words may be a person's own.",
    ),
    "mixed": (
        "Partly synthetic or mixed",
        "Parts appear machine-made. Others are human, in doubt, or from another system.",
    ),
    "inconclusive": ("Inconclusive", "The evidence is not enough for an answer either way."),
    "human": (
        "Human",
        "The evidence favours a person. It does not say who, or that the recording is unedited.",
    ),
    "no_speech": ("No speech", "Only silence, tones, noise or music was found."),
    "error": ("Not read", "The file could not be read, so nothing is known about it."),
}
CHANNELS = {
    "wideband": ("wide-band audio", "It keeps pitches that a telephone drops, but may still be compressed."),
    "narrowband": ("telephone-band audio", "It lacks the higher pitches, as a telephone call does."),
    "noisy": ("noisy audio", "Noise or other sound fills the gaps in the speech."),
}
FACTORS = {
    "architecture": "Design",
    "dataset": "Training data",
    "vendor": "Maker",
    "vocoder": "Sound generator",
}
RATES = {
    "human_false_alarm": "Real speech called synthetic",
    "false_clearance": "Synthetic speech called human",
    "false_naming": "Unknown system given a name",
    "known_misnamed": "Known system named wrongly",
    "known_named": "Known system named rightly",
}
_REASONS = {
    "too_short": "too little speech",
    "too_degraded": "the sound is too poor",
    "between_thresholds": "too weak either way",
    "partly_judged": "part could not be read",
    "parts_disagree": "its parts disagree",
    "not_speech": "music or noise",
    "outside_passage": "outside the passage asked for",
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
    """Never rounded to none or all."""
    if 0 < rate < 0.001 or 0.999 < rate < 1:
        return "under 0.1%" if rate < 0.5 else "over 99.9%"
    return f"{rate:.0%}" if 0.1 <= rate <= 0.99 or rate in (0, 1) else f"{rate:.1%}"


def give_or_take(seconds: float) -> str:
    return f"±{round(seconds, 1) or 0.1:g} s"


def times(part: Segment | Span) -> str:
    """With how far each edge may be out, where the record says."""
    doubts = (part.start_uncertainty, part.end_uncertainty) if isinstance(part, Segment) else (None, None)
    return " to ".join(
        clock(edge) + (f" ({give_or_take(doubt)})" if doubt else "")
        for edge, doubt in zip((part.start, part.end), doubts, strict=True)
    )


def reason(part: Finding | Segment | Span) -> str:
    return _REASONS.get(part.reason, part.reason.replace("_", " ")) if part.reason else ""


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def named_sources(verdict: Verdict) -> list[str]:
    """Only a flagged recording shows any source."""
    names = [verdict.source, *(segment.source for segment in verdict.segments)]
    return [name for name in dict.fromkeys(names) if name and verdict.contains_synthetic]
