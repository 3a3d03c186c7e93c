from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import LEVEL, Windower, speech_windows
from trace_cli.errors import UsageError

RATE = 16000
EXAMPLES = Path(__file__).parent.parent / "examples"
CLIPS = [read_samples(path) for path in sorted(EXAMPLES.glob("*-*.*"))]
SPEECH = np.rint(np.concatenate(CLIPS) * 32768) / 32768
CLIP = read_samples(EXAMPLES / "piper-cori.m4a", 0.2, 3.7)
CONDITIONS = ["opus", "mp3", "aac", "telephone", "noise", "room", "denoised", "random", "noise+opus:2"]


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(length, pole=0.0):
    samples = signal.lfilter([1], [1, -pole], np.random.default_rng(0).standard_normal(length))
    return (samples / samples.std()).astype(np.float32)


def spans(windows, shift=0.0):
    return np.array([(window.start - shift, window.end - shift) for window in windows])


def covered(windows, start, end):
    return sum(max(0, min(end, w.end) - max(start, w.start)) for w in windows) / (end - start)


@given(st.lists(st.integers(1, 90_000), min_size=1, max_size=6), st.integers(0, 100_000))
def test_chunking_changes_nothing(sizes, lead):
    audio = np.concatenate([np.zeros(lead, np.float32), SPEECH, silence(6), CLIP])
    windower, windows = Windower(), []
    for piece in np.split(audio, np.cumsum(sizes * 40)):
        windows += windower.push(piece)
    windows += windower.finish()
    whole = speech_windows(audio)
    assert np.array_equal(spans(windows), spans(whole))
    assert all(np.array_equal(a.samples, b.samples) for a, b in zip(windows, whole, strict=True))


@pytest.mark.parametrize(
    ("change", "shift"),
    [
        (lambda x: x / 100, 0),
        (lambda x: x + np.float32(0.125), 0),
        (lambda x: np.concatenate([silence(5.4321), x, silence(3)]), 5.4321),
    ],
    ids=["quiet", "offset", "padded"],
)
def test_level_offset_and_padding_change_nothing(change, shift):
    plain, changed = speech_windows(SPEECH), speech_windows(change(SPEECH))
    assert spans(changed, shift) == pytest.approx(spans(plain), abs=2 / RATE)
    assert changed[1].samples == pytest.approx(plain[1].samples, abs=1e-4)


def test_long_speech_is_covered_by_full_windows_without_delay():
    windower, windows = Windower(), []
    for at in range(0, len(SPEECH), 160):
        for window in windower.push(SPEECH[at : at + 160]):
            assert (at + 160) / RATE - window.until <= 0.82
            assert 3 * RATE <= len(window.samples) <= 4 * RATE
            windows.append(window)
    windows += windower.finish()
    assert covered(windows, 0, len(SPEECH) / RATE) > 0.93
    assert all(a.end <= b.start for a, b in pairwise(windows))
    assert [window.samples.std() for window in windows] == pytest.approx([LEVEL] * len(windows), rel=1e-3)


@pytest.mark.parametrize("length", [63_999, 64_000, 64_001])
def test_lengths_around_one_window(length):
    (window,) = speech_windows(SPEECH[8000 : 8000 + length])
    assert 62_000 < len(window.samples) <= 64_000


def test_a_closing_scrap_borrows_from_the_speech_before_it():
    first, last = speech_windows(np.tile(CLIP, 2)[:70_000])
    assert first.end <= last.start and last.end - last.start < 1
    assert len(last.samples) == 2 * RATE


def test_a_short_pause_stays_inside_its_window():
    (window,) = speech_windows(np.concatenate([CLIP[:RATE], silence(0.6), CLIP[RATE : 2 * RATE]]))
    assert len(window.samples) > 2.4 * RATE


@given(st.floats(0, 9), st.floats(0.5, 6), st.sampled_from([0, 0.01, 0.05]))
def test_a_remark_comes_out_soon_after_its_end(wait, seconds, hiss):
    remark = SPEECH[8000 : 8000 + int(seconds * RATE)]
    audio = np.concatenate([silence(wait), remark, silence(1.15)])
    audio, windower = audio + noise(len(audio)) * hiss * remark.std(), Windower()
    windows = [window for at in range(0, len(audio), 320) for window in windower.push(audio[at : at + 320])]
    assert covered(windows, wait, wait + seconds) > 0.7
    assert windower.finish() == []


@pytest.mark.parametrize("padding", [0, 1.3])
@pytest.mark.parametrize("kind", ["silence", "white", "brown", 50, 440, 3000])
def test_steady_sound_is_not_speech(kind, padding):
    length = 30 * RATE
    sounds = {"silence": silence(30), "white": noise(length), "brown": noise(length, 0.995)}
    sound = sounds[kind] if kind in sounds else np.sin(2 * np.pi * kind * np.arange(length) / RATE)
    assert speech_windows(np.concatenate([silence(padding), 0.1 * sound, silence(padding)])) == []


@pytest.mark.parametrize("pole", [0, 0.9])
def test_speech_in_loud_noise_is_kept(pole):
    audio = np.concatenate([silence(10), SPEECH, silence(10)])
    windows = speech_windows(audio + noise(len(audio), pole) * SPEECH.std() / 10 ** (5 / 20))
    assert covered(windows, 10, 10 + len(SPEECH) / RATE) > 0.95
    assert covered(windows, 0, 9) == 0


def test_faint_speech_after_loud_speech_is_kept():
    windows = speech_windows(np.concatenate([SPEECH, SPEECH / 100]))
    assert covered(windows, len(SPEECH) / RATE, 2 * len(SPEECH) / RATE) > 0.9


@pytest.mark.parametrize("condition", ["clean", "telephone", "random"])
def test_a_corpus_clip_is_one_window_unless_it_has_a_long_pause(corpus, condition):
    degrade = Degrader(list(corpus.glob("noise/*")), list(corpus.glob("rir/*")))
    shares, counts = [], []
    for seed, path in enumerate(sorted(corpus.glob("audio/*/*.flac"))[::25]):
        samples = read_samples(path)
        windows = speech_windows(degrade(samples, condition, seed))
        counts.append(len(windows))
        shares.append(sum(window.end - window.start for window in windows) * RATE / len(samples))
    assert np.percentile(shares, 10) > 0.93 and min(counts) == 1 and np.mean(counts) < 1.06


@pytest.mark.parametrize("condition", CONDITIONS)
def test_degrading_is_seeded_and_aligned(condition):
    degraded = Degrader()(CLIP, condition, 1)
    assert degraded.dtype == np.float32 and degraded.shape == CLIP.shape
    assert np.array_equal(degraded, Degrader()(CLIP, condition, 1))
    assert np.std(degraded - CLIP) > 0.003 * CLIP.std()
    assert degraded.std() == pytest.approx(CLIP.std(), rel=0.01)
    lag = np.abs(signal.correlate(degraded, CLIP)).argmax() - len(CLIP) + 1
    assert abs(lag) <= (2 if condition in ("opus", "mp3", "aac") else 48)


def test_named_conditions_are_what_they_say():
    hertz, power = signal.welch(Degrader()(noise(RATE * 4), "telephone", 0), RATE)
    assert power[(hertz < 100) | (hertz > 4200)].max() < 1e-2 * power[(hertz > 500) & (hertz < 3000)].min()
    correlation = np.corrcoef(Degrader()(CLIP, "noise", 0), CLIP)[0, 1]
    assert 10 * np.log10(correlation**2 / (1 - correlation**2)) == pytest.approx(15, abs=0.5)


@given(st.integers(0, 2**40), st.sampled_from([50, 700, 9000]))
def test_random_chains_differ_by_draw_and_take_any_length(seed, length):
    clip = CLIP[8000 : 8000 + length]
    degraded = Degrader()(clip, "random", seed)
    assert degraded.shape == clip.shape and np.isfinite(degraded).all()
    assert not np.array_equal(Degrader()(clip, "noise", seed), Degrader()(clip, "noise:2", seed))


def test_an_unknown_condition_lists_the_real_ones():
    with pytest.raises(UsageError, match="telephone"):
        Degrader()(CLIP, "opus+phone", 0)
