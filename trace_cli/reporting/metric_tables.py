"""The results of an evaluation as tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from trace_cli.metrics import DCF
from trace_cli.reporting.text import printable

Result = Mapping[str, Any]

_NAMES = {
    "fpr95": "FPR95",
    "eerc": "EERc",
    "ood_eer": "OOD EER",
    "auroc": "AUROC",
    "closed_set_f1": "closed-set F1",
    "detection_eer": "detection EER",
    "min_dcf": "minDCF",
    "cllr": "Cllr (bits)",
    **{f"{k}_shot_f1": f"{k}-shot F1" for k in (1, 3, 5)},
}
_PARTS = {
    "scenarios": ("Scenario", ("accuracy", "fpr95", "1_shot_f1", "5_shot_f1")),
    "kin": ("Unknown sources", ("fpr95", "eerc", "false_naming")),
    "subsets": ("Subset", ("accuracy", "fpr95", "eerc", "false_naming")),
    "human_corpora": ("Human corpus", ("human_false_alarm", "human_called_human", "inconclusive")),
}
_SOURCES = {
    "Known source": (("known",), ("accuracy", "known_named", "false_clearance", "5_shot_f1")),
    "Unknown source": (("unknown", "kin"), ("usual_guess", "fpr95", "false_naming", "5_shot_f1")),
}
_DETECTION = ("detection_eer", "min_dcf")
_COSTS = ("cllr", "min_dcf")  # not percentages
LEGEND = (
    "Figures are percentages, with 95% intervals over sources. FPR95: unknown clips accepted at 95% TPR.\n"
    "minDCF runs from 0 to 1, as in ASVspoof 5: {prior_synthetic:.0%} of speech is synthetic, clearing it "
    "costs {cost_clearing}, and accusing a person costs {cost_accusing}."
).format(**DCF)


def comparison_tables(results: Sequence[Result], width: int) -> Iterator[Table]:
    """Results side by side, as many to a table as fit."""
    step = max(1, (width - 30) // 21)
    for first in range(0, len(results), step):
        shown = results[first : first + step]
        columns = [_headline(result) for result in shown]
        rows = [[_name(key), *(_cell(key, c.get(key)) for c in columns)] for key in _measured(columns)]
        yield _table(["", *(f"{result['model']} ({result['condition']})" for result in shown)], rows)


def detail_tables(result: Result) -> Iterator[Table]:
    rows = [
        [_name(key), _cell(key, figure), _cell(key, figure.get("balanced")), _count(figure)]
        for key, figure in result["metrics"].items()
        if figure
    ]
    counts = ", ".join(f"{_name(name)} {count:,}" for name, count in result["clips"].items() if count)
    title = f"{result['model']} ({result['condition']}, {result['scorer']}). Clips: {counts}."
    yield _table(["Metric", "per clip", "sources equal", "clips/sources"], rows, title)
    for draw, by_k in result["k_shot"].items():
        yield from _grid(
            f"F1, {_name(draw)}", {f"K = {k}": f for k, f in by_k.items()}, ("all", "seen", "unseen", "gap")
        )
    for key, (heading, columns) in _PARTS.items():
        yield from _grid(heading, result[key], columns)
    yield from _grid("Detection in subset", result["subsets"], _DETECTION)
    yield from _grid("Mean gate weight", result["gate"], ("known", "unknown", "human"))
    for heading, (standings, columns) in _SOURCES.items():
        sources = {
            name + " (kin)" * (row["standing"] == "kin"): row
            for name, row in result["sources"].items()
            if row["standing"] in standings
        }
        yield from _grid(heading, sources, ("clips", *columns))
    if not result["assumes_synthetic"]:
        speech = {
            name: _called(row) for name, row in result["sources"].items() if row["standing"] != "nonspeech"
        }
        yield from _grid(
            "Detection of source", speech, ("clips", "called_synthetic", "called_human", *_DETECTION)
        )


def against_tables(result: Result) -> Iterator[Table]:
    """The model beside each other detector."""
    for other in result.get("against", ()):
        title = (
            f"{result['model']} against {other['file']} (column {other['column']}, higher is "
            f"{other['higher']}), on the {other['clips']['paired']:,} clips that both have."
        )
        rows = [
            [_name(key), *(_cell(key, figures[side]) for side in ("ours", "theirs", "difference"))]
            for key, figures in other["metrics"].items()
        ]
        yield _table(["Lower is better", "ours", "theirs", "ours less theirs"], rows, title)
        columns = list(product(_DETECTION, ("ours", "theirs")))
        rows = [
            [name, str(row["clips"]), *(_cell(key, row[side][key]) for key, side in columns)]
            for name, row in other["sources"].items()
        ]
        yield _table(["Source", "clips", *(f"{_name(key)}, {side}" for key, side in columns)], rows)


def _called(source: Result) -> Result:
    """People and systems in the same columns."""
    return {
        **source,
        "called_synthetic": source.get("synthetic_called_synthetic", source.get("human_false_alarm")),
        "called_human": source.get("human_called_human", source.get("false_clearance")),
    }


def _headline(result: Result) -> dict[str, Any]:
    figures = dict(result["metrics"])
    for draw, by_k in result["k_shot"].items():
        suffix = "" if draw == "random" else f", {_name(draw)}"
        figures |= {f"{k}-shot F1{suffix}": parts["all"] for k, parts in by_k.items()}
    return figures


def _measured(rows: Sequence[Result], keys: Iterable[str] | None = None) -> list[str]:
    return [key for key in keys or rows[0] if any(row.get(key) is not None for row in rows)]


def _grid(heading: str, rows: Mapping[str, Result], keys: Sequence[str]) -> Iterator[Table]:
    if keys := _measured(list(rows.values()), keys):
        cells = [[name, *(_cell(key, row.get(key)) for key in keys)] for name, row in rows.items()]
        yield _table([heading, *map(_name, keys)], cells)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> Table:
    table = Table(
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        title=Text(printable(title), "bold") or None,
        title_justify="left",
    )
    for i, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="right" if i else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _name(key: str) -> str:
    return _NAMES.get(key, key.replace("_", " "))


def _count(figure: Result) -> str:
    return f"{figure['clips']:,}/{figure['sources']}" if "clips" in figure else f"-/{figure['sources']}"


def _cell(key: str, figure: Result | float | str | None) -> str:
    if isinstance(figure, float):
        return f"{figure:.3f}" if key in _COSTS else f"{100 * figure:.1f}"
    if not isinstance(figure, Mapping):
        return "-" if figure is None else str(figure)
    value, low, high = (_cell(key, figure[part]) for part in ("value", "low", "high"))
    return value if figure["low"] is None else f"{value} [{low},{high}]"
