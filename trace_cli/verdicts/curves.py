"""A track's synthetic score for each second, as records carry it."""

import numpy as np

from trace_cli.verdict import Curve

STEP = 1.0
_LONGEST_GAP = 60  # steps without speech; then another curve begins, so that silence takes no room


class Plotter:
    def __init__(self) -> None:
        self._sums: dict[int, list[float]] = {}  # by step: score × seconds, and seconds

    def add(self, starts: np.ndarray, ends: np.ndarray, scores: np.ndarray) -> None:
        """Stretches of a step or less, each counted in the one or two steps that it lies in."""
        for start, end, score in zip(starts.tolist(), ends.tolist(), scores.tolist(), strict=True):
            for step in range(int(start / STEP), int(end / STEP) + 1):
                if (seconds := min(end, (step + 1) * STEP) - max(start, step * STEP)) > 0.01:
                    sums = self._sums.setdefault(step, [0.0, 0.0])
                    sums[0] += score * seconds
                    sums[1] += seconds

    def curves(self, track: int, threshold: float) -> list[Curve]:
        curves: list[Curve] = []
        last = None
        for step, (total, seconds) in sorted(self._sums.items()):
            if last is None or step - last > _LONGEST_GAP:
                curves.append(
                    Curve(track=track, start=step * STEP, step=STEP, threshold=threshold, scores=[])
                )
                last = step - 1
            curves[-1].scores.extend([*[None] * (step - last - 1), round(total / seconds, 1)])
            last = step
        return curves
