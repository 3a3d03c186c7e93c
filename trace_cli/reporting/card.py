"""One recording's card."""

from collections.abc import Iterator

from trace_cli.reporting import charts, marks
from trace_cli.reporting.answers import answers, crowds
from trace_cli.reporting.blocks import Badge, Block, Card, Fact, Facts, Player, Section, Table, Text
from trace_cli.reporting.exhibits import Excerpt, Exhibit, examined
from trace_cli.reporting.rates import Validation
from trace_cli.reporting.strength import Strength
from trace_cli.reporting.text import counted
from trace_cli.reporting.wording import (
    CHANNELS,
    FACTORS,
    OUTCOMES,
    capitalised,
    clock,
    named_sources,
    reason,
    times,
    track_number,
)
from trace_cli.verdict import SYNTHETIC_OUTCOMES, Outcome, Segment, Span, Verdict


def badge(outcome: Outcome) -> Badge:
    return Badge(outcome, OUTCOMES[outcome][0])


def verdict_badge(verdict: Verdict) -> Badge:
    partial = verdict.passage and verdict.verdict != "error"
    return Badge(verdict.verdict, OUTCOMES[verdict.verdict][0] + (" (passage only)" if partial else ""))


def card(number: int, verdict: Verdict, validation: Validation, exhibit: Exhibit) -> Card:
    notices = list(verdict.warnings)
    if verdict.enrolled:
        notices.append(
            f"This very file is a reference for {verdict.enrolled}, so a match is not independent evidence."
        )
    sections = {
        "Over time": _over_time(verdict, exhibit),
        "Among people and machines": _among(verdict, validation),
        "Compared with what": _compared(verdict, validation),
        "How it may have been made": _factors(verdict),
        "What the file says of itself": _marks(verdict),
        "The file": _file(verdict, exhibit),
    }
    return Card(
        number,
        verdict.path,
        verdict_badge(verdict),
        [Facts(answers(verdict, validation)), *(Text(notice, "notice") for notice in notices)],
        [Section(title, blocks) for title, found in sections.items() if (blocks := list(found))],
    )


def _over_time(verdict: Verdict, exhibit: Exhibit) -> Iterator[Block]:
    start, end = examined(verdict)
    if not (audio := verdict.audio) or end <= start:
        return
    parts: list[Segment | Span] = [*verdict.segments, *verdict.unjudged]
    parts.sort(key=lambda part: (part.start, part.track))
    for track in sorted({part.track for part in parts} | exhibit.spectrograms.keys()):
        if audio.tracks > 1:
            where = "".join(
                f": audio stream {origin.stream + 1}, channel {origin.channel + 1}"
                for origin in audio.origins[track : track + 1]
            )
            yield Text(f"Track {track_number(track)}{where}", "small")
        own = [part for part in parts if part.track == track and part.reason != "outside_passage"]
        curves = [curve for curve in verdict.curves if curve.track == track]
        yield charts.timeline(start, end, own, curves, exhibit.spectrograms.get(track))
    if legend := " ".join(_legend(verdict, exhibit)):
        yield Text(legend, "small")
    if exhibit.absence:
        yield Text(f"No spectrogram or excerpt: {exhibit.absence}", "notice")
    if len(parts) > 1 or verdict.unjudged:
        yield from _parts(verdict, parts)
    yield from (_player(verdict, excerpt) for excerpt in exhibit.excerpts)
    flagged = sum(segment.verdict in SYNTHETIC_OUTCOMES for segment in verdict.segments)
    if 0 < len(exhibit.excerpts) < flagged:
        yield Text(f"Only {len(exhibit.excerpts)} of the {flagged:,} flagged parts have an excerpt.", "small")


def _legend(verdict: Verdict, exhibit: Exhibit) -> Iterator[str]:
    if exhibit.spectrograms:
        yield "The blue picture is the sound: higher pitches are higher up, and darker is louder."
    if verdict.curves:
        yield (
            "The red and green columns score each moment against the model's threshold, and their heights "
            "compare only within one chart. One moment across the line is not a finding."
        )
    elif verdict.segments:
        yield "This record holds no scores over time."
    if verdict.segments:
        yield "The bar shows what each part was judged to be."


def _parts(verdict: Verdict, parts: list[Segment | Span]) -> Iterator[Block]:
    several = bool(verdict.audio and verdict.audio.tracks > 1)
    rows: list[list[str | Badge]] = []
    for part in parts:
        when = f"Track {track_number(part.track)}, " * several + times(part)
        if isinstance(part, Segment):
            strength = "" if part.log10_lr is None else capitalised(Strength(part.log10_lr).phrase)
            rows.append([when, badge(part.verdict), strength, part.source or reason(part)])
        else:
            rows.append([when, Badge("unjudged", "Not judged"), "", reason(part)])
    yield Table(["Time", "Finding", "Strength", "System or reason"], [30, 27, 23, 20], rows)
    if any(segment.start_uncertainty or segment.end_uncertainty for segment in verdict.segments):
        yield Text(
            "± says how much earlier or later an edge may lie, as do black marks under the bar.", "small"
        )
    elif len(verdict.segments) > 1:
        yield Text(
            "This record does not say how exact these times are. Allow a few seconds either way.", "small"
        )


def _player(verdict: Verdict, excerpt: Excerpt) -> Player:
    segment, span = excerpt.segment, f"{clock(excerpt.start)} to {clock(excerpt.end)}"
    if verdict.audio and verdict.audio.tracks > 1:
        span += f" of track {track_number(segment.track)}"
    part = f"the part flagged from {clock(segment.start)} to {clock(segment.end)}"
    holds = f"only the beginning of {part}" if excerpt.end < segment.end - 0.05 else f"all of {part}"
    context = ", with a little context" * (
        excerpt.start < segment.start - 0.2 or excerpt.end > segment.end + 0.2
    )
    caption = f"Excerpt, {span}: {holds}{context}. Compressed, for listening only."
    return Player(f"Excerpt of {verdict.path}, {span}", caption, excerpt.mp3)


def _among(verdict: Verdict, validation: Validation) -> Iterator[Block]:
    if not (verdict.synthetic and verdict.channel):
        return
    if both := crowds(verdict, validation):
        yield charts.placement(verdict.synthetic, *both)
        yield Text(
            f"Test clips of {CHANNELS[verdict.channel][0]}, from person-like (left) to machine-like (right). "
            "Taller means more clips.",
            "small",
        )
    else:
        why = validation.missing or "too few test clips are of this kind of audio"
        yield Text(f"Not available: {why}.", "small")


def _compared(verdict: Verdict, validation: Validation) -> Iterator[Block]:
    if not verdict.contains_synthetic:
        return
    named, candidates = named_sources(verdict), {each.source: each for each in verdict.candidates}
    shown = named or list(candidates)[:1]
    for name in shown:
        if named:
            rows = [Fact("System named", lead=name)]
        else:
            rows = [Fact("Closest system", "is not named: being closest is not a match.", name)]
        if record := validation.source(name):
            rows += record.facts()
        else:
            if name in candidates:
                how = " enrolled by the user" * (candidates[name].origin == "enrolled")
                rows.append(Fact("Known from", f"{counted(candidates[name].clips, 'clip')}{how}."))
            rows.append(Fact("Its error rates", f"Not available: {validation.missing}."))
        if name == shown[-1] and (others := [other for other in candidates if other not in shown]):
            rows.append(Fact("Next closest", ", ".join(others)))
        yield Facts(rows)


def _factors(verdict: Verdict) -> Iterator[Block]:
    known = [
        f"{FACTORS.get(name, name)}: {each.label}." for name, each in verdict.factors.items() if each.label
    ]
    if known and verdict.contains_synthetic:
        yield Text(" ".join(known))


def _marks(verdict: Verdict) -> Iterator[Block]:
    if verdict.marks:
        yield Facts([fact for mark in verdict.marks for fact in marks.facts(mark)])
        yield Text(marks.CAUTION, "small")


def _file(verdict: Verdict, exhibit: Exhibit) -> Iterator[Block]:
    rows = []
    if audio := verdict.audio:
        form = f"{audio.codec}, {audio.sample_rate:,} Hz, {counted(audio.channels, 'channel')}"
        rows.append(
            Fact(
                "Audio", f"{clock(audio.seconds)} long, with {clock(audio.speech_seconds)} of speech; {form}."
            )
        )
    if verdict.channel:
        title, meaning = CHANNELS[verdict.channel]
        rows.append(Fact("Kind of audio", f"{capitalised(title)}. {meaning}"))
    if verdict.sha256:
        label = "SHA-256, checked again" if exhibit.spectrograms else "SHA-256 hash"
        rows.append(Fact(label, code=verdict.sha256))
    else:
        rows.append(Fact("SHA-256 hash", "Not recorded."))
    setup = verdict.provenance
    yield Facts([*rows, Fact("Model", f"{setup.model} ({setup.model_sha256[:12]})")])
