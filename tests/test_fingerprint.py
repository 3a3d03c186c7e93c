from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import speech_windows
from trace_cli.errors import UsageError
from trace_cli.features.fingerprint import PARTS, Fingerprint
from trace_cli.features.quality import Quality, channel_of

CPU = torch.device("cpu")
EVERY_PART = Fingerprint(CPU, parts=list(PARTS))
SPEECH = read_samples(Path(__file__).parent.parent / "examples" / "piper-cori.m4a")
WINDOW = speech_windows(SPEECH)[0].samples


@given(st.lists(st.integers(100, len(WINDOW)), min_size=2, max_size=3))
def test_a_padded_batch_gives_each_window_its_own_values(lengths):
    windows = [WINDOW[-length:] for length in lengths]
    alone, together = EVERY_PART(windows), EVERY_PART.of_batch(windows)
    assert alone.isfinite().all()
    torch.testing.assert_close(together, alone, atol=2e-3, rtol=1e-3)


def test_polarity_leaves_no_trace():
    torch.testing.assert_close(EVERY_PART([-WINDOW]), EVERY_PART([WINDOW]), atol=1e-4, rtol=0)


def test_ripple_matches_scipy_and_finds_a_faint_tone():
    toned = WINDOW + np.float32(0.001) * np.sin(2 * np.pi * 6000 / 16000 * np.arange(len(WINDOW)), dtype="f4")
    frames = np.lib.stride_tricks.sliding_window_view(toned, 2048)[::512] * signal.get_window("hann", 2048)
    mean = np.log(np.abs(np.fft.rfft(frames)) ** 2 + 4e-7).mean(0)
    ripple = Fingerprint(CPU, parts=["ripple"])([toned])[0].numpy()
    np.testing.assert_allclose(ripple, mean - ndimage.median_filter(mean, 15, mode="nearest"), atol=0.02)
    assert ripple.argmax() == 6000 * 2048 // 16000


def test_an_unknown_part_is_named():
    with pytest.raises(UsageError, match="no part riple"):
        Fingerprint(CPU, parts=["riple"])


@pytest.mark.parametrize(
    ("condition", "channel"),
    [("clean", "wideband"), ("opus", "wideband"), ("telephone", "narrowband"), ("noise", "noisy")],
)
def test_channels_are_told_apart(condition, channel):
    window = speech_windows(Degrader()(SPEECH, condition, 0))[0].samples
    assert channel_of(Quality(CPU)([window])[0].numpy()) == channel
