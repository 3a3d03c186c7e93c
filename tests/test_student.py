"""`tracecli distil`, and the branch that runs its result."""

import csv

import numpy as np
import pytest
import torch
from made_up_systems import write_system
from scan_inputs import speech

from trace_cli.audio.hashing import file_sha256
from trace_cli.errors import TraceError
from trace_cli.features.branches import open_branch
from trace_cli.features.student import Student
from trace_cli.training import loop

CPU = torch.device("cpu")
SMALL = [
    "tap=1.ffn1",
    "conditions=[clean, opus]",
    "width=16",
    "blocks=1",
    "axes=8",
    "crop=40",
    "batch_size=4",
]
SMALL += ["epochs=3", "min_steps_per_epoch=60", "learning_rate=0.01"]


@pytest.fixture
def distil(tracecli, tmp_path):
    with (manifest := tmp_path / "audio.csv").open("w", newline="") as file:
        rows = [(path, "any", "train") for path in write_system(tmp_path, 0, range(6))]
        csv.writer(file).writerows([("path", "source", "split"), *rows])

    def run(out, *changes):
        options = [word for change in (*SMALL, *changes) for word in ("--set", change)]
        return tracecli("distil", manifest, "--out", tmp_path / out, *options)

    return run


def test_a_student_learns_and_a_killed_run_ends_on_the_same_weights(distil, tmp_path, monkeypatch):
    whole = distil("whole.safetensors")
    assert whole.status == 0 and int(whole.err.split("explains ")[1].split("%")[0]) > 50
    assert "exists" in distil("whole.safetensors").err

    def save_once(*state, save=loop.save_checkpoint):
        save(*state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "save_checkpoint", save_once)
        assert distil("resumed.safetensors").status == 130
    assert "training: 61 of 180" in distil("resumed.safetensors").err
    assert file_sha256(tmp_path / "resumed.safetensors") == file_sha256(tmp_path / "whole.safetensors")
    assert not list(tmp_path.glob("*unfinished*"))
    branch = open_branch({"kind": "student", "weights": str(tmp_path / "whole.safetensors")}, CPU)
    assert branch([speech(0)[:20000]]).shape == (1, 2 * 3 * 16)


def test_an_unreadable_clip_is_left_out_with_a_warning(distil, tmp_path):
    next(tmp_path.glob("*.wav")).write_bytes(b"RIFF")
    run = distil("student.safetensors", "conditions=[clean]", "epochs=1", "min_steps_per_epoch=1")
    assert run.status == 0 and "1 of 6 copies of clips are left out" in run.err


def test_a_tap_with_no_frames_is_refused(distil):
    assert "no value for a single frame" in distil("none.safetensors", "tap=1.spread").err


def test_clips_shorter_than_a_crop_are_a_clear_error(distil):
    assert "have 3.6 s of speech" in distil("none.safetensors", "crop=180").err


def test_a_padded_batch_gives_each_window_its_own_result(tmp_path):
    torch.manual_seed(0)
    (path := tmp_path / "student.safetensors").write_bytes(Student(32, 2).to_bytes())
    branch = open_branch({"kind": "student", "weights": str(path)}, CPU)
    windows = [speech(0)[:50000], speech(1)[:9000], speech(2)[:2700]]
    torch.testing.assert_close(branch.of_batch(windows), branch(windows), atol=2e-3, rtol=1e-3)
    assert branch([np.zeros(300, np.float32)]).isfinite().all()


def test_a_missing_student_is_named(tmp_path):
    with pytest.raises(TraceError, match="is not a student"):
        open_branch({"kind": "student", "weights": str(tmp_path / "gone")}, CPU)
