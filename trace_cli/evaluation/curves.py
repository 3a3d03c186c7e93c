"""DET curves and score distributions, drawn without a display."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from trace_cli.metrics import det_points, eer
from trace_cli.writing import written_atomically

_PERCENTS = (0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95)


@contextmanager
def drawing(path: Path, title: str, size: tuple[float, float] = (6.5, 4.5)) -> Iterator[Figure]:
    """A figure that is saved on leaving, in the format of the suffix. A `$` in a name stays a `$`."""
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=size, dpi=130, layout="constrained")
        figure.suptitle(title, wrap=True)
        yield figure
        with written_atomically(path) as draft:
            figure.savefig(draft, format=path.suffix[1:])


def plot_det(
    path: Path,
    scores: np.ndarray,
    positive: np.ndarray,
    title: str,
    threshold: float | None = None,
    names: tuple[str, str] = ("known", "unknown"),
    beside: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Misses against false acceptances on normal-deviate axes. `names` are of the positives and the rest.

    `beside` holds other detectors' scores of the same clips.
    """
    low, high = _PERCENTS[0], _PERCENTS[-1]

    def shown(rates: np.ndarray) -> np.ndarray:
        return np.clip(100 * rates, low, 99.9)

    with drawing(path, title, (5.5, 5.5)) as figure:
        axes = figure.subplots()
        axes.plot([low, high], [low, high], ":", color="grey")
        for name, curve in {"": scores, **(beside or {})}.items():
            label = f"EER {eer(curve, positive):.1%} {name}".strip()
            axes.plot(*map(shown, det_points(curve, positive)), label=label, linewidth=2)
        if threshold is not None:
            false, miss = (scores[~positive] >= threshold).mean(), (scores[positive] < threshold).mean()
            label = f"at the threshold: {false:.1%} accepted, {miss:.1%} rejected"
            axes.plot(*np.minimum(shown(np.array([false, miss])), high), "o", label=label, clip_on=False)
        probit = (lambda percent: ndtri(np.clip(percent / 100, 1e-9, 1 - 1e-9)), lambda z: 100 * ndtr(z))
        axes.set(xlim=(low, high), xlabel=f"{names[1]} clips accepted (%)")
        axes.set(ylim=(low, high), ylabel=f"{names[0]} clips rejected (%)")
        axes.set_xscale("function", functions=probit)
        axes.set_yscale("function", functions=probit)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(_PERCENTS, [f"{percent:g}" for percent in _PERCENTS])
        axes.grid(alpha=0.3)
        axes.legend(loc="upper right")


def plot_scores(
    path: Path,
    scores: Mapping[str, np.ndarray],
    title: str,
    thresholds: Mapping[str, float] | None = None,
    axis: str = "score",
) -> None:
    """A histogram of each group's finite scores, with a line at each threshold that is near them."""
    groups = {name: finite for name, values in scores.items() if len(finite := values[np.isfinite(values)])}
    edges = np.histogram_bin_edges(np.concatenate([[], *groups.values()]), 40)
    with drawing(path, title) as figure:
        axes = figure.subplots()
        for name, values in groups.items():
            shares = np.histogram(values, edges)[0] * 100 / len(values)
            axes.stairs(shares, edges, fill=True, alpha=0.5, label=f"{name} ({len(values):,} clips)")
        for style, (name, value) in zip(("--", ":", "-."), (thresholds or {}).items(), strict=False):
            if abs(value - edges.mean()) <= 2 * np.ptp(edges):
                axes.axvline(value, color="black", linestyle=style, label=f"{name} {value:.3g}")
        axes.set(xlabel=axis, ylabel="share of the group (%)")
        if groups:
            axes.legend()
