import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scan_inputs import RATE, write

import trace_cli
from trace_cli.audio.recording import read_samples
from trace_cli.corpora.clip import Clip
from trace_cli.evaluation.protocol import evaluate_model
from trace_cli.features.extraction import Extractor
from trace_cli.model.folder import Model
from trace_cli.verdicts.tracer import Tracer

EXAMPLES = Path(__file__).parent.parent / "examples"
FLITE, ESPEAK = EXAMPLES / "flite.flac", EXAMPLES / "espeak-ng.mp3"


@pytest.fixture(scope="module")
def model():
    return Model.load("lite")


def test_rows_are_the_model_s_own_and_skip_what_has_none(tracecli, model, tmp_path):
    odd = shutil.copy(FLITE, tmp_path / (os.fsdecode(b"caf\xe9.flac") if os.name == "posix" else "é.flac"))
    silent = write(tmp_path / "silent.wav", np.zeros(RATE))
    (broken := tmp_path / "broken.wav").write_text("not audio")
    run = tracecli("embed", ESPEAK, broken, silent, odd, "--model", "lite", "--out", tmp_path / "e.npz")
    assert run.status == 1 and "broken.wav" in run.err and "silent.wav" in run.err
    stored = dict(np.load(tmp_path / "e.npz", allow_pickle=False))
    assert stored["path"].tolist() == [str(ESPEAK), str(odd)]
    assert stored["left_out"][:, 0].tolist() == [str(broken), str(silent)]
    assert (stored["model_sha256"], stored["embeddings"].dtype) == (model.sha256, np.float32)

    # Evaluation reaches the same vectors by another road: the feature cache.
    clips = [Clip(path, "a", "synthetic", "eval") for path in (ESPEAK, FLITE)]
    _, outcomes = evaluate_model(Tracer(model), Extractor(model.settings.branches), clips)
    assert stored["embeddings"] == pytest.approx(outcomes.identities, abs=1e-3)
    assert stored["verdict"].tolist() == outcomes.verdict.tolist()
    assert stored["embeddings"][0] @ stored["embeddings"][1] < 0.9


def test_a_file_s_row_pools_all_of_its_windows(model, tmp_path):
    sides = [np.resize(read_samples(path), 20 * RATE) for path in (FLITE, ESPEAK)]
    call = write(tmp_path / "call.wav", np.stack(sides, 1))
    whole, parts = (trace_cli.embed(str(call), model=model, windows=each) for each in (False, True))
    assert np.linalg.norm(parts.embeddings, axis=1) == pytest.approx(1, abs=1e-5)
    assert sorted(set(parts.track)) == [0, 1] and whole.track.tolist() == [-1]
    assert list(zip(parts.track, parts.start, strict=True)) == sorted(
        zip(parts.track, parts.start, strict=True)
    )
    mean = (parts.seconds * parts.is_speech) @ parts.embeddings
    assert whole.embeddings[0] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-4)
    assert whole.seconds[0] > 30 and whole.end[0] > 19
    for each in (whole, parts):
        each.save(tmp_path / "e.npz")
        assert np.array_equal(np.load(tmp_path / "e.npz")["embeddings"], each.embeddings)


def test_archives_and_other_files_are_treated_as_a_scan_treats_them(model, tmp_path):
    (tmp_path / "notes.txt").write_text("not audio")
    with pytest.raises(trace_cli.TraceError, match="No audio was found"):
        trace_cli.embed(tmp_path, model=model)
    with zipfile.ZipFile(tmp_path / "chat.zip", "w") as archive:
        archive.write(FLITE, "a.flac")
    done = trace_cli.embed([tmp_path, FLITE], model=model)
    assert (done.path.tolist(), done.left_out) == ([f"{tmp_path / 'chat.zip'}!/a.flac", str(FLITE)], [])
    assert done.embeddings[0] == pytest.approx(done.embeddings[1], abs=1e-4)


def test_nothing_else_is_overwritten(tracecli, tmp_path):
    np.savez(tmp_path / "mine.npz", embeddings=np.ones(3))
    (tmp_path / "text.npz").write_text("mine")
    shutil.copy(FLITE, tmp_path / "evidence.flac")
    for out in list(tmp_path.iterdir()):
        before = out.read_bytes()
        assert tracecli("embed", FLITE, "--model", "lite", "--out", out).status == 2
        assert out.read_bytes() == before
    silent = write(tmp_path / "silent.wav", np.zeros(RATE))
    run = tracecli("embed", silent, "--model", "lite", "--out", tmp_path / "none.npz")
    assert run.status == 1 and "was not written" in run.err and not (tmp_path / "none.npz").exists()
