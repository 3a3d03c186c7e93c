"""ResNet18 (He et al.) on crops of a log-mel spectrogram."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def _convolution(inputs: int, outputs: int, size: int, stride: int | tuple[int, int] = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        last = _convolution(outputs, outputs, 3)
        nn.init.zeros_(last.get_parameter("1.weight"))  # starts as the identity, which learns faster
        self.body = nn.Sequential(_convolution(inputs, outputs, 3, stride), nn.ReLU(inplace=True), last)
        self.shortcut = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)

    def forward(self, values: Tensor) -> Tensor:
        return (self.body(values) + self.shortcut(values)).relu_()


class ResNet18(nn.Module):
    """[B, bands, frames] to [B, size]. `stride` is the stem's, along frequency and along time.

    Only time is averaged away: where in the spectrum an artefact lies says much about its source.
    """

    def __init__(self, bands: int, size: int, width: int, stride: Sequence[int]) -> None:
        super().__init__()
        self.scaler = nn.BatchNorm1d(bands, affine=False)
        widths = [width << stage for stage in (0, 0, 0, 1, 1, 2, 2, 3, 3)]
        self.layers = nn.Sequential(
            _convolution(1, width, 7, (stride[0], stride[1])),
            nn.ReLU(inplace=True),
            *map(_Block, widths, widths[1:], strict=False),
        )
        # With AVX2, oneDNN overruns its buffers in this layout on maps of fewer than 8 channels.
        if width % 8 == 0:
            self.layers.to(memory_format=torch.channels_last)
        pooled = widths[-1] * -(-bands // (8 * stride[0]))
        self.head = nn.Sequential(nn.BatchNorm1d(pooled), nn.Linear(pooled, size))

    def forward(self, crops: Tensor) -> Tensor:
        maps = self.layers(self.scaler(crops)[:, None])
        return self.head(maps.mean(-1).flatten(1))
