"""Choose a scorer and the error rates that its thresholds aim at."""

import csv
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

import numpy as np

from trace_cli.corpora.clip import FACTORS, Clip
from trace_cli.corpora.reading import list_corpus, read_corpus
from trace_cli.corpora.splitting import some, split_automatically
from trace_cli.errors import TraceError, UsageError
from trace_cli.library.excerpts import LeftOut, judge_files
from trace_cli.library.opening import as_model, calibrated_tracer, not_enrolled
from trace_cli.library.references import Progress, References
from trace_cli.library.store import Library
from trace_cli.model.devset import DevSet
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdicts.operating import Operating, count_clips, operating_point, roles
from trace_cli.verdicts.thresholds import Targets
from trace_cli.verdicts.tracer import Tracer

_EQUAL_ERROR_RATE = 0.05  # no rate is asked for there, so the default sets the fewest clips
_NOUNS = {"known": "clips of known sources", "unknown": "clips of unknown sources", "human": "human clips"}


@dataclass(frozen=True)
class Calibrated:
    """`before` is what scans used until now, measured on the same dev data as `after`."""

    before: Operating
    after: Operating
    targets: Targets
    warnings: list[str]
    library: Path
    tracer: Tracer = field(repr=False)


def calibrate(
    scorer: str | None = None,
    targets: Targets | None = None,
    dev: Path | str | None = None,
    *,
    model: str | Path | Model = "default",
    library: Path | str | None = None,
    progress: Progress | None = None,
) -> Calibrated:
    """Store `targets`, and any `dev` corpus, and make `scorer` the one that later scans use."""
    targets = targets or Targets()
    if not all(0 < rate < 1 for rate in asdict(targets).values() if not isinstance(rate, str)):
        raise UsageError("A rate is a fraction between 0 and 1, such as 0.05 for 5%.")
    model = as_model(model)
    references = References(Library.at(library), model, progress)
    old = calibrated_tracer(references)
    # A wrong scorer should be refused before a corpus is embedded.
    scorer = Tracer(model, scorer=scorer or old.scorer).scorer
    stored, warnings = None, list[str]()
    if dev:
        own, warnings = _own_dev(model, Path(dev), progress)
        _check_enough(_completed(model, own, np.zeros(len(own), bool))[0], targets, model, own=True)
        completed, notes = _completed(model, own, np.isin(own.sha256, list(_clips_behind(model))))
        stored, warnings = completed.to_bytes(), warnings + notes
    rows = not_enrolled(DevSet.from_bytes(stored) if stored else model.dev, references)
    _check_enough(rows, targets, model, own=dev is not None)
    tracer = Tracer(model, references.enrolled, scorer, targets=targets, dev=rows)
    before = operating_point(Tracer(model, references.enrolled, old.scorer, old.thresholds, dev=rows))
    after = operating_point(tracer)
    warnings += _unasked_cost(targets, after)
    with references.library.writing() as store:
        store.put_calibration(model.sha256, scorer, json.dumps(asdict(targets)), stored)
    return Calibrated(before, after, targets, warnings, references.library.file.parent, tracer)


def _unasked_cost(targets: Targets, after: Operating) -> list[str]:
    """A target for known sources puts no bound on false names."""
    named = after.rates.get("false_naming")
    if targets.naming == "false_naming" or not named or named.value <= Targets.rate:
        return []
    return [
        f"Scans may now give a wrong name to {named.value:.0%} of unknown systems' clips, "
        f"against {Targets.rate:.0%} by default. --false-naming bounds that."
    ]


def _check_enough(dev: DevSet, targets: Targets, model: Model, own: bool) -> None:
    rows = roles(dev, dev.truth)
    asked = {
        "false_naming": [("unknown", targets.rate, "--false-naming, or use --tpr")],
        "tpr": [("known", 1 - targets.rate, "--tpr")],
        "equal_error": [(role, _EQUAL_ERROR_RATE, "--equal-error") for role in ("known", "unknown")],
    }[targets.naming]
    needs = [(_NOUNS[role], rows[role], rate, option) for role, rate, option in asked]
    if not model.assumes_synthetic:
        needs.append((_NOUNS["human"], rows["human"], targets.human_false_alarm, "--human-false-alarm"))
        needs.append(
            ("synthetic clips", dev.kind == "synthetic", targets.false_clearance, "--false-clearance")
        )
    short = [
        f"An error rate of {rate * 100:g}% needs {needed:,} {noun}, and dev has {found:,}. Change {option}."
        for noun, among, rate, option in needs
        if (found := count_clips(dev, among)) < (needed := math.ceil(1 / rate - 1e-6))
    ]
    if short:
        more = "Or add clips to the corpus." if own else "Or give more clips with --dev."
        raise TraceError("\n".join(["Too few clips, so nothing was changed.", *short, more]))


def _own_dev(model: Model, corpus: Path, progress: Progress | None) -> tuple[DevSet, list[str]]:
    clips = _dev_clips(corpus)
    tracer = Tracer(model)  # what is stored must suit any library
    results = list(judge_files([clip.path for clip in clips], model, lambda _: tracer, progress))
    if failed := [f"{r.path} ({r.message})" for r in results if isinstance(r, LeftOut) and r.failed]:
        raise TraceError(
            f"Nothing was changed, because clips could not be read: {some(failed)}. Fix or drop them."
        )
    kept = {
        excerpt.sha256: (clip, Observed(evidence, excerpt.observed.pooled().identities))
        for clip, excerpt in zip(clips, results, strict=True)
        if not isinstance(excerpt, LeftOut) and (evidence := excerpt.judgement.evidence)
    }
    if not kept:
        raise TraceError(f"No clip of {corpus} holds speech, so nothing was changed.")
    lost = (
        f"Left out as repeats, or for too little speech: {len(clips) - len(kept):,} of {len(clips):,} clips."
    )
    return _labelled(model, kept), [lost] if len(kept) < len(clips) else []


def _completed(model: Model, own: DevSet, seen: np.ndarray) -> tuple[DevSet, list[str]]:
    """Less the clips that the model has `seen`, which score too well to set a safe threshold.

    The model's held-out clips stand in for any role that loses most of its clips so, or that has none.
    """
    notes = [f"Left out because the model was made with them: {seen.sum():,} clips."] if seen.any() else []
    given, borrowed = roles(own, own.truth), np.zeros(len(model.dev), bool)
    for role, rows in roles(model.dev, model.dev.truth).items():
        if rows.any() and 2 * (given[role] & seen).sum() >= given[role].sum():
            borrowed |= rows
            lack = "too few new" if given[role].any() else "no"
            notes.append(f"The corpus has {lack} {_NOUNS[role]}, so the model's own stand in for them.")
    return _joined([own[~seen], model.dev[borrowed]]), notes


def _dev_clips(corpus: Path) -> list[Clip]:
    """The dev split of a corpus that states its splits, and the whole of one that does not."""
    listed = list_corpus([corpus])
    unsplit = listed == split_automatically(listed, corpus if corpus.is_dir() else corpus.parent)
    return [clip for clip in read_corpus([corpus], None if unsplit else ["dev"]) if clip.kind != "nonspeech"]


def _clips_behind(model: Model) -> set[str]:
    if not (table := model.folder / "clips.csv").is_file():
        return set()
    with table.open(encoding="utf-8", newline="") as file:
        return {row["sha256"] for row in csv.DictReader(file)}


def _labelled(model: Model, kept: dict[str, tuple[Clip, Observed]]) -> DevSet:
    clips, column = (
        [clip for clip, _ in kept.values()],
        {s.name: i for i, s in enumerate(model.settings.sources)},
    )
    return DevSet(
        Observed.join([observed for _, observed in kept.values()]),
        truth=np.array([column.get(clip.source, -1) if clip.kind == "synthetic" else -1 for clip in clips]),
        condition=np.full(len(clips), "clean"),
        sha256=np.array(list(kept)),
        **{
            name: np.array([getattr(clip, name) or "" for clip in clips])
            for name in ("source", "kind", "group", *FACTORS)
        },
    )


def _joined(parts: Sequence[DevSet]) -> DevSet:
    labels = {f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(DevSet)[1:]}
    return DevSet(Observed.join([part.observed for part in parts]), **labels)
