"""The batched paths that a GPU takes, run on the CPU against those for one window."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scan_inputs import speech

from trace_cli.features.quality import Quality
from trace_cli.features.waveforms import Waveforms

CPU = torch.device("cpu")
LENGTHS = st.lists(st.integers(1, 9000), min_size=1, max_size=4)


@given(LENGTHS, st.integers(1, 10_000))
def test_padding_holds_nothing_of_a_neighbour(lengths, width):
    windows = [speech(number)[8000:][:length][::-1] for number, length in enumerate(lengths)]
    *rows, _ = Waveforms([*windows, np.full(50, np.nan)], CPU).padded(width).numpy()
    for row, window in zip(rows, windows, strict=True):
        np.testing.assert_array_equal(row, np.pad(window, (0, width))[:width])


@given(LENGTHS)
def test_the_quality_of_a_batch_is_that_of_each_window(lengths):
    windows = [speech(number)[8000:][:length] for number, length in enumerate(lengths)]
    windows.append(np.zeros(2000, np.float32))
    together, alone = Quality(CPU).of_batch(windows), Quality(CPU)(windows)
    assert torch.equal(together[:, 0], alone[:, 0])
    torch.testing.assert_close(together, alone, atol=1e-3, rtol=0)
