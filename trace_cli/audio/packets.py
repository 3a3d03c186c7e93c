"""Packets to blocks of 16 kHz samples, keeping the timeline through damage."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import av
import numpy as np
import soxr
from av.container import InputContainer

from trace_cli.audio.activity import Samples
from trace_cli.audio.container import check_limits, open_container, riff_length
from trace_cli.audio.info import AudioError, AudioInfo
from trace_cli.audio.messages import Block
from trace_cli.audio.tags import with_tags
from trace_cli.audio.windows import SAMPLE_RATE

_FILE_BLOCK_SECONDS = 8.0
_LIVE_BLOCK_SECONDS = 0.05
_BLOCK_VALUES = 1 << 21
_TIMESTAMP_SLACK = 0.2  # containers round and jitter their timestamps
_LONGEST_FILL = 0.5
_LONGEST_GAP = 24 * 3600.0
_LOUDEST = 1e10  # float files are sometimes scaled like 32-bit integers; beyond that it is garbage
_DEMUX_RETRIES = 100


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


class _StreamDecoder:
    """Gathers one stream's frames in C, so that Python converts and resamples only whole blocks."""

    def __init__(self, number: int, stream: av.AudioStream, info: AudioInfo, block_seconds: float) -> None:
        self._number, self._info, self._block_seconds = number, info, block_seconds
        self._codec = stream.codec_context
        self._tick = float(stream.time_base or 0)
        self._shape: tuple[int, str, int] | None = None
        self._fifo = av.AudioFifo()
        self._resamplers: list[soxr.ResampleStream] = []
        self._block_size = 0
        self._position = 0  # 16 kHz samples given out
        self._zero: float | None = None  # the timestamp of the timeline's start
        self._lost = 0.0
        self.seconds = 0.0  # timeline covered by frames and gaps so far
        self.blocks: list[Block] = []

    def decode(self, packet: "av.Packet[av.AudioStream] | None") -> None:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            if packet is not None:
                self._lost += (packet.duration or 0) * self._tick or 0.02
            return
        for frame in frames:
            rate = frame.sample_rate
            shape = (rate, frame.format.name, frame.layout.nb_channels)
            if shape != self._shape:
                self._reshape(shape)
            gap = self._lost
            if frame.pts is not None:
                zero = frame.pts * self._tick - self.seconds
                if self._zero is not None and _TIMESTAMP_SLACK < zero - self._zero < _LONGEST_GAP:
                    gap = zero - self._zero
                self._zero = zero - gap
                frame.pts = None
            if gap:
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

    def finish(self) -> None:
        self.decode(None)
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
        if self._shape:
            self._info.warn("The sample rate or the channels change midway.")
        elif not self._info.codec:
            self._info.codec = self._codec.codec.canonical_name
            self._info.sample_rate, self._info.channels = rate, channels
        self._shape, self._fifo = shape, av.AudioFifo()
        self._block_size = min(int(self._block_seconds * rate), _BLOCK_VALUES // channels)

    def _skip(self, seconds: float) -> None:
        assert self._shape
        self._info.mark_damaged(self.seconds, self.seconds + seconds)
        self._lost = 0.0
        if seconds <= _LONGEST_FILL:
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
        self._resample(samples)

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


def decode(file: BinaryIO, info: AudioInfo, raw_rate: int | None = None) -> Iterator[Block]:
    """Every audio stream's blocks, in the order stored. Fills in `info` as it goes."""
    block_seconds = _FILE_BLOCK_SECONDS if file.seekable() else _LIVE_BLOCK_SECONDS
    with open_container(file, raw_rate) as container:
        for tagged in (container, *container.streams.audio):
            info.marks = with_tags(info.marks, tagged.metadata.items())
        decoders = {}
        for number, stream in enumerate(container.streams.audio):
            if stream.codec_context is None:
                info.mark_unread(f"Audio stream {number + 1} has an unsupported codec and was not judged.")
                continue
            check_limits(stream.codec_context.sample_rate or SAMPLE_RATE, stream.codec_context.channels)
            decoders[stream.index] = _StreamDecoder(number, stream, info, block_seconds)
        if not decoders:
            raise AudioError("decoder_failed", "The audio codec is not supported. Convert a copy to WAV.")
        info.declared_seconds = container.duration / av.time_base if container.duration else None
        for packet in _packets(container, list(decoders), info):
            decoder = decoders[packet.stream_index]
            decoder.decode(packet)
            while decoder.blocks:
                yield decoder.blocks.pop(0)
        for decoder in decoders.values():
            decoder.finish()
            yield from decoder.blocks
        if not info.seconds:
            raise AudioError("damaged", "No audio could be decoded: the file is damaged or holds no samples.")
        if _cut_short(file, container, info.seconds):
            info.warn(f"The file is truncated: it ends at {info.seconds:.1f} s, before its header says.")


def _cut_short(file: BinaryIO, container: InputContainer, seconds: float) -> bool:
    """Whether the header promised more. Formats whose length FFmpeg only estimates cannot tell."""
    if not file.seekable():
        return False
    stream, format = container.streams.audio[0], container.format.name.partition(",")[0]
    if format in ("wav", "avi"):
        file.seek(0)
        return (riff_length(file.read(8)) or 0) > file.seek(0, io.SEEK_END) + 64
    promised = 0.0
    if format in ("mov", "flac", "aiff") or (format == "mp3" and stream.start_time):
        promised = float((stream.duration or 0) * (stream.time_base or 0))
    elif format == "matroska" and len(container.streams) == 1:
        promised = ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    return promised > seconds + 0.5


def _packets(container: InputContainer, streams: list[int], info: AudioInfo) -> Iterator["av.Packet[Any]"]:
    """Demuxing raises at a bad spot, but can often go on after it."""
    failures = 0
    while failures < _DEMUX_RETRIES:
        try:
            for packet in container.demux(tuple(streams)):
                if packet.size:
                    failures = 0
                    yield packet
            return
        except av.FFmpegError:
            failures += 1
        except IndexError:  # PyAV, at the end of a file in which a stream appeared after opening
            info.mark_unread("An audio stream that begins midway was not judged.")
            return
    info.mark_unread("The file is damaged, and could not be read to its end.")
