import csv
import json
import shutil
import wave
from pathlib import Path

import pytest
from mlaad_standin import build_mlaad

from trace_cli.bundled import model_folder
from trace_cli.corpora.reading import read_corpus
from trace_cli.features.branches import BranchSet
from trace_cli.features.extraction import Extractor
from trace_cli.features.hardware import choose_device, choose_precision

MODEL = "lite"
EXAMPLES = Path(__file__).parent.parent / "examples"


def write_manifest(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "source", "kind", "split"), *((*row, "eval") for row in rows)])
    return path


def results(run):
    assert run.status == 0, run.err
    return json.loads(run.out)["results"]


@pytest.fixture
def sample(corpus, tmp_path):
    """Every twelfth clip of dev, with two of the known sources passed off as a stranger."""
    clips = read_corpus([corpus], ["dev"])[::12]
    rows = [(c.path, "[red]new" if c.source in ("kokoro", "flite") else c.source, c.kind) for c in clips]
    return write_manifest(tmp_path / "sample.csv", rows), rows


def test_the_figures_are_those_of_a_scan(tracecli, sample, tmp_path):
    manifest, rows = sample
    run = tracecli("evaluate", manifest, "--model", MODEL, "--json", "--plots", tmp_path / "plots")
    (result,) = results(run)
    records = tracecli("scan", *(path for path, *_ in rows), "--model", MODEL).records
    pairs = [(source, record) for (_, source, _), record in zip(rows, records, strict=True)]

    def among(standing):
        return [(s, record) for s, record in pairs if result["sources"][s]["standing"] == standing]

    expected = {
        "accuracy": [s in [c["source"] for c in record["candidates"][:1]] for s, record in among("known")],
        "known_named": [record["source"] == s for s, record in among("known")],
        "false_naming": [record["source"] is not None for _, record in among("unknown")],
        "human_false_alarm": [record["contains_synthetic"] for _, record in among("human")],
        "human_called_human": [record["verdict"] == "human" for _, record in among("human")],
    }
    for name, events in expected.items():
        assert result["metrics"][name]["value"] == pytest.approx(sum(events) / len(events)), name
    assert result["sources"]["[red]new"]["standing"] == "unknown"
    assert result["metrics"]["accuracy"]["value"] > 0.6
    assert result["clips"]["fitted_on"] > 0
    assert "used to fit or calibrate" in run.err
    for name in ("confusion", "det-source", "det-synthetic", "scores-source", "scores-synthetic", "factors"):
        assert (tmp_path / "plots" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def read_scores(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))


def test_each_clip_s_scores_are_those_of_a_scan(tracecli, awkward, tmp_path):
    manifest = write_manifest(tmp_path / "m.csv", [(path, "=1+1", "synthetic") for path in awkward.values()])
    records = tracecli("scan", *awkward.values(), "--model", MODEL).records
    verdicts = dict(zip(awkward, (record["verdict"] for record in records), strict=True))
    assert (verdicts["late"], verdicts["call"], verdicts["music"]) == ("mixed", "mixed", "no_speech")

    for _ in ("decoded", "cached"):
        run = tracecli("evaluate", manifest, "--model", MODEL, "--json", "--scores", tmp_path / "s.csv")
        assert run.status == 0, run.err
        for row, record in zip(read_scores(tmp_path / "s.csv"), records, strict=True):
            expected = {
                **{key: record[key] for key in ("path", "verdict", "reason", "source", "score", "channel")},
                "best_guess": record["candidates"][0]["source"] if record["candidates"] else None,
                "log10_lr": record["synthetic"] and record["synthetic"]["log10_lr"],
                **{name: factor["label"] for name, factor in record["factors"].items()},
                "condition": "clean",
                "true_source": "'=1+1",
            }
            assert {key: None if row[key] == "" else row[key] for key in expected} == pytest.approx(
                expected, abs=1e-3
            )


def test_features_without_outlines_still_serve(tracecli, tmp_path, monkeypatch):
    manifest = write_manifest(tmp_path / "m.csv", [(EXAMPLES / "flite.flac", "flite", "synthetic")])
    options = ("--model", MODEL, "--json", "--cache", tmp_path / "cache", "--scores", tmp_path / "s.csv")
    options += ("--condition", "clean", "--condition", "telephone")
    assert tracecli("evaluate", manifest, *options).status == 0
    first = read_scores(tmp_path / "s.csv")
    assert [row["condition"] for row in first] == ["clean", "telephone"]

    shutil.rmtree(next((tmp_path / "cache").glob("outline-*")))
    monkeypatch.delattr(BranchSet, "compute")
    assert Extractor({}, cache=tmp_path / "cache").extract([(EXAMPLES / "flite.flac", "telephone")])
    assert not list((tmp_path / "cache").glob("outline-*")), "a fit has no need to decode"
    # Naming the format that `auto` chose finds the same entries.
    precision = choose_precision(choose_device())
    assert tracecli("evaluate", manifest, *options, "--precision", precision).status == 0
    assert read_scores(tmp_path / "s.csv") == first


def test_scores_never_replace_another_file(tracecli, tmp_path):
    manifest = write_manifest(tmp_path / "m.csv", [(EXAMPLES / "flite.flac", "flite", "synthetic")])
    before = manifest.read_bytes()
    run = tracecli("evaluate", manifest, "--model", MODEL, "--scores", manifest)
    assert (run.status, manifest.read_bytes()) == (2, before)


def test_tables_and_saved_rates(tracecli, sample, tmp_path):
    conditions = ("--condition", "clean", "--condition", "telephone")
    run = tracecli(
        "evaluate", sample[0], "--model", MODEL, *conditions, "--details", "--save-rates", tmp_path
    )
    assert run.status == 0, run.err
    for text in ("FPR95", "(telephone)", "[red]new", "human-fleurs"):
        assert text in run.out
    saved = json.loads((tmp_path / "metrics.json").read_text())
    assert "telephone" in saved["channels"]["narrowband"]["conditions"]
    assert "clean" in saved["channels"]["wideband"]["conditions"]
    rate = saved["channels"]["narrowband"]["human_false_alarm"]
    assert rate["low"] <= rate["rate"] < rate["high"]
    assert "too low" in saved["method"]
    assert saved["sources"] and "human-fleurs" not in saved["sources"]
    for rates in saved["sources"].values():
        assert rates["named"]["rate"] + rates["misnamed"]["rate"] <= 1
        assert rates["named"]["clips"] < rates["given_to_others"]["clips"]


def test_clips_with_no_window_count_against_the_model(tracecli, tmp_path):
    for name in ("silent.wav", "hush.wav"):
        with wave.open(str(tmp_path / name), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(bytes(64000))
    (tmp_path / "broken.wav").write_text("not audio")
    rows = [
        (EXAMPLES / "espeak-ng.mp3", "stranger", "synthetic"),
        ("silent.wav", "espeak-ng", "synthetic"),
        ("broken.wav", "people", "human"),
        ("hush.wav", "rooms", "nonspeech"),
    ]
    run = tracecli("evaluate", write_manifest(tmp_path / "m.csv", rows), "--model", MODEL, "--json")
    (result,) = results(run)
    values = {name: figure and figure["value"] for name, figure in result["metrics"].items()}
    assert (values["accuracy"], values["fpr95"], values["detection_eer"]) == (0, 1, 1)
    assert (values["human_called_human"], values["human_false_alarm"]) == (0, None)
    assert values["nonspeech_called_no_speech"] == 1
    assert (result["clips"]["no_window"], result["clips"]["fitted_on"]) == (2, 0)
    assert "silent.wav" in run.err and "broken.wav" in run.err


@pytest.mark.parametrize("kind", ["human", "synthetic", "nonspeech"])
def test_a_corpus_of_one_clip(tracecli, tmp_path, kind):
    manifest = write_manifest(tmp_path / "m.csv", [(EXAMPLES / "flite.flac", "$_$", kind)])
    run = tracecli("evaluate", manifest, "--model", MODEL, "--plots", tmp_path)
    assert run.status == 0, run.err
    assert "all 1," in run.out and "EERc" not in run.out


def test_mlaad_s_fine_splits_with_two_models(tracecli, corpus, tmp_path):
    folders = build_mlaad(tmp_path, corpus)
    first, second = results(
        tracecli("evaluate", *folders, "--model", MODEL, "--model", f"{model_folder(MODEL)}/", "--json")
    )
    assert {name: part["false_naming"]["clips"] for name, part in first["subsets"].items()} == {
        "lang seen, model seen": 24,
        "lang seen, model not seen": 6,
        "lang not seen, model not seen": 6,
    }
    assert first["sources"]["tts_models/en/vctk/vits"]["standing"] == "kin"
    assert first["k_shot"]["random"]["1"]["unseen"]["value"] > 0.5
    assert {**second, "model": MODEL} == first


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--condition", "underwater"], 2, "No condition is called"),
        (["--split", "dev"], 2, "no clips in dev"),
        (["--model", "default", "--save-rates", "unused"], 2, "Give --model once"),
        (["--skip-missing", "--scorer", "best"], 2, "Unknown scorer"),
        ([], 1, "1 of 2 audio files are missing"),
    ],
)
def test_wrong_calls(tracecli, tmp_path, options, status, message):
    rows = [(EXAMPLES / "flite.flac", "flite", "synthetic"), ("gone.wav", "flite", "synthetic")]
    run = tracecli("evaluate", write_manifest(tmp_path / "m.csv", rows), "--model", MODEL, *options)
    assert (run.status, run.out) == (status, "")
    assert message in run.err


def test_a_gated_model_that_knows_no_people(tracecli, corpus, tmp_path):
    mlaad, mailabs = build_mlaad(tmp_path, corpus)
    (recipe := tmp_path / "quick.yaml").write_text(
        "extends: gated-fusion\nbranches: {ssl: {kind: cores}, cores: {kind: cores}}\n"
        "conditions: [clean]\nepochs: 2\nwarm_up_epochs: 1\nmin_steps_per_epoch: 2\n"
    )
    assert tracecli("train", recipe, "--data", mlaad, "--out", tmp_path / "model").status == 0
    run = tracecli("evaluate", mlaad, mailabs, "--model", tmp_path / "model", "--json", "--plots", tmp_path)
    (result,) = results(run)
    assert (result["clips"]["known"], result["clips"]["unknown"], result["clips"]["fitted_on"]) == (24, 12, 0)
    assert set(result["scenarios"]) == {"seen source", "unseen combination", "unseen dataset"}
    assert result["metrics"]["human_false_alarm"]["value"] == 1
    assert result["metrics"]["detection_eer"] is None
    assert "assumes synthetic input" in run.err
    assert sum(branch["known"] for branch in result["gate"].values()) == pytest.approx(1)
    assert (tmp_path / "gate.png").exists()
