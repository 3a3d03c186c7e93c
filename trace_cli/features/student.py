"""The student branch: a small network that `tracecli distil` taught to imitate the encoder."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import silu

from trace_cli.errors import TraceError
from trace_cli.features.batching import singly_on_cpu
from trace_cli.features.conformer import Batch
from trace_cli.features.filterbank import BANDS, FilterBank
from trace_cli.features.pooling import log_swish, log_variances, means

_TAPS = 15  # frames that a block mixes


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv1d(width, width, _TAPS, padding="same", groups=width)
        self.norm = nn.LayerNorm(width)
        self.widen, self.narrow = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)

    def hidden(self, x: Tensor) -> Tensor:
        # Seen as a channels-last image, the frames need no transposing in memory.
        kernel, padding = self.mix.weight.unsqueeze(2), (0, _TAPS // 2)
        mixed = nn.functional.conv2d(
            x.mT.unsqueeze(2), kernel, self.mix.bias, padding=padding, groups=x.shape[2]
        )
        return silu(self.widen(self.norm(x + mixed.squeeze(2).mT)))


class Student(nn.Module):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.shape = {"width": width, "blocks": blocks}
        self.stem = nn.Sequential(nn.Linear(2 * BANDS, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(blocks))

    def forward(self, frames: Tensor, real: Tensor | float = 1.0) -> tuple[Tensor, list[Tensor]]:
        """[B, T, 160] -> the last stream, and each block's hidden units. `real` [B, T, 1] is 0 on padding."""
        x, hidden = self.stem(frames), []
        for block in self.blocks:
            assert isinstance(block, Block)
            hidden.append(block.hidden(x * real))
            x = x + block.narrow(hidden[-1])
        return x, hidden

    def to_bytes(self) -> bytes:
        weights = {name: values.cpu().half().contiguous() for name, values in self.state_dict().items()}
        return save(weights, {"shape": json.dumps(self.shape)})

    @staticmethod
    def load(path: Path) -> Student:
        try:
            with safe_open(path, "pt") as file:
                student = Student(**json.loads(file.metadata()["shape"]))
            student.load_state_dict(load_file(path))
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise TraceError(f"{path} is not a student ({error}). `tracecli distil` writes one.") from error
        return student


class StudentBranch:
    """Windows -> each hidden unit's log mean and log variance. `weights` is a student's file."""

    def __init__(self, device: torch.device, precision: str = "auto", *, weights: str) -> None:
        self._student = Student.load(Path(weights)).to(device)
        self._filter_bank, self._device = FilterBank(device), device

    def __call__(self, windows: Sequence[np.ndarray]) -> Tensor:
        return singly_on_cpu(self.of_batch, windows, self._device)

    @torch.no_grad()
    def of_batch(self, windows: Sequence[np.ndarray]) -> Tensor:
        frames, lengths = self._filter_bank.frames_of(windows)
        batch, spans = Batch(lengths, frames.shape[1]), ["window"]
        units = torch.cat(self._student(frames, batch.real.mT.float())[1], 2)
        mean, spread = (pool(spans, units, batch)["window"] for pool in (means, log_variances))
        return torch.cat([log_swish(mean), spread], 2)[:, 0]
