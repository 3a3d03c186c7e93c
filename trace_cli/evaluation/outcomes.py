"""What a model makes of each labelled clip, beside the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from trace_cli.corpora.clip import Clip
from trace_cli.evaluation.scenarios import FACTORS, is_kin, scenario_of, seen_labels
from trace_cli.features.extraction import Features
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdict import Finding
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


def judge_clips(tracer: Tracer, features: Features, clips: Sequence[Clip]) -> Outcomes:
    """`features` has a request for each clip. A clip with no window takes the worst score that it could."""
    settings = tracer.model.settings
    observed = _observe_clips(tracer.model, features)
    evidence = tracer.weigh(observed)
    scored = np.isin(np.arange(len(clips)), features.owner)
    judged = iter(tracer.judge(evidence))
    findings = [
        next(judged) if ok else Finding(verdict="no_speech" if features.failed[i] == "no speech" else "error")
        for i, ok in enumerate(scored)
    ]

    def column(items: Sequence[Any], name: str) -> np.ndarray:
        return np.array([getattr(item, name, None) or "" for item in items])

    def spread(values: np.ndarray, otherwise: Any) -> np.ndarray:
        full = np.full((len(clips), *values.shape[1:]), otherwise, values.dtype)
        full[scored] = values
        return full

    def best(names: Sequence[str], scores: np.ndarray) -> np.ndarray:
        return spread(np.array(names)[scores.argmax(1)], "")

    names = [source.name for source in tracer.sources]
    source, kind = column(clips, "source"), column(clips, "kind")
    known = np.isin(source, names) & (kind == "synthetic")
    return Outcomes(
        source=source,
        kind=kind,
        group=column(clips, "group"),
        subset=column(clips, "subset"),
        scenario=np.array([scenario_of(clip, tracer.sources) for clip in clips]),
        known=known,
        kin=np.array([is_kin(clip, tracer.sources) for clip in clips]),
        scored=scored,
        guess=np.where([bool(f.candidates) for f in findings], best(names, evidence.logits), ""),
        score=spread(tracer.scores(evidence), np.where(known, -np.inf, np.inf)),
        synthetic_score=None
        if tracer.model.assumes_synthetic
        else spread(evidence.synthetic, np.where(kind == "synthetic", -np.inf, np.inf)),
        log_lr=np.array([f.synthetic.log10_lr * math.log(10) if f.synthetic else 0.0 for f in findings]),
        verdict=column(findings, "verdict"),
        named=column(findings, "source"),
        channel=column(findings, "channel"),
        factors={
            name: FactorOutcomes(
                truth=column(clips, name),
                seen=np.isin(column(clips, name), list(seen_labels(tracer.sources, name))),
                guess=best(labels, evidence.factors[name])
                if (labels := settings.factors.get(name))
                else None,
                label=column([finding.factors.get(name) for finding in findings], "label"),
            )
            for name in FACTORS
        },
        factor_scores={
            name: spread(evidence.factors[name], np.nan) for name in FACTORS if name in evidence.factors
        },
        gate={name: spread(weights, np.nan) for name, weights in evidence.gate.items()},
        identities=observed.identities if scored.all() else spread(observed.identities, 0),
    )


def _observe_clips(model: Model, features: Features) -> Observed:
    """Pooled batch by batch, so that memory goes with the number of clips and not with their length."""
    starts = np.append(features.starts, len(features))
    cuts = [*range(0, len(features.starts), _CLIPS_PER_BATCH), len(features.starts)]
    parts = []
    for first, last in pairwise(cuts):
        rows = np.arange(starts[first], starts[last])
        batches = np.array_split(rows, math.ceil(len(rows) / _CLIPS_PER_BATCH))
        windows = Observed.join([model.observe_features(features.load(batch)) for batch in batches])
        parts.append(windows.pooled(starts[first:last] - starts[first]))
    return Observed.join(parts)
