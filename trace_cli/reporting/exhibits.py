"""Spectrograms and excerpts, taken only from a file whose hash is still that of its record."""

import io
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from trace_cli.audio.activity import Samples
from trace_cli.audio.recording import read_blocks
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.errors import TraceError
from trace_cli.verdict import SYNTHETIC_OUTCOMES, Origin, Segment, Verdict

MAX_TRACKS = 4
MAX_EXCERPTS = 3
EXCERPT_SECONDS = 8.0
CONTEXT_SECONDS = 1.0  # either side, beyond the uncertainty of the edge

_COLUMNS, _FRAME = 880, 256
_DECIBELS = 65
_COLOURS = np.array([(255, 255, 255), (198, 219, 239), (90, 150, 200), (20, 60, 130), (5, 10, 35)])


@dataclass(frozen=True)
class Excerpt:
    segment: Segment
    start: float
    end: float
    mp3: bytes


@dataclass(frozen=True)
class Exhibit:
    """`spectrograms` holds a JPEG for each track. `absence` says why there are none."""

    spectrograms: dict[int, bytes] = field(default_factory=dict)
    excerpts: list[Excerpt] = field(default_factory=list)
    absence: str | None = None


def examined(verdict: Verdict) -> tuple[float, float]:
    """The passage, or the whole. Nothing outside it is drawn or played."""
    seconds, passage = verdict.audio.seconds if verdict.audio else 0, verdict.passage
    return (passage.start, min(passage.end or seconds, seconds)) if passage else (0, seconds)


def exhibit(verdict: Verdict, path: Path | None, with_audio: bool) -> Exhibit:
    """`path` is None for a file that was not found."""
    if not (verdict.audio and verdict.audio.seconds):
        return Exhibit()
    if not verdict.sha256 or (verdict.path == "-" and not path):
        return Exhibit(absence="the audio came from a stream, and was not kept.")
    if not path:
        return Exhibit(absence="the file was not found. If it has moved, give its new place with --root.")
    try:
        return _decoded(verdict, path, with_audio)
    except TraceError as error:
        return Exhibit(absence=str(error).removeprefix(f"{verdict.path}: "))


def _decoded(verdict: Verdict, path: Path, with_audio: bool) -> Exhibit:
    """One pass over the evidence, in flat memory. Raises AudioError if it is not the file scanned."""
    assert verdict.audio and verdict.sha256
    flagged = [segment for segment in verdict.segments if segment.verdict in SYNTHETIC_OUTCOMES]
    flagged.sort(key=lambda segment: segment.start - segment.end)
    origins = verdict.audio.origins or [Origin(0, 0)]  # a recording without speech has no tracks
    wanted = [segment.track for segment in flagged + verdict.segments] or [0]
    tracks = [track for track in dict.fromkeys(wanted) if track < len(origins)][:MAX_TRACKS]
    start, end = examined(verdict)
    pictures = {track: _Spectrogram(start, end) for track in tracks}
    chosen = [segment for segment in flagged if with_audio and segment.track in tracks][:MAX_EXCERPTS]
    clips = [_Clip(segment, start, end) for segment in sorted(chosen, key=lambda s: s.start)]
    until = round(end * SAMPLE_RATE) if verdict.passage else None
    for block in read_blocks(path, verdict, until):
        for track, picture in pictures.items():
            if origins[track].stream == block.stream and origins[track].channel < block.samples.shape[1]:
                samples = block.samples[:, origins[track].channel]
                picture.add(block.position, samples)
                for clip in clips:
                    if clip.segment.track == track:
                        clip.add(block.position, samples)
    return Exhibit({track: each.jpeg() for track, each in pictures.items()}, [c.excerpt() for c in clips])


class _Spectrogram:
    """A fixed number of columns, each the mean power of a few frames, so that length costs nothing."""

    def __init__(self, start: float, end: float) -> None:
        self._per_column = int(np.clip((end - start) * SAMPLE_RATE / _COLUMNS / _FRAME, 1, 64))
        self._centres = np.linspace(start, end, _COLUMNS * self._per_column, endpoint=False) * SAMPLE_RATE
        self._power = np.zeros((_COLUMNS, _FRAME // 2))

    def add(self, position: int, samples: Samples) -> None:
        first, last = np.searchsorted(self._centres, (position, position + len(samples)))
        samples = np.pad(samples, (0, max(0, _FRAME - len(samples))))
        starts = (self._centres[first:last] - position - _FRAME // 2).clip(0, len(samples) - _FRAME)
        frames = samples[starts.astype(int)[:, None] + np.arange(_FRAME)]
        spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(_FRAME))
        np.add.at(self._power, np.arange(first, last) // self._per_column, np.abs(spectra[:, 1:]) ** 2)

    def jpeg(self) -> bytes:
        decibels = 10 * np.log10(self._power.T[::-1] + 1e-20)
        shade = 1 + (decibels - max(np.percentile(decibels, 99.9), -100)) / _DECIBELS
        stops = np.linspace(0, 1, len(_COLOURS))
        palette = np.stack([np.interp(np.linspace(0, 1, 256), stops, part) for part in _COLOURS.T], axis=1)
        pixels = palette.astype(np.uint8)[(shade.clip(0, 1) * 255).astype(int)]
        encoder = av.CodecContext.create("mjpeg", "w")
        encoder.height, encoder.width = shade.shape
        encoder.pix_fmt, encoder.time_base = "yuvj420p", Fraction(1)
        encoder.options = {"qmin": "6", "qmax": "6"}
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
        return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))


class _Clip:
    """The start of a segment with what lies around it, gathered as its blocks go by."""

    def __init__(self, segment: Segment, earliest: float, latest: float) -> None:
        self.segment = segment
        before, after = (
            CONTEXT_SECONDS + min(doubt or 0, 2)
            for doubt in (segment.start_uncertainty, segment.end_uncertainty)
        )
        end = min(segment.end + after, segment.start + EXCERPT_SECONDS + after, latest)
        self._start = round(max(segment.start - before, earliest) * SAMPLE_RATE)
        self._samples = np.zeros(max(round(end * SAMPLE_RATE) - self._start, SAMPLE_RATE // 10), np.float32)

    def add(self, position: int, samples: Samples) -> None:
        target = self._samples[max(0, position - self._start) :]
        source = samples[max(0, self._start - position) :][: len(target)]
        target[: len(source)] = source

    def excerpt(self) -> Excerpt:
        samples = self._samples - self._samples.mean()
        samples *= 0.8 / max(np.abs(samples).max(), 1e-6)
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        file = io.BytesIO()
        with av.open(file, "w", "mp3") as output:
            stream = output.add_stream("libmp3lame", SAMPLE_RATE, layout="mono", bit_rate=32_000)
            assert isinstance(stream, av.AudioStream)
            output.mux(stream.encode(frame) + stream.encode(None))
        start, end = self._start / SAMPLE_RATE, (self._start + len(samples)) / SAMPLE_RATE
        return Excerpt(self.segment, start, end, file.getvalue())
