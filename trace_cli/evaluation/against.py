"""A model beside another detector, on the clips that both have."""

from collections import Counter
from typing import Any

from trace_cli.evaluation.detection import Detector
from trace_cli.evaluation.outcomes import Outcomes
from trace_cli.evaluation.score_file import OtherScores


def compare_detectors(outcomes: Outcomes, other: OtherScores) -> dict[str, Any]:
    """Ready for JSON. A clip that the model could not score still counts against it."""
    assert outcomes.synthetic_score is not None
    ours = Detector(outcomes, outcomes.synthetic_score, other.paired)
    theirs = Detector(outcomes, other.synthetic_score, other.paired)
    figures = {"ours": ours.figures(), "theirs": theirs.figures(), "difference": ours.differences(theirs)}
    sources = {"ours": ours.by_source(), "theirs": theirs.by_source()}
    counts = Counter(outcomes.source[other.paired].tolist())
    return {
        "file": str(other.file.path),
        "column": other.column,
        "higher": other.file.higher,
        "clips": other.counts,
        "warnings": other.warnings,
        "metrics": {key: {side: figures[side][key] for side in figures} for key in figures["ours"]},
        "sources": {
            name: {"clips": counts[name], **{side: sources[side][name] for side in sources}}
            for name in sources["ours"]
        },
    }
