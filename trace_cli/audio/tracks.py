"""Window each channel of each stream, and keep one copy of speech that several channels share.

Nothing is mixed down: a mix cancels inverted stereo, and blends the two parties of a call.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from trace_cli.audio.activity import HOP, Samples
from trace_cli.audio.blocks import decode
from trace_cli.audio.info import AudioError, AudioInfo, Track
from trace_cli.audio.messages import Reading
from trace_cli.audio.passage import within_passage
from trace_cli.audio.windows import SAMPLE_RATE, Window, Windower

_KEPT = 8 * SAMPLE_RATE  # more than a window, and the wait for it
_SAME_SOUND = 0.8  # correlation of envelopes
# The first channel nearly as loud as the loudest is used. Between these ratios both are kept, since
# channels are cut at different places and a single threshold could drop the speech from both.
_YIELDS_BELOW, _LEADS_ABOVE = 0.3, 0.36


class Recording:
    """Reads `file` once, in flat memory. `info` is complete when `windows()` is exhausted.

    Tracks are numbered in the order in which they first hold speech; `info.tracks` says where each is.
    """

    def __init__(self, file: BinaryIO, reading: Reading | None = None) -> None:
        self._file, self._reading = file, reading or Reading()
        self.info = AudioInfo()

    def windows(self) -> Iterator[Window]:
        windowers: dict[int, ChannelWindower] = {}
        blocks, longest = decode(self._file, self.info, self._reading), self._reading.longest
        for block in within_passage(blocks, self.info, self._reading):
            if longest and max(self.info.seconds, self.info.declared_seconds or 0) > longest:
                raise AudioError("over_limit", f"It lasts over {longest:g} s, the limit. Send parts.")
            windower, channels = windowers.get(block.stream), block.samples.shape[1]
            if windower is None or (windower.position, windower.channels) != (block.position, channels):
                if windower:
                    yield from self._numbered(block.stream, windower.finish())
                windower = windowers[block.stream] = ChannelWindower(channels, block.position)
            yield from self._numbered(block.stream, windower.push(block.samples))
        for stream, windower in windowers.items():
            yield from self._numbered(stream, windower.finish())

    def _numbered(self, stream: int, found: list[tuple[int, Window]]) -> Iterator[Window]:
        for channel, window in found:
            track = Track(stream, channel)
            if track not in self.info.tracks:
                self.info.tracks.append(track)
            self.info.speech_seconds += window.end - window.start
            yield replace(window, track=self.info.tracks.index(track))


class ChannelWindower:
    """A `Windower` for [time, channels]. Results are (channel, window), in order of their start."""

    def __init__(self, channels: int, position: int) -> None:
        self.channels = channels
        self.position = position
        self._windowers = [Windower(position / SAMPLE_RATE)]  # one for all, until the channels differ
        self._recent: list[Samples] = []
        self._recent_length = 0

    def push(self, samples: Samples) -> list[tuple[int, Window]]:
        self.position += len(samples)
        if len(self._windowers) < self.channels and (samples[:, 1:] != samples[:, :1]).any():
            self._windowers = [deepcopy(self._windowers[0]) for _ in range(self.channels)]
        if self.channels > 1:
            while self._recent and self._recent_length - len(self._recent[0]) >= _KEPT:
                self._recent_length -= len(self._recent.pop(0))
            self._recent.append(samples)
            self._recent_length += len(samples)
        return self._distinct([each.push(samples[:, n]) for n, each in enumerate(self._windowers)])

    def finish(self) -> list[tuple[int, Window]]:
        return self._distinct([each.finish() for each in self._windowers])

    def _distinct(self, by_channel: list[list[Window]]) -> list[tuple[int, Window]]:
        found = [(channel, window) for channel, windows in enumerate(by_channel) for window in windows]
        if len(by_channel) == 1 or not found:
            return found
        recent = np.concatenate([piece.T for piece in self._recent], axis=1)
        kept = []
        for channel, window in sorted(found, key=lambda pair: pair[1].start):
            end = round(window.end * SAMPLE_RATE) - (self.position - self._recent_length)
            length = len(window.samples) // HOP * HOP
            if not _is_copy(recent[:, end - length : end], channel):
                kept.append((channel, window))
        return kept


def _is_copy(samples: Samples, channel: int) -> bool:
    """Whether another channel of [channels, time] holds the same sound and has the better claim to it."""
    envelopes = samples.reshape(len(samples), -1, HOP).std(axis=2).astype(np.float64)
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    levels = np.linalg.norm(envelopes, axis=1)
    same = envelopes @ envelopes[channel] > _SAME_SOUND * levels * levels[channel]
    levels = levels * same
    loudest = levels.max()
    return bool(
        levels[channel] < _YIELDS_BELOW * loudest or (levels[:channel] > _LEADS_ABOVE * loudest).any()
    )
