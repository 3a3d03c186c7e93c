import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_systems import EXAMPLES, clip_of, write_system
from safetensors.numpy import load_file, save_file
from scan_inputs import speech

from trace_cli.bundled import model_folder, model_sha256
from trace_cli.model.folder import Model
from trace_cli.model.packing import packed, unpacked

FORMAT_1 = Path(__file__).parent / "data" / "model-format-1"
FORMAT_2 = FORMAT_1.with_name("model-format-2")


@given(st.integers(0, 99), st.integers(1, 200), st.sampled_from([4, 8]), st.sampled_from("CF"))
def test_packing_moves_no_value_by_more_than_half_a_step(seed, columns, bits, order):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(4, columns)) * np.array([[0], [1e-3], [1], [300]])
    arrays = unpacked(packed("m", matrix.astype("f4", order=order), bits) | {"other": np.ones(1)})
    assert arrays.keys() == {"m", "other"} and arrays["m"].dtype == np.float32
    half_steps = np.abs(matrix).max(1, keepdims=True) / (2**bits - 2)
    assert (np.abs(arrays["m"] - matrix) <= 1.01 * half_steps + 1e-5).all()


def test_a_model_of_format_1_gives_the_scores_that_it_gave(tracecli, tmp_path):
    """Trained by 0.1.0 on made-up systems 0 to 3. Never make it again."""
    (record,) = tracecli("scan", *write_system(tmp_path, 2, [6]), "--model", FORMAT_1).records
    assert record["candidates"][0]["source"] == "system-2"
    assert (record["score"], record["threshold"]) == pytest.approx((-25.392, 3.326), abs=0.05)


@pytest.mark.parametrize(
    ("system", "verdict", "guess", "score", "ratio"),
    [(2, "unknown_source", "system-2", -303.455, 4.535), (6, "human", "system-1", -304.928, -5.754)],
)
def test_a_model_of_format_2_gives_the_scores_that_it_gave(
    tracecli, tmp_path, system, verdict, guess, score, ratio
):
    """Trained by 0.2.0 on made-up systems 0 to 7, the last three as people. Never make it again."""
    (record,) = tracecli("scan", *write_system(tmp_path, system, [6]), "--model", FORMAT_2).records
    assert (record["verdict"], record["candidates"][0]["source"]) == (verdict, guess)
    assert (record["score"], record["synthetic"]["score"]) == pytest.approx((score, ratio), abs=0.05)
    assert record["threshold"] == pytest.approx(-2.918, abs=0.01)
    assert record["factors"]["architecture"]["best_guess"] == "a0"


def test_a_model_of_format_3_gives_the_scores_that_it_gave(tracecli, tmp_path):
    """Trained by 0.3.0 on the same made-up systems. Never make it again."""
    clips = [write_system(tmp_path, system, [6])[0] for system in (2, 6)]
    named, unsure = tracecli("scan", *clips, "--model", FORMAT_1.with_name("model-format-3")).records
    assert (named["source"], unsure["verdict"]) == ("system-2", "inconclusive")
    scores = [named["score"], named["threshold"], *(each["synthetic"]["score"] for each in (named, unsure))]
    assert scores == pytest.approx([8.107, -3.930, 10.057, -0.548], abs=0.05)


def test_a_model_of_format_4_gives_the_scores_that_it_gave(tracecli, tmp_path):
    """The one of format 3, adapted by 0.4.0 to made-up systems 60 to 63. Never make it again."""
    clips = [write_system(tmp_path, system, [6])[0] for system in (2, 62)]
    records = tracecli("scan", *clips, "--model", FORMAT_1.with_name("model-format-4")).records
    assert [record["candidates"][0]["source"] for record in records] == ["system-2", "ours-62"]
    scores = [score for record in records for score in (record["score"], record["synthetic"]["score"])]
    assert scores == pytest.approx([8.107, 3.666, 2.314, 2.911], abs=0.05)


@pytest.mark.parametrize(
    ("name", "logits"),
    [
        (
            "model-logmel",
            [[-6.4136, 3.9003, -7.8155], [12.7711, -12.4014, -8.6692], [-0.1093, -8.4005, 8.9628]],
        ),
        ("model-cores", [[5.9192, 5.2289, 7.3534], [7.2991, 7.4176, 6.1601], [3.7617, 4.3389, 4.0344]]),
    ],
)
def test_a_model_on_a_papers_front_end_gives_the_scores_that_it_gave(name, logits):
    """Trained and scored with the front ends of 0.2.0, on made-up systems 0 to 3. Never make it again."""
    made_up = clip_of(1, 6)
    windows = [(0.1 * made_up / abs(made_up).max()).astype("f4"), speech(0)[:64000], speech(1)[8000:9500]]
    observed = Model.load(FORMAT_1.with_name(name), "cpu").observe(windows)
    np.testing.assert_allclose(observed.evidence.logits, logits, atol=1e-3)


def test_only_the_papers_front_ends_need_a_torchaudio_that_loads(tmp_path):
    (tmp_path / "torchaudio.py").write_text(
        "raise OSError('libcudart.so.13: cannot open shared object file')"
    )
    script = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
from trace_cli.cli.app import main
for model in sys.argv[1:]:
    sys.argv[1:] = "scan", {str(EXAMPLES / "flite.flac")!r}, "--model", model
    try:
        main()
    except SystemExit as stop:
        print(stop.code)
"""
    models = "default", "lite", FORMAT_1.with_name("model-logmel"), FORMAT_1.with_name("model-cores")
    done = subprocess.run([sys.executable, "-c", script, *models], capture_output=True, text=True)
    assert [line for line in done.stdout.splitlines() if line.isdigit()] == ["0", "0", "1", "1"], done.stderr
    assert done.stderr.count("Error: This model's front end needs torchaudio") == 2


@pytest.mark.parametrize(("name", "library"), [("model-logmel", "torchaudio"), ("model-cores", "librosa")])
def test_without_the_papers_extra_their_models_say_what_to_install(tracecli, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, "trace_cli.features.cores", raising=False)
    run = tracecli("scan", EXAMPLES / "flite.flac", "--model", FORMAT_1.with_name(name))
    assert run.status == 1 and f"needs {library}" in run.err and "pip install librosa" in run.err


def test_another_missing_library_is_not_blamed_on_the_extra(tracecli, monkeypatch):
    monkeypatch.setitem(sys.modules, "trace_cli.features.cores", None)
    run = tracecli("scan", EXAMPLES / "flite.flac", "--model", FORMAT_1.with_name("model-cores"))
    assert run.status == 1 and "Install tracecli again" in run.err and "papers" not in run.err


def test_a_model_of_a_later_format_is_refused(tracecli, tmp_path):
    settings = shutil.copytree(FORMAT_1, tmp_path / "later") / "model.yaml"
    settings.write_text(settings.read_text().replace("format: 1", "format: 99"))
    run = tracecli("scan", EXAMPLES / "flite.flac", "--model", settings.parent)
    assert run.status == 1 and "Upgrade" in run.err


@pytest.mark.parametrize(
    ("file", "prefix", "value"),
    [
        ("weights", "", 0),
        ("weights", "crowd", 0),
        ("weights", "synthetic_gate.direct.bias", np.nan),
        ("weights", "experts", np.inf),
        ("dev", "logits", np.nan),
        ("dev", "logits", 0),
        ("dev", "synthetic", np.nan),
        ("dev", "identities:steps", 0),
    ],
)
def test_a_model_with_damaged_numbers_is_refused_by_name(tracecli, tmp_path, file, prefix, value):
    path = shutil.copytree(FORMAT_2, tmp_path / "model") / f"{file}.safetensors"
    arrays = {name: array.copy() for name, array in load_file(path).items()}
    for name, array in arrays.items():
        if name.startswith(prefix) and array.dtype.kind == "f":
            array[...] = value
    save_file(arrays, path)
    run = tracecli("scan", EXAMPLES / "flite.flac", "--model", path.parent)
    assert (run.status, run.out) == (1, "") and "damaged" in run.err and path.name in run.err


def test_a_corpus_with_every_source_in_train_gives_a_model(tracecli, tmp_path):
    for system in range(4):
        write_system(tmp_path / "corpus" / "train" / f"system-{system}", system, range(5))
        write_system(tmp_path / "corpus" / "dev" / f"system-{system}", system, [5, 6])
    small = ["--set", "conditions=[clean]", "--set", "folds=2"]
    assert (
        tracecli("train", "lite", "--data", tmp_path / "corpus", "--out", tmp_path / "m", *small).status == 0
    )
    listed = json.loads(tracecli("sources", "--json", "--model", tmp_path / "m").out)["sources"]
    assert [source["name"] for source in listed] == [f"system-{system}" for system in range(4)]


@pytest.fixture
def next_release(tmp_path):
    folder = shutil.copytree(model_folder("lite"), tmp_path / "next")
    with (folder / "model.yaml").open("a") as file:
        file.write("# another\n")
    (folder / "replaces.txt").write_text(model_sha256(model_folder("lite")))
    return folder


def test_a_new_release_of_a_model_keeps_the_users_targets(tracecli, next_release):
    def scanned(model):
        (record,) = tracecli("scan", EXAMPLES / "flite.flac", "--model", model).records
        return record["scorer"], record["threshold"]

    untouched = scanned(next_release)
    tracecli("calibrate", "--scorer", "energy", "--false-naming", 0.01, "--model", "lite")
    assert scanned(next_release) == scanned("lite") != untouched
    listed = json.loads(tracecli("sources", "--json", "--model", next_release).out)["calibrations"]
    assert [calibration["targets"]["rate"] for calibration in listed] == [0.01]
    tracecli("calibrate", "--reset", "--model", next_release)
    assert scanned(next_release) == untouched


def test_a_new_release_asks_for_the_users_dev_clips_again(tracecli, next_release, tmp_path):
    for system in range(10, 13):
        write_system(tmp_path / "dev" / f"tts{system}", system, range(2))
    options = ["--dev", tmp_path / "dev", "--false-naming", 0.2]
    assert tracecli("calibrate", *options, "--model", "lite").status == 0
    assert "calibrate --dev" in tracecli("scan", EXAMPLES / "flite.flac", "--model", next_release).err
    assert tracecli("calibrate", *options, "--model", next_release).status == 0
    assert "calibrate --dev" not in tracecli("scan", EXAMPLES / "flite.flac", "--model", next_release).err
