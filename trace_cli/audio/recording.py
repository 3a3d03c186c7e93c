"""Read one file through a decoding process. Any failure is an `AudioError` that names the file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from trace_cli.audio.activity import Samples
from trace_cli.audio.decoder import borrowed_decoder
from trace_cli.audio.info import AudioError, AudioInfo
from trace_cli.audio.messages import Block, Ending, Job, Piece, file_job
from trace_cli.audio.windows import SAMPLE_RATE, Window
from trace_cli.verdict import Verdict


def is_audio(path: Path) -> bool:
    """By its content. A file that cannot be opened may be, and reading it will say what is wrong."""
    with borrowed_decoder() as decoder:
        *_, ending = decoder.read(replace(file_job(str(path), path, certain=False), wanted="nothing"))
    return isinstance(ending, Ending) and not ending.skipped


def member_sha256(path: Path) -> str:
    """Only a decoding process opens archives."""
    *_, ending = _read(replace(file_job(str(path), path), wanted="blocks", until=0))
    assert isinstance(ending, Ending) and ending.sha256
    return ending.sha256


def read_recording(path: Path | str) -> tuple[list[Window], AudioInfo]:
    *pieces, ending = _read(file_job(str(path), Path(path)))
    assert isinstance(ending, Ending) and ending.info
    return [piece.window for piece in pieces if isinstance(piece, Piece)], ending.info


def read_windows(path: Path | str) -> list[Window]:
    return read_recording(path)[0]


def read_blocks(
    path: Path | str, scanned: Verdict | None = None, until: int | None = None
) -> Iterator[Block]:
    """Every audio stream, in flat memory. With `scanned`, as that scan read it, if it has that hash."""
    job = replace(file_job(str(path), Path(path)), wanted="blocks", until=until)
    if scanned:
        job.path, job.expected = scanned.path, scanned.sha256
        job.raw_format, job.raw_rate = scanned.provenance.raw_format, scanned.provenance.raw_rate
    return (item for item in _read(job) if isinstance(item, Block))


def read_samples(path: Path | str, start: float = 0.0, end: float | None = None) -> Samples:
    """A span of the first audio stream, mixed to mono, in memory. For clips and excerpts."""
    first = round(start * SAMPLE_RATE)
    last = None if end is None else round(end * SAMPLE_RATE)
    pieces: list[Samples] = [np.empty(0, np.float32)]
    position, stream = first, None
    for block in read_blocks(path, until=last):
        stream = block.stream if stream is None else stream
        piece = block.samples[max(0, first - block.position) : last and last - block.position]
        if block.stream == stream and len(piece):
            pieces += [np.zeros(max(0, block.position - position), np.float32), _mixed_down(piece)]
            position = max(position, block.position) + len(piece)
    return np.concatenate(pieces)


def _read(job: Job) -> Iterator[Piece | Block | Ending]:
    with borrowed_decoder() as decoder:
        for item in decoder.read(job):
            if isinstance(item, Ending) and item.reason:
                raise AudioError(item.reason, f"{job.path}: {item.message}")
            yield item


def _mixed_down(samples: Samples) -> Samples:
    """The mean of [time, channels], with any channel that opposes the loudest turned over."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    products = samples.T @ samples
    opposed = products[products.diagonal().argmax()] < -0.5 * products.diagonal().max()
    signs = np.where(opposed, -1, 1).astype(np.float32)
    return samples @ (signs * signs[0] / len(signs))
