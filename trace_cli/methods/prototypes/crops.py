"""Cutting log-mel rows into the crops that the ResNet reads, with the guards against two shortcuts."""

import math

import torch
from torch import Tensor

_DECIBEL = math.log(10) / 10


def normalise_power(crops: Tensor) -> Tensor:
    """Log power [B, bands, frames], shifted so that each crop's mean power is 1."""
    return crops - crops.exp().mean((1, 2), keepdim=True).log()


def speech_span(rows: Tensor, frames: Tensor, depths: Tensor) -> tuple[Tensor, Tensor]:
    """The first frame and the number of frames left once ends `depths` dB below the peak are trimmed."""
    energy, positions = rows.exp().sum(1).log(), torch.arange(rows.shape[2], device=rows.device)
    loud = (energy >= (energy.amax(1) - depths * _DECIBEL)[:, None]) & (positions < frames[:, None])
    first = loud.int().argmax(1)
    return first, (loud * positions).amax(1) - first + 1


def random_crops(rows: Tensor, frames: Tensor, length: int, trim_chance: float) -> Tensor:
    """A crop of each row. Silence is trimmed at random, 20 to 40 dB down, so its length tells nothing."""
    trim, depth, place = torch.rand(3, len(rows)).to(rows.device)
    first, count = speech_span(rows, frames, torch.where(trim < trim_chance, 20 + 20 * depth, torch.inf))
    offsets = (place * (count - length + 1).clamp(min=1)).long()
    return _cut(rows, first, offsets, count, length)


def covering_crops(rows: Tensor, frames: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Evenly spaced crops that cover each row, and the row that each came from."""
    counts = (frames + length - 1) // length
    owner = torch.repeat_interleave(counts)
    rank = torch.arange(len(owner), device=rows.device) - (counts.cumsum(0) - counts)[owner]
    offsets = rank * (frames - length).clamp(min=0)[owner] // (counts - 1).clamp(min=1)[owner]
    return _cut(rows[owner], torch.zeros_like(owner), offsets, frames[owner], length), owner


def _cut(rows: Tensor, first: Tensor, offsets: Tensor, count: Tensor, length: int) -> Tensor:
    """`length` frames from `offsets` within each span, which repeats if it is shorter."""
    steps = torch.arange(length, device=rows.device)
    positions = first[:, None] + (offsets[:, None] + steps) % count[:, None]
    return normalise_power(rows.gather(2, positions[:, None].expand(-1, rows.shape[1], -1)))
