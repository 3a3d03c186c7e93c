"""The four questions that open a card: what was found, how strongly, why, and how often that is wrong."""

import math
from bisect import bisect_left, bisect_right

from trace_cli.reporting import marks
from trace_cli.reporting.blocks import Fact
from trace_cli.reporting.measured import FEWEST_CLIPS, Crowd, Rate
from trace_cli.reporting.rates import Validation
from trace_cli.reporting.strength import Strength
from trace_cli.reporting.wording import CHANNELS, OUTCOMES, capitalised, named_sources, percent
from trace_cli.verdict import Verdict


def answers(verdict: Verdict, validation: Validation) -> list[Fact]:
    rows = [_found(verdict)]
    if strength := Strength.of(verdict):
        sound = "the flagged sound" if verdict.verdict == "mixed" else "such a sound"
        lead = f"{capitalised(strength.phrase)}."
        short = " This did not lead to a finding." * (verdict.verdict == "inconclusive")
        rows.append(Fact("How strongly", strength.meaning(sound) + short, lead))
    if why := _why(verdict, validation):
        rows.append(Fact("Why", why))
    rows += _how_often(verdict, validation)
    if headline := marks.headline(verdict):
        rows.append(Fact("The file's own label", f"{headline}."))
    return rows


def crowds(verdict: Verdict, validation: Validation) -> tuple[Crowd, Crowd] | None:
    """People and machines on a like channel, if enough of both were tested."""
    if not (validation.trials and verdict.channel and verdict.synthetic):
        return None
    both = validation.trials.crowds(verdict.channel)
    return both if min(crowd.clips for crowd in both) >= FEWEST_CLIPS else None


def _found(verdict: Verdict) -> Fact:
    names = named_sources(verdict)
    named = f" System named: {', '.join(names)}." * bool(names)
    if verdict.assumes_synthetic and verdict.contains_synthetic:
        text = f"This model assumes that speech is synthetic, and only looks for its source.{named}"
        return Fact("What was found", text, "Whether a person spoke was not tested.")
    title, meaning = OUTCOMES[verdict.verdict]
    return Fact(
        "What was found", meaning + named, f"{title}{', in the passage examined' * bool(verdict.passage)}."
    )


def _why(verdict: Verdict, validation: Validation) -> str:
    message = verdict.message or ""
    if not (synthetic := verdict.synthetic):
        return message
    if verdict.reason == "between_thresholds":
        message = ""  # it is the next sentence, in other words
    elif verdict.reason == "too_degraded":
        message = "The sound is poor, which hides the detail that tells them apart."
    if synthetic.score >= synthetic.threshold:
        zone, alike = "past the line at which speech is called synthetic", "at least this machine-like"
        low, high = synthetic.score, math.inf
    elif synthetic.score <= synthetic.human_threshold:
        zone, alike = "past the line at which speech is called human", "at least this person-like"
        low, high = -math.inf, synthetic.score
    else:
        # Counting all that lie beyond it would make a middling score look like good evidence.
        zone, alike = "between the line for a person and the line for a machine", "between those lines too"
        low, high = synthetic.human_threshold, synthetic.threshold
    subject = "the flagged speech" if verdict.verdict == "mixed" else "its sound"
    sentences = [f"The fine detail of {subject} scores {zone}.", message]
    if verdict.channel and (both := crowds(verdict, validation)):
        people, machines = (_share(crowd, low, high) for crowd in both)
        sentences.append(
            f"In tests on {CHANNELS[verdict.channel][0]}, {people} clips of people and {machines} clips of "
            f"machines scored {alike}."
        )
    return " ".join(filter(None, sentences))


def _share(crowd: Crowd, low: float, high: float) -> str:
    within = bisect_right(crowd.scores, high) - bisect_left(crowd.scores, low)
    return f"{percent(within / len(crowd.scores)) if within else 'none'} of {crowd.clips:,}"


def _how_often(verdict: Verdict, validation: Validation) -> list[Fact]:
    """The rates of the claims that the verdict makes; for an inconclusive one, of both that it withheld."""
    label = "How often this is wrong"
    if verdict.verdict == "error" or (verdict.verdict == "inconclusive" and not verdict.channel):
        return [Fact(label, "No finding was made, so no error rate applies.")]
    if not validation.trials:
        return [Fact(label, f"Not available: {validation.missing}.")]
    if verdict.verdict == "no_speech":
        return [Fact(label, f"Speech wrongly taken for music or noise: {validation.trials.speech_missed}.")]
    if not verdict.channel or verdict.channel not in validation.channels:
        return [Fact(label, "Not available: no rates were measured for this kind of audio.")]
    rates, like = validation.channels[verdict.channel], f"On {CHANNELS[verdict.channel][0]} like this"
    accused = f"real speech wrongly called synthetic: {rates.human_false_alarm}."
    cleared = f"synthetic speech wrongly called human: {rates.false_clearance}."
    if verdict.verdict == "inconclusive":
        text = f"{like}, {accused} {capitalised(cleared)}"
        return [Fact(label, text, "No finding was made, and this clears nothing.")]
    if verdict.verdict == "human":
        text = f"{like}, {cleared} A short synthetic insert is missed more often."
        return [Fact(label, text, _one_in(rates.false_clearance, "synthetic clips passed as human"))]
    whole = " That is for whole clips, not for parts picked out of one." * (verdict.verdict == "mixed")
    lead = _one_in(rates.human_false_alarm, "clips of real people was flagged")
    rows = [] if verdict.assumes_synthetic else [Fact(label, f"{like}, {accused}{whole}", lead)]
    if named_sources(verdict):
        text = (
            f"A known system given the wrong name: {rates.known_misnamed}. "
            f"An unknown system given any name: {rates.false_naming}."
        )
        rows.append(Fact("How often names are wrong", text))
    return rows


def _one_in(rate: Rate, event: str) -> str:
    if not (rate.usable and rate.rate) or rate.rate > 0.25:
        return ""
    return f"In tests, about 1 in {float(f'{1 / rate.rate:.2g}'):,.0f} {event}."
