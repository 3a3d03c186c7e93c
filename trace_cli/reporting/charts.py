"""A card's two charts. Across, everything is placed in percent, so that text keeps its size at any width."""

import base64
import math
from bisect import bisect_left
from itertools import pairwise

from trace_cli.reporting.blocks import TONES, Figure
from trace_cli.reporting.measured import Crowd
from trace_cli.reporting.wording import clock
from trace_cli.verdict import SYNTHETIC_OUTCOMES, Curve, Segment, Span, Synthetic

_INK, _SOFT, _LINE = "#1c2430", "#586374", "#d8dde5"
_MACHINE, _PERSON = TONES["mixed"], TONES["human"]
_PICTURE, _CURVE, _BAR = 84, 76, 20  # heights
_COLUMNS, _BINS = 400, 40


def timeline(
    start: float, end: float, parts: list[Segment | Span], curves: list[Curve], spectrogram: bytes | None
) -> Figure:
    """One track: its spectrogram, its scores against their threshold, and its parts, on one time axis."""

    def across(seconds: float) -> float:
        return 100 * min(max((seconds - start) / (end - start), 0), 1)

    drawn, shown, y = [], [], 0
    if spectrogram:
        data = base64.b64encode(spectrogram).decode()
        drawn += [
            f'<image width="100%" height="{_PICTURE}" preserveAspectRatio="none" '
            f'href="data:image/jpeg;base64,{data}"/>',
            _box(0, 100, 0, _PICTURE, "none", _LINE),
        ]
        shown.append("a spectrogram")
        y += _PICTURE + 4
    if curves:
        drawn += _scores(start, end, curves, y)
        shown.append("scores against their threshold")
        y += _CURVE + 4
    drawn.append(_box(0, 100, y, _BAR, "#f4f6f9"))
    # What is flagged or unjudged goes on top, since a short part is drawn wider than it is.
    for part in sorted(parts, key=lambda p: not isinstance(p, Segment) or p.verdict in SYNTHETIC_OUTCOMES):
        drawn += _part(part, across(part.start), across(part.end), y)
    for part in parts:
        if isinstance(part, Segment) and part.verdict in SYNTHETIC_OUTCOMES:
            for edge, doubt in ((part.start, part.start_uncertainty), (part.end, part.end_uncertainty)):
                if doubt:
                    drawn.append(_box(across(edge - doubt), across(edge + doubt), y + _BAR + 1, 3, _INK))
    y += _BAR + 17
    for quarter, anchor in enumerate(["start", "middle", "middle", "middle", "end"]):
        drawn.append(_label(clock(start + (end - start) * quarter / 4), 25 * quarter, y, _SOFT, anchor))
    return Figure(
        "".join(drawn), y + 4, f"Over time: {', '.join([*shown, 'what each part was judged to be'])}"
    )


def _part(part: Segment | Span, left: float, right: float, y: int) -> list[str]:
    outcome = part.verdict if isinstance(part, Segment) else "unjudged"
    ink, wash = TONES[outcome]
    flagged = outcome in SYNTHETIC_OUTCOMES
    word = "synthetic" if flagged else "not judged" if outcome == "unjudged" else outcome.replace("_", " ")
    left = min(left, 99.6)
    drawn = [_box(left, max(right, left + 0.4), y, _BAR, ink if flagged else wash, ink)]
    if right - left > 2.2 * len(word):  # it fits on a telephone's screen
        drawn.append(_label(word, (left + right) / 2, y + 14, "#fff" if flagged else ink, "middle"))
    return drawn


def _scores(start: float, end: float, curves: list[Curve], y: int) -> list[str]:
    """Where a column holds several scores it reaches to both extremes, so that no brief one is lost."""
    highs, lows = [0.0] * _COLUMNS, [0.0] * _COLUMNS
    scale = _COLUMNS / (end - start)
    for curve in curves:
        for index, score in enumerate(curve.scores):
            if score is not None:
                left = (curve.start + index * curve.step - start) * scale
                first = min(round(left), _COLUMNS - 1)
                last = min(max(round(left + curve.step * scale), first + 1), _COLUMNS)
                for column in range(max(first, 0), last):
                    highs[column] = max(highs[column], score - curve.threshold)
                    lows[column] = min(lows[column], score - curve.threshold)
    middle = _CURVE // 2
    unit = (middle - 15) / (max(*highs, -min(lows)) or 1)
    return [
        _box(0, 100, y, _CURVE, "none", _LINE),
        _steps([unit * high for high in highs], y + middle, _MACHINE[0]),
        _steps([unit * low for low in lows], y + middle, _PERSON[0]),
        _box(0, 100, y + middle, 1, _INK),
        _label("above the line: more like a machine", 0.7, y + 12, _MACHINE[0]),
        _label("below the line: more like a person", 0.7, y + _CURVE - 4, _PERSON[0]),
    ]


def placement(synthetic: Synthetic, people: Crowd, machines: Crowd) -> Figure:
    """Both crowds' scores, over the three zones that the thresholds make, and the recording among them."""
    low = min(people.scores[len(people.scores) // 100], machines.scores[len(machines.scores) // 100])
    high = max(
        people.scores[-1 - len(people.scores) // 100], machines.scores[-1 - len(machines.scores) // 100]
    )
    width = high - low or 1

    def across(score: float) -> float:
        return min(max(100 * (score - low) / width, 0), 100)

    top, row = 20, 34
    bottom, lower, upper = top + 2 * row, across(synthetic.human_threshold), across(synthetic.threshold)
    drawn = [
        _box(left, right, top, 2 * row, TONES[outcome][1])
        for outcome, left, right in (
            ("human", 0, lower),
            ("inconclusive", lower, upper),
            ("mixed", upper, 100),
        )
    ]
    edges = [-math.inf, *(low + width * n / _BINS for n in range(1, _BINS)), math.inf]
    for crowd, base, (ink, _) in ((people, top + row, _PERSON), (machines, bottom, _MACHINE)):
        counts = [b - a for a, b in pairwise(bisect_left(crowd.scores, edge) for edge in edges)]
        drawn.append(_steps([(row - 5) * count / max(counts) for count in counts], base, ink))
    here = min(max(across(synthetic.score), 0.4), 99.6)
    anchor = "start" if here < 18 else "end" if here > 82 else "middle"
    drawn += [
        _label("people", 98, top + 14, _PERSON[0], "end"),
        _label("machines", 2, top + row + 16, _MACHINE[0]),
        _box(here - 0.2, here + 0.2, top - 5, 2 * row + 5, _INK, "#fff"),
        _label("this recording", here, top - 8, _INK, anchor),
        _label("called human", 0, bottom + 14, _PERSON[0]),
        _label("called synthetic", 100, bottom + 14, _MACHINE[0], "end"),
    ]
    if 32 < (lower + upper) / 2 < 60:
        drawn.append(_label("in doubt", (lower + upper) / 2, bottom + 14, TONES["inconclusive"][0], "middle"))
    return Figure("".join(drawn), bottom + 19, "This recording's score among those of people and machines")


def _steps(heights: list[float], base: int, ink: str) -> str:
    """Columns of equal width across the whole chart, rising from `base`. None but 0 is too low to see."""
    levels = [0, *(-int(math.copysign(math.ceil(abs(height)), height)) for height in heights), 0]
    path = "".join(f"H{x}V{now}" for x, (before, now) in enumerate(pairwise(levels)) if now != before)
    return (
        f'<svg y="{base - 50}" width="100%" height="100" viewBox="0 -50 {len(heights)} 100" '
        f'preserveAspectRatio="none"><path d="M0 0{path}Z" fill="{ink}" opacity=".7"/></svg>'
    )


def _box(left: float, right: float, y: int, height: int, fill: str, stroke: str = "none") -> str:
    return (
        f'<rect x="{left:.2f}%" y="{y}" width="{max(right - left, 0):.2f}%" height="{height}" '
        f'fill="{fill}" stroke="{stroke}"/>'
    )


def _label(text: str, x: float, y: int, ink: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}%" y="{y}" fill="{ink}" text-anchor="{anchor}">{text}</text>'
