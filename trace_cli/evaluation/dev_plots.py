"""The dev scores on which a tracer's thresholds were set."""

from pathlib import Path

from trace_cli.evaluation.curves import plot_det, plot_scores
from trace_cli.verdicts.operating import roles
from trace_cli.verdicts.tracer import Tracer


def plot_dev(folder: Path, tracer: Tracer) -> None:
    evidence, truth = tracer.dev_evidence()
    rows, scores, limits = roles(tracer.dev, truth), tracer.scores(evidence), tracer.thresholds
    known, synthetic = rows["known"], rows["known"] | rows["unknown"]
    title = f"{tracer.model.settings.name} on dev data, counting each degraded copy"
    groups = {name: scores[rows[name]] for name in ("known", "unknown")}
    plot_scores(folder / "scores-source.png", groups, title, {"τ": limits.source}, f"{tracer.scorer} score")
    if known.any() and rows["unknown"].any():
        plot_det(folder / "det-source.png", scores[synthetic], known[synthetic], title, limits.source)
    if not tracer.model.assumes_synthetic:
        ratios, speech = evidence.synthetic, synthetic | rows["human"]
        groups = {name: ratios[among] for name, among in rows.items()}
        lines = {"synthetic from": limits.synthetic, "human up to": limits.human}
        plot_scores(folder / "scores-synthetic.png", groups, title, lines, "synthetic score")
        path, names = folder / "det-synthetic.png", ("synthetic", "human")
        plot_det(path, ratios[speech], synthetic[speech], title, limits.synthetic, names)
