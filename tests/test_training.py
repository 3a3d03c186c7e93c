import csv
import json
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from made_up_systems import write_system
from mlaad_standin import MODELS, build_mlaad
from safetensors.torch import load_file

from trace_cli.bundled import model_sha256
from trace_cli.corpora.reading import read_corpus
from trace_cli.features.extraction import Extractor
from trace_cli.model.folder import Model
from trace_cli.training import pool
from trace_cli.training.recipes import bundled_recipes, load_recipe
from trace_cli.training.run import train_model

CORES = "branches={cores: {kind: cores}}"
RESNET = ["epochs=2", "min_steps_per_epoch=4", "width=4", "stride=[2, 4]", "batch_size=16"]
FUSION = ["epochs=3", "warm_up_epochs=1", "min_steps_per_epoch=10", "learning_rate=3e-3", "batch_size=32"]
TWO_BRANCHES = "branches={ssl: {kind: quality}, cores: {kind: cores}}"


def sets(*changes):
    return [word for change in changes for word in ("--set", change)]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """A made-up system in the place of each source, so that no audio is needed beyond the examples."""
    folder = tmp_path_factory.mktemp("made-up")
    for system, source in enumerate(
        [*(source for source, *_ in MODELS.values()), "human-librispeech", "new"]
    ):
        write_system(folder / "audio" / source, system, range(13), taps=24)
    return folder


@pytest.fixture(scope="module")
def mlaad(tmp_path_factory, corpus):
    return build_mlaad(tmp_path_factory.mktemp("mlaad"), corpus, clips=4)


@pytest.fixture
def train(tracecli, mlaad, tmp_path):
    def run(recipe, *changes, options=(), data=mlaad):
        corpora = [word for path in data for word in ("--data", path)]
        return tracecli("train", recipe, *corpora, "--out", tmp_path / "model", *sets(*changes), *options)

    return run


@pytest.fixture
def manifest(mlaad, tmp_path):
    """Writes the stand-in as a CSV, after `edit` has changed its rows."""

    def write(edit):
        columns = ["path", "source", "kind", "split", "group", "licence"]
        rows = [{name: getattr(clip, name) for name in columns} for clip in read_corpus(mlaad)]
        with (tmp_path / "manifest.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(edit(rows))
        return [tmp_path / "manifest.csv"]

    return write


@pytest.fixture
def small_encoder(tmp_path):
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    torch.manual_seed(0)
    Wav2Vec2Model(Wav2Vec2Config(**sizes, conv_dim=[4] * 7)).save_pretrained(tmp_path / "encoder")
    return tmp_path / "encoder"


@pytest.mark.parametrize("name", bundled_recipes())
def test_bundled_recipes_are_valid(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize("name", ["arcface", "prototypes-1", "prototypes-2a", "prototypes-2b"])
def test_a_full_size_recipe_differs_from_its_small_one_in_size_alone(name):
    small, full = (load_recipe(each).model_dump() for each in (name, f"{name}-full"))
    changed = {key for key in small if small[key] != full[key]}
    assert changed == {"name", "width", "stride", "crop_frames", "learning_rate"}


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("extends: arcface\nepoch: 3", [], "epoch: no such key. Did you mean epochs?"),
        ("extends: arcface", ["margn=1"], "Did you mean margin?"),
        ("extends: arcface", ["epochs=0"], "epochs: Input should be greater"),
        ("extends: arcface", ["epochs"], "key=value"),
        ("extends: arcface", ["epochs.x=1"], "no keys under it"),
        ("extends: arcface", ["conditions=[opsu]"], "opsu"),
        ("extends: arcface", ["branches.logmel.band=40"], "band"),
        ("extends: prototypes-2a", ["size=100"], "twice factor_size"),
        ("extends: mine.yaml", [], "extends itself"),
        ("extends: arcfase", [], "one of: arcface"),
        ("method: [a]", [], "`method` must be one of"),
        ("- a", [], "key: value"),
        ("a: [", [], "not valid YAML"),
    ],
)
def test_faults_in_a_recipe_are_named(train, tmp_path, text, changes, message):
    (tmp_path / "mine.yaml").write_text(text)
    run = train(tmp_path / "mine.yaml", *changes)
    assert run.status == 2 and message in run.err


@pytest.mark.parametrize("recipe", ["gated-fusion", "prototypes-2b", "nearest-neighbour"])
def test_each_kind_of_model_works_in_every_command(train, tracecli, mlaad, corpus, tmp_path, request, recipe):
    changes = {"prototypes-2b": RESNET, "nearest-neighbour": [CORES]}.get(recipe)
    changes = changes or [*FUSION, f"branches.ssl.checkpoint={request.getfixturevalue('small_encoder')}"]
    assert (run := train(recipe, *changes)).status == 0, run.err
    model = ("--model", tmp_path / "model")
    result = json.loads(tracecli("evaluate", *mlaad, *model, "--json").out)["results"][0]
    assert (result["clips"]["known"], result["clips"]["unknown"], result["clips"]["fitted_on"]) == (16, 8, 0)
    assert result["assumes_synthetic"] == (recipe == "gated-fusion")
    assert bool(result["metrics"]["architecture_accuracy"]) == (recipe == "prototypes-2b")

    new = sorted((corpus / "audio" / "new").glob("*-?.wav"))
    assert tracecli("enroll", *new[:6], *model).status == 0
    rates = ("--false-naming", 0.25, "--human-false-alarm", 0.5, "--false-clearance", 0.25)  # dev is tiny
    assert (run := tracecli("calibrate", "--scorer", "energy", *rates, *model)).status == 0, run.err
    assert tracecli("compare", *new[:2], *model).status == 0
    query, person = tracecli("scan", new[7], next(mlaad[1].rglob("*.wav")), *model).records
    assert query["scorer"] == "energy"
    if recipe != "prototypes-2b":  # which has had eight steps
        assert result["metrics"]["accuracy"]["value"] > 0.7
        places = 2 if recipe == "gated-fusion" else 1  # half of whose input is a random encoder's
        assert "new" in [candidate["source"] for candidate in query["candidates"][:places]]
    if recipe == "gated-fusion":
        assert person["assumes_synthetic"] and person["verdict"] != "human"
        assert query["gate"]["ssl"] + query["gate"]["cores"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("recipe", "changes"), [("arcface", RESNET), ("gated-fusion", [*FUSION, TWO_BRANCHES])]
)
def test_an_interrupted_fit_resumes_to_the_same_model(mlaad, tmp_path, monkeypatch, recipe, changes):
    recipe, clips, steps = load_recipe(recipe, changes), read_corpus(mlaad), []

    def interrupt(stage, done, total):
        if stage == "training" and done == total - 1:
            raise KeyboardInterrupt

    def fit(out, **hooks):
        train_model(recipe, clips, Extractor(recipe.branches, "cpu"), tmp_path / out, **hooks)

    fit("whole")
    monkeypatch.setattr(pool, "MEMORY_BYTES", 0)  # and streaming from disk changes nothing
    with pytest.raises(KeyboardInterrupt):
        fit("broken", progress=interrupt)
    assert not (tmp_path / "broken" / "model.yaml").exists()
    fit("broken", progress=lambda stage, done, total: steps.append(stage))
    assert steps.count("training") == recipe.min_steps_per_epoch
    assert model_sha256(tmp_path / "broken") == model_sha256(tmp_path / "whole")
    logs = [(tmp_path / out / "metrics.jsonl").read_text() for out in ("whole", "broken")]
    assert logs[0] == logs[1] and len(logs[0].splitlines()) == recipe.epochs
    assert not (tmp_path / "broken" / "unfinished").exists()


def test_crops_as_long_as_a_window_train_and_scan(train, tracecli, mlaad, tmp_path):
    brief = ["epochs=1", "min_steps_per_epoch=1", "width=2", "stride=[4, 4]"]
    assert (run := train("prototypes-2b-full", *brief)).status == 0, run.err
    (record,) = tracecli("scan", next(mlaad[0].rglob("*.wav")), "--model", tmp_path / "model").records
    assert record["candidates"]


@pytest.mark.parametrize("value", [np.nan, 0])
def test_damaged_features_in_the_cache_are_computed_again(mlaad, tmp_path, value):
    extractor, requests = Extractor({}, "cpu", cache=tmp_path), [(next(mlaad[0].rglob("*.wav")), "clean")]
    sound = extractor.extract(requests).load()["quality"]
    (entry,) = tmp_path.rglob("*.npy")
    np.save(entry, np.full_like(np.load(entry), value))
    assert extractor.extract(requests).load()["quality"].equal(sound)


def test_nothing_follows_a_fits_last_line(mlaad, tmp_path):
    arguments = ["prototypes-2b", "--data", mlaad[0], "--out", tmp_path / "model", *sets(*RESNET)]
    run = subprocess.run([sys.executable, "-m", "trace_cli", "train", *arguments], capture_output=True)
    assert run.stderr.splitlines()[-1].startswith(b"Wrote prototypes-2b")


def test_the_gate_is_frozen_during_the_warm_up(train, tmp_path):
    weights = []
    for epochs in (1, 2, 3):
        changes = [*FUSION, TWO_BRANCHES, "warm_up_epochs=2"]
        assert train("gated-fusion", *changes, options=["--force", "--epochs", epochs]).status == 0
        weights.append(load_file(tmp_path / "model" / "weights.safetensors")["gate.0.weight"])
    assert weights[0].equal(weights[1]) and not weights[1].equal(weights[2])


def test_a_collapsed_gate_is_reported(train, monkeypatch):
    fit = ("gated-fusion", *FUSION, TWO_BRANCHES, "entropy_weight=100")
    assert "gate collapsed" not in train(*fit).err
    monkeypatch.setattr(
        "trace_cli.methods.gated_fusion.fit.gate_entropy_loss", lambda alpha: alpha[:, 0].mean()
    )
    assert "gate collapsed: cores" in train(*fit, options=["--force"]).err


def test_sources_trained_on_as_ood_do_not_set_the_threshold(train, tmp_path):
    assert "Every unknown source of dev" in train("cores-only", *FUSION, "ood_held_out=0").err
    assert "Every unknown" not in train("cores-only", *FUSION, options=["--force"]).err
    dev = Model.load(tmp_path / "model").dev
    assert len(set(dev.source[dev.truth < 0])) == 1


def test_nothing_is_overwritten_unasked(train, tmp_path):
    out = tmp_path / "model"
    out.mkdir()
    (out / "recipe.yaml").write_text("mine")
    assert train("nearest-neighbour", CORES).status == 2
    assert (out / "recipe.yaml").read_text() == "mine"
    (out / "recipe.yaml").rename(out / "notes.txt")
    assert train("nearest-neighbour", CORES, options=["--force"]).status == 0
    first = model_sha256(out)
    again = train("nearest-neighbour", CORES)
    assert again.status == 0 and "already holds" in again.err
    other = train("nearest-neighbour", CORES, "standardise=false")
    assert other.status == 2 and "--force" in other.err and model_sha256(out) == first
    assert train("nearest-neighbour", CORES, "standardise=false", options=["--force"]).status == 0
    assert model_sha256(out) != first and (out / "notes.txt").read_text() == "mine"


def test_eval_reaches_only_a_release_fit_and_unlicensed_rows_never_its_weights(train, manifest, tmp_path):
    data = manifest(lambda rows: [{**r, "licence": "none" if "bark" in r["source"] else "CC0"} for r in rows])

    def fitted(*options):
        assert train("nearest-neighbour", CORES, data=data, options=["--force", *options]).status == 0
        return {source.name: source.clips for source in Model.load(tmp_path / "model").settings.sources}

    assert list(fitted().values()) == [4] * 4
    assert ",eval," not in (tmp_path / "model" / "clips.csv").read_text()
    release = fitted("--release")
    assert "suno/bark" not in release and release["tts_models/en/ljspeech/vits"] == 8


def test_leaks_and_unreadable_clips_are_warned_of(train, manifest, tmp_path):
    def edit(rows):
        shutil.copy(rows[0]["path"], tmp_path / "copy.wav")
        (tmp_path / "broken.wav").write_bytes(b"not audio")
        rows[0]["group"] = "anna"
        copy = {**rows[0], "path": "copy.wav", "split": "eval"}
        return [*rows, copy, {**rows[0], "path": "broken.wav"}]

    run = train("nearest-neighbour", CORES, data=manifest(edit))
    assert run.status == 0
    assert all(text in run.err for text in ("1 clip(s) span", "1 group(s) span", "broken.wav"))


def test_a_pool_draws_each_clip_once_a_pass_and_clean_copies_at_their_share(mlaad):
    clips, conditions = read_corpus(mlaad, ["dev"])[:10], ["clean", "opus", "telephone"]
    features = Extractor({}, "cpu").extract([(clip.path, c) for clip in clips for c in conditions])
    drawn = pool.Pool(features, [clip for clip in clips for _ in conditions], {})
    requests = features.owner[
        np.concatenate(list(islice(drawn.batches(25, 0.6, np.random.default_rng(0)), 80)))
    ]
    assert set(Counter(requests // 3).values()) == {200}
    assert np.bincount(requests % 3) / 2000 == pytest.approx([0.6, 0.2, 0.2], abs=0.04)


def test_extract_fills_a_cache_that_numpy_reads_and_train_uses(train, tracecli, mlaad, tmp_path, monkeypatch):
    cache, index = ("--cache", tmp_path / "cache"), tmp_path / "index.jsonl"
    command = ("extract", *mlaad, "--recipe", "nearest-neighbour", *sets(CORES), *cache, "--out", index)
    assert tracecli(*command).status == 0
    rows = [json.loads(line) for line in index.read_text().splitlines()]
    assert {row["condition"] for row in rows if row["split"] == "dev"} == {"clean", "opus", "telephone"}
    assert {np.load(row["features"]["cores"]).shape[1] for row in rows} == {66}
    assert tracecli(*command).status == 2  # the index is there
    monkeypatch.delattr("trace_cli.features.cores.Cores")
    assert train("nearest-neighbour", CORES, options=cache).status == 0


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("cores-only", [*FUSION, "branches={quality: {kind: quality}}", "conditions=[clean, noise]"]),
        ("lite", ["copies=0.5", "conditions=[clean, noise]"]),
    ],
)
def test_extract_degrades_only_what_train_reads(train, tracecli, mlaad, monkeypatch, recipe, changes):
    asked, extract = set(), Extractor.extract

    def recorded(self, requests, *rest):
        asked.update((path, condition) for path, condition in requests if condition != "clean")
        return extract(self, requests, *rest)

    monkeypatch.setattr(Extractor, "extract", recorded)
    assert tracecli("extract", *mlaad, "--recipe", recipe, *sets(*changes)).status == 0
    extracted = asked.copy()
    asked.clear()
    train(recipe, *changes)
    assert asked and asked == extracted


def test_the_corpus_table_has_a_row_for_each_recipe_and_lambda(mlaad, tmp_path):
    main = runpy.run_path(Path(__file__).parent.parent / "benchmarks" / "corpus_table.py")["main"]
    arguments = [*mlaad, "--models", tmp_path, "--out", tmp_path / "table.md", "--lambdas", 0, 1]
    main(list(map(str, [*arguments, "--recipes", "prototypes-1", "prototypes-2a", *sets(*RESNET)])))
    rows = [line.split(" | ") for line in (tmp_path / "table.md").read_text().splitlines()[2:6]]
    assert [row[0] for row in rows] == [f"| prototypes {s}, λ={w}" for s in ("1", "2.A") for w in (0, 1)]
    assert [bool(row[7]) for row in rows] == [False, False, True, True]  # only 2.A reads architectures
