"""The batched paths that a GPU takes, run on the CPU against those for one window."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scan_inputs import speech

from trace_cli.errors import TraceError
from trace_cli.features.branches import open_branch
from trace_cli.features.quality import Quality
from trace_cli.features.waveforms import Waveforms
from trace_cli.model.folder import Model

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


@pytest.mark.parametrize("name", ["default", "lite"])
def test_a_model_stays_on_its_device_and_never_waits_for_a_value(name):
    """The meta device holds no data, so reading a value, or mixing in a host tensor, raises."""
    model, device, features = Model.load(name, "cpu"), torch.device("meta"), {}
    windows = [speech(0)[:length] for length in (50_000, 3000, 17_001)]
    for branch, settings in model.branches.settings.items():
        try:
            opened = open_branch({k: v for k, v in settings.items() if k != "over"}, device, "fp32")
        except TraceError as error:
            pytest.skip(str(error))
        span = settings.get("over")
        features[branch] = opened.over([span], windows)[span] if span else opened(windows)
    network = model.network.to(device)
    reading = network.read(network.embed(features))
    assert reading.logits.is_meta and reading.logits.shape == (3, len(model.settings.sources))
