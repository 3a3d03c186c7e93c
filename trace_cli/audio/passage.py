"""The part of a recording that `--start` and `--end` ask for."""

import math
from collections.abc import Iterator
from dataclasses import replace

from trace_cli.audio.info import AudioError, AudioInfo
from trace_cli.audio.messages import Block, Reading
from trace_cli.audio.windows import SAMPLE_RATE


def within_passage(blocks: Iterator[Block], info: AudioInfo, reading: Reading) -> Iterator[Block]:
    """Blocks keep their positions. All are decoded, since only that gives true times and the true length."""
    start, end = reading.start, math.inf if reading.end is None else reading.end
    for block in blocks:
        first = max(0, round(start * SAMPLE_RATE) - block.position)
        last = round(min(len(block.samples), end * SAMPLE_RATE - block.position))
        if first < last:
            yield replace(block, position=block.position + first, samples=block.samples[first:last])
    if start >= info.seconds:
        message = f"The passage starts at {start:g} s, and the recording ends at {info.seconds:.1f} s."
        raise AudioError("outside_passage", message)
    info.damaged = [(max(a, start), min(b, end)) for a, b in info.damaged if a < end and b >= start]
