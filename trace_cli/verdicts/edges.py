"""Where one part of a track gives way to the next, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

AT_SILENCE = 0.5  # windows keep this much around speech
BY_WINDOWS = 2.0  # where only whole windows tell, as between two sources
_NEAR = 12  # rows on each side that show what a part is like
_FREE = 2  # rows on each side through which an edge may move
_LEAST_STEP = 3.0  # in the score, to tell a mixture by
_CLEAR_STEP = 9.0
_BY_VOICE = 0.7  # its say, against the score's
_PURE = 0.1  # a share this close to 0 or 1 is noise
_REACH = 0.35  # seconds from which a pause draws an edge
_GAP = 0.3  # seconds between windows


class Rows(NamedTuple):
    times: np.ndarray  # [N, 2]: start and end
    scores: np.ndarray  # [N]
    voices: np.ndarray  # [N, V]; V is 0 if quarters only repeat their window's score


@dataclass(frozen=True)
class Edge:
    """The earlier part's end and the later one's start, which differ only across a pause."""

    end: float
    start: float
    uncertainty: float


def place_edge(rows: Rows, at: int, pauses: Sequence[float]) -> Edge:
    """Between two parts, of which the later begins at row `at`.

    A row that holds some of each lies between the two, about in proportion: in its score, and in its voice.
    """
    times, count = rows.times, len(rows.times)
    end, start = float(times[at - 1, 1]), float(times[at, 0])
    # Neither part gives up more than half of itself, so that its two edges never cross.
    free = np.arange(at - min(_FREE, (at + 1) // 2), at + min(_FREE, (count - at + 1) // 2))
    earliest, latest = (times[0, 0] + end) / 2, (start + times[-1, 1]) / 2
    shares, lengths = _later_shares(rows, at)[free], np.diff(times[free])[:, 0].clip(max=1)
    unclear = np.minimum(shares, 1 - shares) @ lengths
    uncertainty = AT_SILENCE + float(unclear) + _faintness(rows, at) if rows.voices.size else BY_WINDOWS
    if start - end >= _GAP:
        return Edge(end, start, uncertainty)
    edge = float(np.clip((end + start) / 2 + ((free >= at) - shares) @ lengths, earliest, latest))
    near = [pause for pause in pauses if abs(pause - edge) <= _REACH and earliest < pause < latest]
    edge = min(near, key=lambda pause: abs(pause - edge), default=edge)
    return Edge(edge, edge, uncertainty)


def _faintness(rows: Rows, at: int) -> float:
    """Seconds to add where the two parts score little apart, so that noise can pass for the edge."""
    step = abs(rows.scores[at:][:_NEAR].mean() - rows.scores[:at][-_NEAR:].mean())
    return float(np.clip(_CLEAR_STEP / max(step, 1.0) - 1, 0, 1.5))


def _later_shares(rows: Rows, at: int) -> np.ndarray:
    """[N]: how much of each row belongs to the later part."""
    sides = _core(np.arange(at)[::-1]), _core(np.arange(at, len(rows.scores)))
    before, after = (rows.scores[side].mean() for side in sides)
    shares = 1.0 * (np.arange(len(rows.scores)) >= at)
    if abs(after - before) >= _LEAST_STEP:
        shares = (rows.scores - before) / (after - before)
    if (by_voice := _by_voice(rows.voices, *sides)) is not None:
        shares += _BY_VOICE * (by_voice - shares)
    return ((shares - _PURE) / (1 - 2 * _PURE)).clip(0, 1)


def _core(rows: np.ndarray) -> np.ndarray:
    """A part's rows near an edge, given in order from it, but for its ends, which may be mixtures."""
    return rows[1:-1][:_NEAR] if len(rows) > 3 else rows


def _by_voice(voices: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """Where each row lies between one side's voice and the other's. No row is compared with itself."""
    if not voices.size or min(len(before), len(after)) < 2:
        return None
    centred = voices - (voices[before].mean(0) + voices[after].mean(0)) / 2

    def likeness(side: np.ndarray) -> np.ndarray:
        products = centred @ centred[side].T
        products[side, np.arange(len(side))] = np.nan
        return np.nanmean(products, 1)

    lean = likeness(after) - likeness(before)
    low, high = lean[before].mean(), lean[after].mean()
    return (lean - low) / (high - low) if high > low else None
