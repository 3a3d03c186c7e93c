"""A caller's stream of bare samples, windowed in this process.

Such bytes have no header and no codec that could attack a decoder, and a process for each of a hundred
calls would take more memory than the model.
"""

import io
from collections.abc import Iterator

from trace_cli.audio.info import AudioError
from trace_cli.audio.messages import Ending, Job, Piece
from trace_cli.audio.piping import Hashed, Inflow
from trace_cli.audio.tracks import Recording

_BARE = frozenset({"s16le", "s16be", "f32le", "u8", "ulaw", "alaw"})


def is_raw_stream(job: Job) -> bool:
    bare = job.raw_format in _BARE if job.raw_format else bool(job.raw_rate)
    return bare and job.live and job.stream is not None


def read_raw_stream(job: Job) -> Iterator[Piece | Ending]:
    """As `Decoder.read`."""
    inflow = Inflow(job)
    source = Hashed(inflow, kept=0)
    recording = Recording(io.BufferedReader(source), job)
    try:
        for window in recording.windows():
            yield Piece(job, window, None, 0.0, inflow.due(window))
        ending = Ending(job, source.sha256(), recording.info)
    except AudioError as error:
        ending = Ending(job, reason=error.reason, message=str(error))
    yield inflow.failure() or ending
