"""One stream's frames to blocks of 16 kHz samples, keeping the timeline through damage."""

import av
import numpy as np
import soxr

from trace_cli.audio.activity import Samples
from trace_cli.audio.container import check_limits
from trace_cli.audio.info import AudioInfo
from trace_cli.audio.messages import Block
from trace_cli.audio.signatures import SIZEABLE
from trace_cli.audio.windows import SAMPLE_RATE

_BLOCK_VALUES = 1 << 21
_TIMESTAMP_SLACK = 0.2  # containers round and jitter their timestamps
_LONGEST_FILL = 0.5
_LONGEST_GAP = 24 * 3600.0
_LOUDEST = 1e10  # float files are sometimes scaled like 32-bit integers; beyond that it is garbage
_NOISE_FRAME, _NOISE_LAGS = 256, 8  # samples
_NOISE_LEVEL, _NOISE_LIKENESS = 0.2, 0.2  # the least RMS; the most correlation at each lag


def frame_samples(frame: av.AudioFrame) -> Samples:
    """[time, channels], with full scale at 1. Each channel is contiguous, as all later steps prefer."""
    data = frame.to_ndarray()
    data = data.T if frame.format.is_planar else data.reshape(frame.samples, -1)
    with np.errstate(over="ignore", invalid="ignore"):
        samples = data.astype(np.float32, order="F", copy=False)
    if data.dtype.kind == "f":
        return samples
    samples *= 2.0 ** (1 - frame.format.bits)
    return samples - 1 if data.dtype.kind == "u" else samples


class StreamDecoder:
    """Gathers one stream's frames in C, so that Python converts and resamples only whole blocks."""

    def __init__(self, number: int, info: AudioInfo, block_seconds: float) -> None:
        self._number, self._info, self._block_seconds = number, info, block_seconds
        self._codec = ""
        self._shape: tuple[int, str, int] | None = None
        self._fifo = av.AudioFifo()
        self._resamplers: list[soxr.ResampleStream] = []
        self._block_size = 0
        self._position = 0  # 16 kHz samples given out
        self._zero: float | None = None  # the timestamp of the timeline's start
        self._lost = 0.0
        self._unchecked: Samples = np.empty(0, np.float32)
        self.may_pause = False  # whether a jump in timestamps is silence that was not sent
        self.guessing = False  # whether the bytes are only taken to be samples
        self.seconds = 0.0  # timeline covered by frames and gaps so far
        self.paused = 0.0
        self.blocks: list[Block] = []

    def begin(self, seconds: float, codec: str) -> None:
        """Frames of another part follow, with timestamps of their own, from `seconds` on."""
        self._gather()
        if seconds > self.seconds:
            self._skip(seconds - self.seconds)
        self._codec, self._zero = codec, None

    def lose(self, seconds: float = 0.0) -> None:
        """A packet could not be decoded."""
        self._lost += seconds or 0.02

    def add(self, frame: av.AudioFrame, timestamp: float | None = None) -> None:
        rate = frame.sample_rate
        shape = (rate, frame.format.name, frame.layout.nb_channels)
        if shape != self._shape:
            self._reshape(shape)
        gap = self._lost
        if timestamp is not None:
            zero = timestamp - self.seconds
            if self._zero is not None and _TIMESTAMP_SLACK < zero - self._zero < _LONGEST_GAP:
                gap = zero - self._zero
            self._zero = zero - gap
            frame.pts = None
        if gap:
            if self._lost or not self.may_pause:
                self._info.mark_damaged(self.seconds, self.seconds + gap)
            else:
                self.paused += gap
            self._lost = 0.0
            self._skip(gap)
        try:
            self._fifo.write(frame)
        except ValueError:  # the same number of channels under other names
            self._gather()
            self._fifo = av.AudioFifo()
            self._fifo.write(frame)
        self.seconds += frame.samples / rate
        if self._fifo.samples >= self._block_size:
            self._gather()

    def forgive(self) -> None:
        """The bad packets since the last good one were no audio, or are accounted for elsewhere."""
        self._lost = 0.0

    def take(self) -> list[Block]:
        blocks, self.blocks = self.blocks, []
        return blocks

    def finish(self) -> None:
        self._flush()
        if self._lost and not self._shape:
            self._info.mark_unread(
                f"Audio stream {self._number + 1} could not be decoded and was not judged."
            )
        elif self._lost:
            self._info.mark_damaged(self.seconds, self.seconds + self._lost)

    def _reshape(self, shape: tuple[int, str, int]) -> None:
        rate, _, channels = shape
        check_limits(rate, channels)
        self._flush()
        if self._shape and self._shape[::2] != (rate, channels):
            self._info.warn("The sample rate or the channels change midway.")
        elif not self._info.codec:
            self._info.codec = self._codec
            self._info.sample_rate, self._info.channels = rate, channels
        self._shape, self._fifo = shape, av.AudioFifo()
        self._block_size = min(int(self._block_seconds * rate), _BLOCK_VALUES // channels)

    def _skip(self, seconds: float) -> None:
        if self._shape and seconds <= _LONGEST_FILL:
            self._gather()
            self._resample(np.zeros((round(seconds * self._shape[0]), self._shape[2]), np.float32))
        else:
            self._flush()
            self._position += round(seconds * SAMPLE_RATE)
        self.seconds += seconds

    def _gather(self) -> None:
        if not self._fifo.samples or (frame := self._fifo.read()) is None:
            return
        samples = frame_samples(frame)
        if not -_LOUDEST < samples.min() <= samples.max() < _LOUDEST:
            bad = ~(np.abs(samples) < _LOUDEST)
            samples = np.where(bad, np.float32(0), samples)
            times = self.seconds + (np.flatnonzero(bad.any(axis=1)) - len(samples)) / frame.sample_rate
            for run in np.split(times, np.flatnonzero(np.diff(times) > 0.1) + 1):
                self._info.mark_damaged(float(run[0]), float(run[-1]) + 0.001)
        if self.guessing:
            self._check_for_data(samples, frame.format.bytes)
        self._resample(samples)

    def _check_for_data(self, samples: Samples, sample_bytes: int) -> None:
        """Compressed data, read as samples, is white noise near full scale, which no recording holds."""
        values = np.concatenate([self._unchecked, samples[:, 0]])
        whole = len(values) // _NOISE_FRAME * _NOISE_FRAME
        frames = values[:whole].reshape(-1, _NOISE_FRAME)
        power = np.einsum("ij,ij->i", frames, frames)
        noisy = power > _NOISE_FRAME * _NOISE_LEVEL**2
        for lag in range(1, _NOISE_LAGS + 1) if noisy.any() else ():
            likeness = np.einsum("ij,ij->i", frames[:, lag:], frames[:, :-lag])
            noisy &= np.abs(likeness) < _NOISE_LIKENESS * power
        needed = max(2, 2 * SIZEABLE // (_NOISE_FRAME * samples.shape[1] * sample_bytes))
        self._unchecked = values[max(0, whole - 2 * needed * _NOISE_FRAME) :]
        if noisy.any() and np.convolve(noisy, np.ones(2 * needed)).max() >= needed:  # headers interrupt it
            self._info.mark_unread(
                "Other data lies among the samples. It was not decoded, and may hold audio."
            )

    def _resample(self, samples: Samples, last: bool = False) -> None:
        assert self._shape
        rate, _, channels = self._shape
        if rate != SAMPLE_RATE:
            self._resamplers = self._resamplers or [
                soxr.ResampleStream(rate, SAMPLE_RATE, 1) for _ in range(channels)
            ]
            pairs = zip(self._resamplers, samples.T, strict=True)
            samples = np.stack([resampler.resample_chunk(channel, last) for resampler, channel in pairs]).T
        self._emit(samples)

    def _flush(self) -> None:
        self._gather()
        if self._resamplers:
            self._resample(np.empty((0, len(self._resamplers)), np.float32), last=True)
        self._resamplers = []

    def _emit(self, samples: Samples) -> None:
        if len(samples):
            self.blocks.append(Block(self._number, self._position, samples))
            self._position += len(samples)
            self._info.seconds = max(self._info.seconds, self._position / SAMPLE_RATE)
