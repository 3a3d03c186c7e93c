"""The plots of one model under one condition."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from sklearn.manifold import TSNE

from trace_cli.evaluation.curves import drawing, plot_det, plot_scores
from trace_cli.evaluation.measures import standings
from trace_cli.evaluation.outcomes import Outcomes
from trace_cli.evaluation.score_file import OtherScores
from trace_cli.reporting.text import printable
from trace_cli.verdicts.tracer import Tracer

_LABELS_SHOWN = 10
_POINTS_SHOWN = 1500


def plot_all(folder: Path, o: Outcomes, tracer: Tracer, title: str) -> None:
    """Writes those that the model and the clips allow."""
    groups, limits = standings(o), tracer.thresholds
    if o.known.any() and o.unknown.any():
        rows = o.synthetic
        plot_det(folder / "det-source.png", o.score[rows], o.known[rows], title, limits.source)
    scores = {name: o.score[groups[name]] for name in ("known", "unknown")}
    plot_scores(folder / "scores-source.png", scores, title, {"τ": limits.source}, f"{tracer.scorer} score")
    if o.synthetic_score is not None:
        scores = {name: o.synthetic_score[rows] for name, rows in groups.items()}
        lines = {"synthetic from": limits.synthetic, "human up to": limits.human}
        plot_scores(folder / "scores-synthetic.png", scores, title, lines, "synthetic score")
        if o.human.any() and o.synthetic.any():
            rows, names = o.human | o.synthetic, ("synthetic", "human")
            path = folder / "det-synthetic.png"
            plot_det(path, o.synthetic_score[rows], o.synthetic[rows], title, limits.synthetic, names)
    if o.synthetic.any():
        _confusion(folder / "confusion.png", o, [source.name for source in tracer.sources], title)
    if o.gate:
        _gate(folder / "gate.png", o, title)
    if o.factor_scores and (o.synthetic & o.scored).sum() > 2:
        _factors(folder / "factors.png", o, title)


def plot_against(path: Path, o: Outcomes, other: OtherScores, title: str) -> None:
    """The two detectors' DET curves, on the clips that both scored."""
    assert o.synthetic_score is not None
    rows, names = other.paired, ("synthetic", "human")
    beside = {f"({printable(other.file.path.name)})": other.synthetic_score[rows]}
    plot_det(path, o.synthetic_score[rows], o.synthetic[rows], title, names=names, beside=beside)


def _confusion(path: Path, o: Outcomes, names: list[str], title: str) -> None:
    known, unknown = np.unique(o.source[o.known]), np.unique(o.source[o.unknown])
    rows, columns = [*known, *unknown], [*known, *sorted(set(names) - set(known))]
    shares = [
        [100 * (guesses == c).mean() for c in columns] for guesses in (o.guess[o.source == r] for r in rows)
    ]
    margin = 0.07 * max(map(len, rows + columns))
    with drawing(path, title, (3 + margin + 0.17 * len(columns), 1.5 + margin + 0.17 * len(rows))) as figure:
        axes = figure.subplots()
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        axes.axhline(len(known) - 0.5, color="black")
        axes.set_xticks(range(len(columns)), list(map(printable, columns)), rotation=90, fontsize=7)
        axes.set_yticks(range(len(rows)), list(map(printable, rows)), fontsize=7)
        axes.set(xlabel="best guess, ignoring τ", ylabel="true source (unknown ones below the line)")
        figure.colorbar(image, label="share of the source's clips (%)", shrink=0.6)


def _gate(path: Path, o: Outcomes, title: str) -> None:
    groups = {name: rows for name, rows in standings(o).items() if rows.any()}
    with drawing(path, title, (1 + 3 * len(o.gate), 4)) as figure:
        panels = figure.subplots(1, len(o.gate), squeeze=False, sharey=True)[0]
        for axes, (branch, weights) in zip(panels, o.gate.items(), strict=True):
            axes.boxplot([weights[rows] for rows in groups.values()], tick_labels=list(groups))
            axes.set(title=branch, ylim=(-0.02, 1.02))
        panels[0].set_ylabel("gate weight")


def _factors(path: Path, o: Outcomes, title: str) -> None:
    """A factor's scores are a clip's coordinates along that factor's prototypes.

    The prototypes are close to orthogonal, so a linear projection would show only two of them.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(o.synthetic & o.scored))[:_POINTS_SHOWN]
    layout = TSNE(perplexity=min(30, len(rows) / 3), max_iter=400, init="random", random_state=0)
    caption = f"{title}\nt-SNE; circles: known sources; crosses: unknown ones"
    with drawing(path, caption, (6.5 * len(o.factor_scores), 5)) as figure:
        panels = figure.subplots(1, len(o.factor_scores), squeeze=False)[0]
        for axes, (name, scores) in zip(panels, o.factor_scores.items(), strict=True):
            factor = o.factors[name]
            labels = np.where(factor.seen[rows], factor.truth[rows], "")
            _scatter(axes, layout.fit_transform(scores[rows]), labels, o.known[rows])
            axes.set(title=name, xticks=[], yticks=[])


def _scatter(axes: Axes, points: np.ndarray, labels: np.ndarray, known: np.ndarray) -> None:
    names, counts = np.unique(labels[labels != ""], return_counts=True)
    shown = names[np.argsort(-counts, kind="stable")[:_LABELS_SHOWN]]
    layers = [("other", ~np.isin(labels, shown), colormaps["Greys"](0.2))]
    layers += [(printable(name), labels == name, colormaps["tab10"](i)) for i, name in enumerate(shown)]
    handles = []
    for _, rows, colour in layers:
        (x, y), (u, v) = points[rows & known].T, points[rows & ~known].T
        handles.append(axes.scatter(x, y, s=14, color=colour, alpha=0.7, linewidths=0))
        axes.scatter(u, v, s=18, color=colour, marker="x", linewidths=0.8)
    axes.legend(handles, [name for name, *_ in layers], loc="upper left", bbox_to_anchor=(1, 1), fontsize=7)
