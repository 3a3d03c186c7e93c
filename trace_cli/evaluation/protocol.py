"""Evaluate a model on labelled clips, under one condition."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from trace_cli.corpora.clip import Clip
from trace_cli.corpora.splitting import some
from trace_cli.errors import TraceError
from trace_cli.evaluation.measures import measure
from trace_cli.evaluation.outcomes import Outcomes, judge_clips
from trace_cli.features.extraction import Extractor
from trace_cli.model.folder import Model
from trace_cli.verdicts.tracer import Tracer

EVALUATION_SCHEMA = 1


def evaluate_model(
    tracer: Tracer,
    extractor: Extractor,
    clips: Sequence[Clip],
    condition: str = "clean",
    progress: Callable[[int], Any] | None = None,
) -> tuple[dict[str, Any], Outcomes]:
    """The figures, ready for JSON, and the outcome of each clip."""
    features, outlines = extractor.extract_outlined([(clip.path, condition) for clip in clips], progress)
    failures = {i: f"{clips[i].path} ({reason})" for i, reason in features.failed.items()}
    if not len(features):
        raise TraceError(f"No clip holds readable speech: {some(list(failures.values()))}. Check the audio.")
    outcomes = judge_clips(tracer, features, outlines, clips)
    used = _used_hashes(tracer.model)
    fitted = sum(digest in used for digest in features.hashes)
    lost = [failure for i, failure in failures.items() if clips[i].kind != "nonspeech"]
    warnings = []
    if fitted:
        warnings.append(
            f"{fitted:,} of {len(clips):,} clips were used to fit or calibrate this model, so its figures "
            "are too good. Evaluate on clips that it has never seen."
        )
    if tracer.model.assumes_synthetic and outcomes.human.any():
        warnings.append("This model assumes synthetic input, so it calls every person synthetic.")
    if lost:
        warnings.append(f"{len(lost):,} clip(s) gave no speech, and count against the model: {some(lost)}.")
    result = {
        "model_sha256": tracer.model.sha256,
        "condition": condition,
        "scorer": tracer.scorer,
        "thresholds": asdict(tracer.thresholds),
        "assumes_synthetic": tracer.model.assumes_synthetic,
        "clips": {
            "all": len(clips),
            **{name: int(getattr(outcomes, name).sum()) for name in ("known", "unknown", "human")},
            "nonspeech": int((outcomes.kind == "nonspeech").sum()),
            "no_window": len(lost),
            "fitted_on": fitted,
        },
        "warnings": warnings,
        **measure(outcomes),
    }
    return result, outcomes


def _used_hashes(model: Model) -> set[str]:
    hashes = set(model.dev.sha256)
    if (table := model.folder / "clips.csv").is_file():
        with table.open(encoding="utf-8", newline="") as file:
            hashes |= {row.get("sha256") for row in csv.DictReader(file)}
    return hashes - {""}
