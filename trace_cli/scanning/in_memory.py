"""Audio that a program holds, as a job."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, Protocol

import numpy as np

from trace_cli.audio.container import MAX_CHANNELS
from trace_cli.audio.headerless import named_format
from trace_cli.audio.messages import Job
from trace_cli.audio.piping import pieces_of
from trace_cli.audio.scope import Scope
from trace_cli.errors import UsageError


class Array(Protocol):
    def __array__(self) -> np.ndarray: ...


Buffer = bytes | bytearray | memoryview
Audio = Array | Buffer | BinaryIO | Iterable[bytes]


def memory_job(audio: Audio, scope: Scope, name: str, live: bool) -> Job:
    """A whole file's `name` may give its format, as on disk. Beside a rate, a stream's is only a label."""
    stream: Iterable[bytes]
    if hasattr(audio, "__array__"):
        stream, scope = [_wav(np.asarray(audio), scope.raw_rate)], Scope(passage=scope.passage)
    else:
        stream = _checked(_pieces(audio))
        if live and scope.raw_rate and named_format(name):
            scope = replace(scope, raw_format=scope.raw_format or "s16le")
    return scope.imposed(Job(path=name, live=live, stream=stream))


def _pieces(audio: Any) -> Iterable[Any]:
    if hasattr(audio, "read"):
        return pieces_of(audio)
    return [audio] if isinstance(audio, Buffer | str) or not isinstance(audio, Iterable) else audio


def _checked(pieces: Iterable[Any]) -> Iterator[bytes]:
    """An array's memory, read as if it were a file's, would get a verdict on noise."""
    for piece in pieces:
        if not isinstance(piece, Buffer) or memoryview(piece).itemsize != 1:
            raise UsageError(
                f"Expected bytes, and got {type(piece).__name__}. Give one array with its rate, bytes, a "
                "binary file, or an iterator of bytes. Paths go to `scan`."
            )
        yield bytes(piece)


def _wav(samples: np.ndarray, rate: int | None) -> bytes:
    from scipy.io import wavfile

    if rate is None:
        raise UsageError("An array needs its sample rate, as in `scan_audio(samples, 22050)`.")
    if samples.ndim == 2 and 0 < len(samples) < samples.shape[1]:
        samples = samples.T
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 0 < samples.shape[1] <= MAX_CHANNELS):
        raise UsageError(
            f"An array of shape {samples.shape} is not one recording. Give [time], [time, channels] or "
            f"[channels, time], with up to {MAX_CHANNELS} channels."
        )
    if samples.dtype.kind == "f":
        samples = samples.astype(np.float32, copy=False)
    elif samples.dtype.name not in ("int16", "int32"):
        raise UsageError(f"Samples of type {samples.dtype} have no known scale. Give floats, int16 or int32.")
    wavfile.write(file := io.BytesIO(), rate, samples)
    return file.getvalue()
