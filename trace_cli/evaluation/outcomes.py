"""What a model makes of each labelled clip, beside the truth."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from trace_cli.audio.outline import Outline
from trace_cli.corpora.clip import FACTORS, Clip
from trace_cli.evaluation.embeddings import speech_rows
from trace_cli.evaluation.scenarios import is_kin, scenario_of, seen_labels
from trace_cli.features.extraction import Features
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdict import Finding
from trace_cli.verdicts.concluding import judge_recording
from trace_cli.verdicts.timeline import Timeline
from trace_cli.verdicts.tracer import Tracer

_CLIPS_PER_BATCH = 128


@dataclass(frozen=True)
class FactorOutcomes:
    truth: np.ndarray
    seen: np.ndarray  # one of the model's sources has the true label
    guess: np.ndarray | None  # None from a model that reads no such factor
    label: np.ndarray


@dataclass(frozen=True)
class Outcomes:
    """Arrays [N] with a row for every clip. A label that is not known, or not given, is empty."""

    findings: list[Finding]
    source: np.ndarray
    kind: np.ndarray
    group: np.ndarray
    subset: np.ndarray
    scenario: np.ndarray
    known: np.ndarray
    kin: np.ndarray
    scored: np.ndarray  # False for a clip that gave no window
    guess: np.ndarray
    score: np.ndarray
    synthetic_score: np.ndarray | None  # None from a model that assumes synthetic input
    log_lr: np.ndarray
    verdict: np.ndarray
    named: np.ndarray
    channel: np.ndarray
    factors: dict[str, FactorOutcomes]
    factor_scores: dict[str, np.ndarray]  # [N, labels]
    gate: dict[str, np.ndarray]
    identities: np.ndarray  # [N, I]

    @property
    def synthetic(self) -> np.ndarray:
        return self.kind == "synthetic"

    @property
    def human(self) -> np.ndarray:
        return self.kind == "human"

    @property
    def unknown(self) -> np.ndarray:
        return self.synthetic & ~self.known


def judge_clips(
    tracer: Tracer, features: Features, outlines: Sequence[Outline | None], clips: Sequence[Clip]
) -> Outcomes:
    """`features` has a request for each clip. A clip with no window takes the worst score that it could."""
    findings, pooled = [], []
    observations = _observe_clips(tracer.model, features)
    for outline in outlines:
        if outline is None:
            findings.append(Finding(verdict="error"))
            continue
        timeline = Timeline(tracer)
        if outline.places:
            windows = next(observations)
            timeline.add(outline.places, tracer.weigh(windows))
            pooled.append(windows[speech_rows(windows)].pooled())
        findings.append(judge_recording(timeline, outline.info).finding)
    # What a finding does not hold comes from the clip's speech as a whole.
    observed = Observed.join(pooled)
    evidence = tracer.weigh(observed)
    scored = np.isin(np.arange(len(clips)), features.owner)

    def column(items: Sequence[Any], name: str) -> np.ndarray:
        return np.array([getattr(item, name, None) or "" for item in items])

    def spread(values: np.ndarray, otherwise: Any) -> np.ndarray:
        full = np.full((len(clips), *values.shape[1:]), otherwise, values.dtype)
        full[scored] = values
        return full

    def scores(reported: list[float | None], whole: np.ndarray, positive: np.ndarray) -> np.ndarray:
        values = np.array(reported, float)
        return np.where(np.isnan(values), spread(whole, np.where(positive, -np.inf, np.inf)), values)

    def factor(name: str) -> FactorOutcomes:
        truth, given = column(clips, name), [finding.factors.get(name) for finding in findings]
        return FactorOutcomes(
            truth=truth,
            seen=np.isin(truth, list(seen_labels(tracer.sources, name))),
            guess=column(given, "best_guess") if name in tracer.model.settings.factors else None,
            label=column(given, "label"),
        )

    names = [source.name for source in tracer.sources]
    source, kind = column(clips, "source"), column(clips, "kind")
    known = np.isin(source, names) & (kind == "synthetic")
    return Outcomes(
        findings=findings,
        source=source,
        kind=kind,
        group=column(clips, "group"),
        subset=column(clips, "subset"),
        scenario=np.array([scenario_of(clip, tracer.sources) for clip in clips]),
        known=known,
        kin=np.array([is_kin(clip, tracer.sources) for clip in clips]),
        scored=scored,
        guess=np.array([f.candidates[0].source if f.candidates else "" for f in findings]),
        score=scores([f.score for f in findings], tracer.scores(evidence), known),
        synthetic_score=None
        if tracer.model.assumes_synthetic
        else scores(
            [f.synthetic.score if f.synthetic else None for f in findings],
            evidence.synthetic,
            kind == "synthetic",
        ),
        log_lr=np.array([f.synthetic.log10_lr * math.log(10) if f.synthetic else 0.0 for f in findings]),
        verdict=column(findings, "verdict"),
        named=column(findings, "source"),
        channel=column(findings, "channel"),
        factors={name: factor(name) for name in FACTORS},
        factor_scores={
            name: spread(evidence.factors[name], np.nan) for name in FACTORS if name in evidence.factors
        },
        gate={name: spread(weights, np.nan) for name, weights in evidence.gate.items()},
        identities=observed.identities if scored.all() else spread(observed.identities, 0),
    )


def _observe_clips(model: Model, features: Features) -> Iterator[Observed]:
    """The windows of each clip that has any. Only a batch of clips is in memory at a time."""

    def observe(rows: Sequence[int]) -> Observed:
        return model.observe_features(features.load(rows))

    starts = np.append(features.starts, len(features))
    for first in range(0, len(features.starts), _CLIPS_PER_BATCH):
        edges = starts[first : first + _CLIPS_PER_BATCH + 1]
        rows = range(edges[0], edges[-1])
        parts = [rows[i : i + _CLIPS_PER_BATCH] for i in range(0, len(rows), _CLIPS_PER_BATCH)]
        windows = Observed.join(
            [each for part in parts for each in model.branches.batcher.run(observe, part)]
        )
        yield from (windows[start:end] for start, end in pairwise(edges - edges[0]))
