"""Cut 16 kHz audio into speech windows, as a stream.

A window opens where sound rises above the background and keeps everything, pauses too, for up to four
seconds, or until a long pause. Each decision reads a span that the audio alone sets, so chunking cannot
change the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trace_cli.audio.activity import (
    FRAME,
    HOP,
    Samples,
    active_frames,
    band_energies,
    constant_run,
    leading_silence,
    smoothed,
)

SAMPLE_RATE = 16000
WINDOW_SECONDS = 4.0
WINDOWING_VERSION = 2
QUARTERS = 4  # of a window, each scored on the second of speech around it
LEVEL = 0.05  # RMS of every window

_WINDOW = int(WINDOW_SECONDS * SAMPLE_RATE)
_SECOND = SAMPLE_RATE
_LOOKAHEAD = _SECOND // 5
_CUT_RANGE = _SECOND // 2  # with the lookahead, this bounds a stream's delay
_MARGIN = _SECOND // 2  # weak sounds at the edges of speech do not rise above noise
_PAUSE = 9 * _SECOND // 10  # this long a pause ends a window
_PAUSE_DEPTH = 0.1  # its loudest frame's energy, against the loudest before it
_BREATH = _SECOND // 6  # the shortest pause in which a speaker is taken to change
_GLANCE = _SECOND // 10  # how often a pause is looked for
_HISTORY = 2 * _SECOND
_SHORTEST = _SECOND // 6
_FAINTEST = 1e-4  # peak: three steps of 16-bit audio


@dataclass(frozen=True)
class Place:
    """Where a window lies, and the middle of each pause in it, in seconds on the recording's timeline."""

    start: float
    end: float
    track: int = field(default=0, kw_only=True)
    pauses: Sequence[float] = field(default=(), kw_only=True, compare=False)

    @property
    def place(self) -> Place:
        return Place(self.start, self.end, track=self.track, pauses=self.pauses)

    def quarters(self, seconds: float) -> np.ndarray:
        """Edges of the quarters of the `seconds` that were judged, which may reach back before `start`."""
        return self.end - seconds / QUARTERS * np.arange(QUARTERS, -1, -1)


@dataclass(frozen=True)
class Window(Place):
    """Up to four seconds of speech, DC-free and at one level.

    Windows of one track never overlap in `start` and `end`, but the `samples` of a scrap that ends a long
    utterance reach back before `start`, so that there is enough to judge. `until` is `end` plus the pause
    that was waited through in case the speech went on.
    """

    samples: Samples
    until: float = 0.0


class Windower:
    """Push audio in pieces of any size; a window comes out at most 0.8 s of audio after its `until`."""

    def __init__(self, start: float = 0.0) -> None:
        # Positions count from the first sound, so that leading silence does not move the frame grid.
        self._origin = round(start * SAMPLE_RATE)
        self._started = False
        self._waiting: list[Samples] = []
        self._received = 0
        self._samples: Samples = np.empty(0, np.float32)
        self._energies: Samples = np.empty((0, 4), np.float32)
        self._base = 0  # position of _samples[0], and of the first frame
        self._cursor = 0
        self._earliest = 0  # no decision can be due before this much is received
        self._opened = False  # whether a window starts at the cursor
        self._previous = (0, -_WINDOW)

    def push(self, samples: Samples) -> list[Window]:
        windows = []
        for at in range(0, len(samples), 4 * _WINDOW):
            piece = np.array(samples[at : at + 4 * _WINDOW], np.float32)
            self._waiting.append(piece)
            self._received += len(piece)
            if self._received >= self._earliest and sum(map(len, self._waiting)) >= _GLANCE:
                windows += self._drain(_WINDOW + _LOOKAHEAD)
        return windows

    def finish(self) -> list[Window]:
        return self._drain(_SHORTEST)

    def _drain(self, needed: int) -> list[Window]:
        self._absorb()
        windows = []
        while horizon := self._horizon(needed):
            if window := self._step(horizon):
                windows.append(window)
        spent = max(0, min(self._cursor - _HISTORY - self._base, len(self._samples) - FRAME)) // HOP
        self._samples, self._energies = self._samples[spent * HOP :], self._energies[spent:]
        self._base += spent * HOP
        return windows

    def _absorb(self) -> None:
        self._samples = np.concatenate([self._samples, *self._waiting])
        self._waiting = []
        if not self._started and len(self._samples):
            silent = constant_run(self._samples)
            self._started = silent < len(self._samples)
            if not self._started:
                silent = max(0, silent - 2)  # enough for the next piece to see the run
            self._samples = self._samples[silent:]
            self._origin += silent
            self._received -= silent
        fresh = self._samples[len(self._energies) * HOP :]
        if len(fresh) >= FRAME:
            self._energies = np.concatenate([self._energies, band_energies(fresh)])

    def _audio(self, start: int, end: int) -> Samples:
        return self._samples[start - self._base : end - self._base]

    def _frames(self, start: int, end: int) -> tuple[np.ndarray, Samples]:
        """Centres and band energies of the frames that lie wholly within a span."""
        first = -(-(max(start, 0) - self._base) // HOP)
        last = max(first, (end - self._base - FRAME) // HOP + 1)
        return self._base + FRAME // 2 + HOP * np.arange(first, last), self._energies[first:last]

    def _active(self, horizon: int) -> np.ndarray:
        """Centres of the frames from the cursor on that stand above the background."""
        centres, energies = self._frames(self._cursor - _HISTORY, horizon)
        return centres[active_frames(energies) & (centres >= self._cursor)]

    def _horizon(self, needed: int) -> int | None:
        """How far the next decision may look: into the first long pause, or a little past a whole window."""
        furthest = min(self._cursor + _WINDOW + _LOOKAHEAD, self._received)
        centres, energies = self._frames(self._cursor, furthest)
        loud = self._cursor
        if len(centres) > (frames := _PAUSE // HOP):
            levels, ends = energies.sum(axis=1), centres[frames - 1 :] + FRAME // 2
            recent = sliding_window_view(levels, frames).max(axis=1)
            quiet = recent < _PAUSE_DEPTH * np.maximum.accumulate(levels)[frames - 1 :]
            for end in ends[quiet & (ends % _GLANCE < HOP)].tolist():
                if len(active := self._active(end)) and active[-1] <= end - _PAUSE:
                    return end
            loud = int(centres[levels >= _PAUSE_DEPTH * levels.max()].max(initial=loud))
        self._earliest = min(loud + _PAUSE, self._cursor + needed)
        return furthest if furthest - self._cursor >= needed else None

    def _step(self, horizon: int) -> Window | None:
        """Move the cursor to the next onset, or past the window that starts at it."""
        start, active = self._cursor, self._active(horizon)
        opened, self._opened = self._opened, False
        if not len(active) or (not opened and active[0] > start + 3 * _SECOND):
            self._cursor += 2 * _SECOND
            return None
        if not opened:
            onset = max(start, int(active[0]) - _MARGIN)
            self._cursor = onset + leading_silence(self._audio(onset, min(onset + _SECOND, horizon)))
            if self._cursor > start:
                self._opened = True
                return None
        cut = min(start + _WINDOW, horizon)
        if active[-1] > cut + _LOOKAHEAD // 2:
            centres, energies = self._frames(cut - _CUT_RANGE, cut)
            cut = int(centres[smoothed(energies).sum(axis=1).argmin()])
        self._cursor = cut
        active = active[active < cut]
        if len(active) < 3:
            return None
        end = min(cut, int(active[-1]) + _MARGIN)
        end = max(start + 1, end - constant_run(self._audio(start, end)[::-1]))
        end -= leading_silence(self._audio(max(start, end - _SECOND), end)[::-1])
        pauses = ((active[1:] + active[:-1]) // 2)[np.diff(active) >= _BREATH]
        return self._window(start, end, cut, pauses) if end - start >= _SHORTEST else None

    def _window(self, start: int, end: int, until: int, pauses: np.ndarray) -> Window | None:
        first = start
        if end - start < _SECOND and start - self._previous[1] < _MARGIN:
            first = max(self._previous[0], end - _HISTORY)
        # Judged without its edges, a tone or a hiss that merely starts and stops is steady.
        if not active_frames(self._frames(first + HOP, end - HOP)[1]).any():
            return None
        samples = self._audio(first, end)
        samples = samples - samples.mean()
        if np.abs(samples).max() < _FAINTEST:
            return None
        samples *= LEVEL / np.sqrt(np.mean(samples * samples))
        self._previous = (start, end)
        times = [
            (self._origin + position) / SAMPLE_RATE for position in (start, end, until, *pauses.tolist())
        ]
        return Window(times[0], times[1], samples, until=times[2], pauses=times[3:])


def speech_windows(samples: Samples) -> list[Window]:
    windower = Windower()
    return windower.push(samples) + windower.finish()
