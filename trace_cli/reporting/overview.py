"""The parts of a report that speak of the whole case."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from trace_cli.reporting import marks
from trace_cli.reporting.blocks import Badge, Block, Fact, Facts, Section, Table, Text
from trace_cli.reporting.card import badge
from trace_cli.reporting.case import Case
from trace_cli.reporting.measured import ChannelRates
from trace_cli.reporting.rates import Validation
from trace_cli.reporting.strength import scale_in_words
from trace_cli.reporting.text import counted
from trace_cli.reporting.wording import CHANNELS, OUTCOMES, RATES, capitalised, named_sources
from trace_cli.scanning.run_record import run_path
from trace_cli.verdict import Provenance, Verdict

_SKIPPED_IN_SUMMARY = 10
_SKIPPED_LISTED = 5000  # a telephone's photographs would run to thousands of pages
_METHOD = {
    "Method": (
        "Software cuts the speech into stretches of a few seconds, and measures fine detail of the sound. A"
        " statistical model, fitted on recordings whose makers are known, scores each stretch between a "
        "person and a machine, and against each system that it knows. Thresholds fixed beforehand turn the "
        "scores into a finding, or withhold one. The file's name and labels play no part, and it is not "
        "altered."
    ),
    "Strength": (
        "This is a likelihood ratio, in words. It weighs the sound alone: whether a recording is fake also "
        "depends on the other evidence in the case. 'At least' means that the score went beyond the largest"
        " figure that the number of test clips can support."
    ),
    "Validation": (
        "The method was tested on clips whose makers are known, held out from fitting. Each rate says how "
        "many clips it rests on, and the range in which the true rate lies with 95% confidence. A rate is "
        "the share of such clips that were judged wrongly, not the chance that one finding is wrong."
    ),
    "Charts and systems": (
        "A card's comparison with people and machines, and its rates for one system, come from held-out "
        "clips that also served to set the thresholds. They leave out confusion between close versions of "
        "one system, so they may flatter the model."
    ),
    "Limits": (
        "The test clips are short, and errors may be more common on audio unlike them: other languages or "
        "equipment, heavy editing or noise removal, singing, overlapping voices, or sound played through a "
        "loudspeaker. New systems, inserts of a few seconds and deliberate disguise may be missed. A system"
        " that the model has never met may be given the name of a similar one. Nothing here identifies a "
        "speaker, or shows that a recording is unedited."
    ),
}


def summary(case: Case, validations: Sequence[Validation]) -> Section:
    """`validations` has one for each verdict."""
    verdicts = case.verdicts
    counts, flagged = Counter(v.verdict for v in verdicts), sum(v.contains_synthetic for v in verdicts)
    lead = f"{flagged:,} of {counted(len(verdicts), 'recording')} {'is' if flagged == 1 else 'are'} flagged"
    rows: list[list[str | Badge]] = [
        [f"{counts[outcome]:,}", badge(outcome), meaning]
        for outcome, (_, meaning) in OUTCOMES.items()
        if counts[outcome]
    ]
    blocks: list[Block] = [
        Text(f"{lead} as containing synthetic speech.", "lead"),
        *(Text(notice, "notice") for notice in case.notices),
        Table(["Recordings", "Finding", "Meaning"], [14, 28, 58], rows),
    ]
    if named := Counter(name for verdict in verdicts for name in named_sources(verdict)):
        blocks.append(Text(f"Systems named: {', '.join(f'{n} ({c:,})' for n, c in named.most_common())}."))
    if declaring := [verdict for verdict in verdicts if marks.declares_synthetic(verdict)]:
        unflagged = sum(not verdict.contains_synthetic for verdict in declaring)
        text = f"{marks.tally(len(declaring), unflagged)} {marks.CAUTION}"
        blocks.append(Text(text, "notice" if unflagged else "plain"))
    blocks.append(
        Text(
            f"These are statistical findings, not proof. {_false_flags(verdicts, validations)} A name means "
            "that the speech resembles that system, and says nothing of who used it. Confirm any finding "
            "that matters by other means."
        )
    )
    if paths := case.run and case.run.skipped:
        rest = f" The first {_SKIPPED_IN_SUMMARY} follow; see Skipped paths, below."
        blocks.append(
            Text(
                f"Skipped, and not examined: {counted(len(paths), 'path')}.{rest * _overflows(case)}",
                "notice",
            )
        )
        blocks.append(_skipped_table(paths[:_SKIPPED_IN_SUMMARY]))
    return Section("Summary", blocks)


def _false_flags(verdicts: Sequence[Verdict], validations: Sequence[Validation]) -> str:
    rates = [
        validation.channels.get(verdict.channel, ChannelRates()).human_false_alarm
        for verdict, validation in zip(verdicts, validations, strict=True)
        if verdict.channel
    ]
    expected = round(sum(rate.rate or 0 for rate in rates))
    if not expected or not all(rate.usable and rate.high for rate in rates):
        return "Even a low error rate flags some real speech among many recordings."
    return (
        f"If all {len(rates):,} scored recordings were of real people, the measured error rates would "
        f"still flag about {expected:,}, and possibly {round(sum(rate.high or 0 for rate in rates)):,}."
    )


def skipped(case: Case) -> Iterator[Section]:
    if case.run and _overflows(case):
        blocks: list[Block] = [_skipped_table(case.run.skipped[:_SKIPPED_LISTED])]
        if rest := len(case.run.skipped[_SKIPPED_LISTED:]):
            blocks.append(Text(f"{rest:,} more are listed in {run_path(case.path).name}.", "notice"))
        yield Section("Skipped paths", blocks)


def _overflows(case: Case) -> bool:
    return case.run is not None and len(case.run.skipped) > _SKIPPED_IN_SUMMARY


def _skipped_table(paths: list[dict[str, str]]) -> Table:
    return Table(["Skipped path", "Reason"], [60, 40], [[path["path"], path["reason"]] for path in paths])


def legend() -> Text:
    return Text(
        "Strength is how many times more likely a machine is than a person to produce such a sound, or the "
        f"reverse: {scale_in_words()}. It is not the chance that the recording is fake.",
        "small",
    )


def method() -> Section:
    return Section("Method and limits", [Facts([Fact(*fact) for fact in _METHOD.items()])])


def error_rates(validations: Mapping[tuple[Provenance, str], Validation]) -> Section:
    blocks: list[Block] = []
    for (setup, _), validation in validations.items():
        model = f"the model {setup.model} ({setup.model_sha256[:12]})"
        if validation.missing:
            blocks.append(Text(f"No error rates can be given for {model}: {validation.missing}.", "notice"))
            continue
        channels = [channel for channel in CHANNELS if channel in validation.channels]
        rows: list[list[str | Badge]] = [
            [title, *(capitalised(str(getattr(validation.channels[channel], key))) for channel in channels)]
            for key, title in RATES.items()
        ]
        headings = ["In tests", *(capitalised(CHANNELS[channel][0]) for channel in channels)]
        blocks += [
            Text(f"For {model}, which made these findings:"),
            Table(headings, [1] * len(headings), rows),
            Text(validation.method, "small"),
        ]
    return Section("How often the model is wrong", blocks)


def record(case: Case) -> Section:
    facts = [Fact("Verdicts file", case.path.name, code=case.sha256)]
    if run := case.run:
        facts += [
            Fact("Command", code=shlex.join(run.command)),
            Fact("Started, ended", f"{run.started}, {run.ended or 'did not end'}"),
        ]
    for setup in dict.fromkeys(verdict.provenance.setup for verdict in case.verdicts):
        facts += [
            Fact("Software", f"tracecli {setup.version} on {setup.device} ({setup.precision})"),
            Fact("Model", setup.model, code=setup.model_sha256),
            Fact("Library", code=setup.library_sha256),
        ]
        if setup.trust_sha256:
            facts.append(Fact("Trust list", code=setup.trust_sha256))
    note = (
        "The long codes are SHA-256 hashes, which change if a single byte does. Anyone with the recordings "
        'and the verdicts file can repeat the examination with "tracecli verify".'
    )
    return Section("Record of the scan", [Facts(facts), Text(note, "small")])
