"""A file or a pipe, as speech windows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from trace_cli.audio.activity import Samples
from trace_cli.audio.channels import ChannelWindower
from trace_cli.audio.decoding import decode
from trace_cli.audio.info import AudioError, AudioInfo, Track
from trace_cli.audio.windows import SAMPLE_RATE, Window

__all__ = ["AudioError", "Recording", "open_recording", "read_samples", "read_windows"]


class Recording:
    """Reads `file` once, in flat memory. `info` is complete when `windows()` is exhausted.

    Tracks are numbered in the order in which they first hold speech; `info.tracks` says where each is.
    """

    def __init__(self, file: BinaryIO, raw_rate: int | None = None) -> None:
        self._file, self._raw_rate = file, raw_rate
        self.info = AudioInfo()

    def windows(self) -> Iterator[Window]:
        windowers: dict[int, ChannelWindower] = {}
        for block in decode(self._file, self.info, self._raw_rate):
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


@contextmanager
def open_recording(path: Path | str) -> Iterator[BinaryIO]:
    """Open a file for reading. Any failure to read it becomes an `AudioError` that names it."""
    try:
        with Path(path).open("rb") as file:
            yield file
    except AudioError as error:
        raise AudioError(error.reason, f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise AudioError("not_found", f"{path}: No such file.") from error
    except OSError as error:
        raise AudioError("unreadable", f"{path}: {error.strerror}.") from error


def read_recording(path: Path | str) -> tuple[list[Window], AudioInfo]:
    with open_recording(path) as file:
        recording = Recording(file)
        return list(recording.windows()), recording.info


def read_windows(path: Path | str) -> list[Window]:
    return read_recording(path)[0]


def read_samples(path: Path | str, start: float = 0.0, end: float | None = None) -> Samples:
    """A span of the first audio stream, mixed to mono, in memory. For clips and excerpts."""
    first = round(start * SAMPLE_RATE)
    last = None if end is None else round(end * SAMPLE_RATE)
    pieces: list[Samples] = [np.empty(0, np.float32)]
    position, stream = first, None
    with open_recording(path) as file:
        for block in decode(file, AudioInfo()):
            stream = block.stream if stream is None else stream
            if block.stream != stream:
                continue
            if last is not None and block.position >= last:
                break
            piece = block.samples[max(0, first - block.position) : last and last - block.position]
            if len(piece):
                pieces += [np.zeros(max(0, block.position - position), np.float32), _mixed_down(piece)]
                position = max(position, block.position) + len(piece)
    return np.concatenate(pieces)


def _mixed_down(samples: Samples) -> Samples:
    """The mean of [time, channels], with any channel that opposes the loudest turned over."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    products = samples.T @ samples
    opposed = products[products.diagonal().argmax()] < -0.5 * products.diagonal().max()
    signs = np.where(opposed, -1, 1).astype(np.float32)
    return samples @ (signs * signs[0] / len(signs))
