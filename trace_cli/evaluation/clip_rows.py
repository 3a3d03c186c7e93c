"""Each clip's result beside its labels, as rows of a table."""

from collections.abc import Iterator, Sequence

from trace_cli.corpora.clip import FACTORS, Clip
from trace_cli.evaluation.score_file import OtherScores
from trace_cli.verdict import Finding


def score_rows(
    clips: Sequence[Clip], findings: Sequence[Finding], others: Sequence[OtherScores] = ()
) -> Iterator[dict[str, object]]:
    """Every value of a finding is the one in `scan`'s record of that audio."""
    for i, (clip, finding) in enumerate(zip(clips, findings, strict=True)):
        synthetic = finding.synthetic
        row: dict[str, object] = {
            "path": str(clip.path),
            "true_source": clip.source,
            "true_kind": clip.kind,
            "verdict": finding.verdict,
            "reason": finding.reason,
            "source": finding.source,
            "best_guess": finding.candidates[0].source if finding.candidates else None,
            "score": finding.score,
            "threshold": finding.threshold,
            "synthetic_score": synthetic and synthetic.score,
            "log10_lr": synthetic and synthetic.log10_lr,
            "channel": finding.channel,
        }
        for name in dict.fromkeys([*FACTORS, *finding.factors]):
            factor = finding.factors.get(name)
            row |= {
                f"true_{name}": getattr(clip, name, None),
                name: factor and factor.label,
                f"{name}_best_guess": factor and factor.best_guess,
                f"{name}_score": factor and factor.score,
            }
        for place, other in enumerate(others, 1):
            row[f"against_{place}"] = float(other.scores[i]) if other.paired[i] else None
        yield row
