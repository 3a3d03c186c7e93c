import csv
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made_up_systems import write_wav
from sklearn.linear_model import Ridge
from trace_cli.methods.factored.closed_form import cross_validated_ridge, whitening, within_covariance

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.bundled import model_folder
from trace_cli.library.opening import open_tracing
from trace_cli.model.folder import Model
from trace_cli.model.settings import Source
from trace_cli.verdicts.thresholds import NEVER, exceeded_by, factor_threshold
from trace_cli.verdicts.tracer import Enrolled, Tracer

KNOWN = ["espeak-ng", "kokoro", "piper-cori", "tortoise"]
SOURCES = [*KNOWN, "piper-john", "festival-hts-slt", "amazon-polly-neural", "human-librispeech"]


@given(st.integers(0, 99), st.sampled_from([3, 30]))
def test_held_out_predictions_are_those_of_a_fit_without_the_unit(seed, width):
    rng = np.random.default_rng(seed)
    values, targets, units = rng.normal(size=(60, width)), rng.normal(size=60), rng.integers(4, size=60)
    weights = rng.random(60) * (rng.random(60) > 0.2)
    tensors = (torch.from_numpy(array).float() for array in (values, targets, weights))
    solution, held_out = cross_validated_ridge(*tensors, 0.5, units)
    ridge = Ridge(0.5, fit_intercept=False)
    np.testing.assert_allclose(solution, ridge.fit(values, targets, weights).coef_, atol=1e-3)
    for unit in range(4):
        ridge.fit(values[units != unit], targets[units != unit], weights[units != unit])
        np.testing.assert_allclose(held_out[units == unit], ridge.predict(values[units == unit]), atol=1e-2)


def test_whitening_makes_the_spread_within_classes_round():
    generator = torch.Generator().manual_seed(0)
    classes = torch.arange(4000) % 2
    noise = torch.randn(4000, 2, generator=generator) @ torch.tensor([[3.0, 1.0], [0.0, 0.5]])
    root = whitening(within_covariance(noise + 50 * classes[:, None], classes), 1e-6)
    torch.testing.assert_close((noise @ root).T.cov(), torch.eye(2), atol=0.01, rtol=0)


def test_thresholds_by_hand():
    # A 20th score is the largest one time in 20, and one of the two largest one time in 10.
    scores = np.arange(1.0, 20)
    assert 19 < exceeded_by(scores, 0.05) < 19.001
    assert 18 < exceeded_by(scores, 0.1) < 18.001
    # Nine right guesses reach 90% even if the next one is wrong; eight do not.
    falling = -np.arange(12.0)
    assert factor_threshold(falling, np.arange(12) < 9, 0.9) == -8
    assert factor_threshold(falling, np.arange(12) < 8, 0.9) == NEVER


def write_manifest(corpus, path, sources, change=lambda row: row):
    taken = Counter()
    with (corpus / "manifest.csv").open() as file, path.open("w") as out:
        reader = csv.DictReader(file)
        writer = csv.DictWriter(out, reader.fieldnames)
        writer.writeheader()
        for row in reader:
            taken[key := (row["source"], row["split"])] += 1
            if row["source"] in sources and taken[key] <= 13:
                writer.writerow(change({**row, "path": corpus / row["path"]}))
    return path


def train(tracecli, manifest, out, *more):
    small = ["--set", "conditions=[clean, telephone]", "--set", "folds=3", "--set", "episodes=4"]
    run = tracecli("train", "lite", "--data", manifest, "--out", out, *small, *more)
    assert run.status == 0, run.err
    assert "learned nothing of people" in run.err or "cannot show a 1% false-alarm rate" in run.err
    return Model.load(out)


def test_a_small_fit_names_its_sources_and_holds_strangers_out(tracecli, corpus, tmp_path):
    manifest = write_manifest(corpus, tmp_path / "small.csv", SOURCES)
    model = train(tracecli, manifest, tmp_path / "model")
    assert [source.name for source in model.settings.sources] == KNOWN

    with manifest.open() as file:
        unseen = [row for row in csv.DictReader(file) if row["split"] == "eval" and row["source"] in KNOWN]
    records = tracecli("scan", *(row["path"] for row in unseen), "--model", model.folder).records
    right = [r["candidates"][0]["source"] == row["source"] for r, row in zip(records, unseen, strict=True)]
    assert np.mean(right) > 0.9
    fitted_on = (model.folder / "clips.csv").read_text()
    assert not any(record["sha256"] in fitted_on for record in records)

    dev = model.dev
    strangers = np.flatnonzero((dev.truth < 0) & np.isin(dev.source, KNOWN))
    own_logits = dev.observed.evidence.logits[strangers, np.searchsorted(KNOWN, dev.source[strangers])]
    assert len(strangers) and np.isneginf(own_logits).all()


def through_a_call(corpus, folder, source, count):
    paths = sorted((corpus / "audio" / source).iterdir())[:count]
    return [
        write_wav(folder / source / f"{p.stem}.wav", Degrader()(read_samples(p), "telephone", 0))
        for p in paths
    ]


def test_a_source_enrolled_from_calls_does_not_match_every_call(tracecli, corpus, tmp_path):
    more = ["bark", "flite", "larynx", "pico", "moss-tts", "higgs-audio", "google-gemini", "flashspeech"]
    model = train(
        tracecli, write_manifest(corpus, tmp_path / "small.csv", SOURCES + more), tmp_path / "model"
    )
    enrolled = through_a_call(corpus, tmp_path, "jets-ljspeech", 5)
    assert tracecli("enroll", *enrolled, "--model", model.folder).status == 0
    tracer = open_tracing(model).tracer
    matches = tracer.dev_evidence()[0].logits[tracer.dev.condition == "telephone", -1]
    assert np.mean(matches > 0) < 0.05


def test_a_match_as_close_as_a_relatives_does_not_outvote_the_detectors():
    """A person matches a vocoder or a clone of their own voice about this well."""
    model = Model.load("default")
    network, calibration = model.network, model.settings.calibration
    quality = torch.from_numpy(model.dev.observed.evidence.quality[model.dev.condition == "clean"]).float()
    for pristine in (-4.0, 4.0):
        odds = {"speech": 4.0, "pristine": pristine}  # every other probe says no, as for most people
        probes = torch.tensor([odds.get(name, -4.0) for name in network.probes])
        answers = torch.cat([probes, quality.median(0).values])[None]
        assert calibration.scale * network.synthetic(answers, torch.tensor([[5.0]])) + calibration.offset < 0


def test_without_people_it_assumes_synthetic_input(tracecli, corpus, tmp_path):
    manifest = write_manifest(corpus, tmp_path / "machines.csv", SOURCES[:-1])
    model = train(tracecli, manifest, tmp_path / "model")
    (record,) = tracecli("scan", corpus / "audio/human-vctk/000.flac", "--model", model.folder).records
    assert record["assumes_synthetic"] and record["synthetic"] is None


def test_unlicensed_clips_are_named_by_a_release_but_do_not_shape_it(tracecli, corpus, tmp_path):
    def release(name, unlicensed):
        sources = [*KNOWN, "piper-john", "human-librispeech", unlicensed]
        return train(
            tracecli, write_manifest(corpus, tmp_path / f"{name}.csv", sources), tmp_path / name, "--release"
        )

    models = release("a", "amazon-polly-neural"), release("b", "f5-tts")
    assert "f5-tts" in [source.name for source in models[1].settings.sources]
    a, b = (model.network.state_dict() for model in models)
    for name in ("experts.ripple.projection", "experts.robust.standardised.mean"):
        assert (a[name] - b[name]).norm() < 2e-3 * a[name].norm()


@pytest.mark.parametrize("name", ["default", "lite"])
def test_bundled_models_name_the_corpus_and_say_what_they_were_fitted_on(corpus, name):
    folder = model_folder(name)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 30_000_000
    with (corpus / "manifest.csv").open() as file:
        systems = {row["source"] for row in csv.DictReader(file) if row["kind"] == "synthetic"}
    named = {source.name for source in Model.load(name).settings.sources}
    assert systems <= named
    with (folder / "clips.csv").open() as file:
        clips = list(csv.DictReader(file))
    assert named <= {clip["source"] for clip in clips}
    assert all(len(c["sha256"]) == 64 and (c["origin"] or c["licence"] == "generated") for c in clips)


def judged(tracer, *leading):
    """The finding for plainly synthetic speech whose first logits are these."""
    evidence = tracer.dev.observed.evidence[:1]
    logits = np.full_like(evidence.logits, -40.0)
    logits[0, : len(leading)] = leading
    certain = {"seconds": np.array([4.0]), "speech": np.array([9.0]), "synthetic": np.array([99.0])}
    return tracer.judge(replace(evidence, logits=logits, **certain))[0]


@pytest.mark.parametrize("scorer", ["sme", "msp"])
def test_no_scorer_names_a_source_that_is_less_likely_than_a_stranger(scorer):
    tracer = Tracer(Model.load("lite"), scorer=scorer)
    assert judged(tracer, -1).source is None
    assert judged(tracer, 9).source == tracer.sources[0].name


def test_an_enrolled_system_excuses_one_dev_source_at_most(monkeypatch):
    model = Model.load("lite")
    twin, relative = "piper-john", "piper-cori"
    matches = np.where((model.dev.source == twin) | (model.dev.source == relative), 50.0, -50.0)
    matches[np.argmax(model.dev.source == relative)] = -50
    monkeypatch.setattr(model, "match", lambda *_: matches[:, None].copy())
    enrolled = Enrolled([Source("mine", clips=5)], np.array([False]), np.zeros((1, 1), "f4"))
    column = Tracer(model, enrolled).dev_evidence()[0].logits[:, -1]
    assert set(model.dev.source[column == 50]) == {relative}


def test_too_few_clips_is_a_clear_error(tracecli, corpus, tmp_path):
    manifest = write_manifest(
        corpus, tmp_path / "none.csv", SOURCES[:5], lambda row: {**row, "licence": "none"}
    )
    options = ["--release", "--set", "conditions=[clean]"]
    run = tracecli("train", "lite", "--data", manifest, "--out", tmp_path / "model", *options)
    assert run.status == 1 and "only licensed ones" in run.err


def test_two_bundled_sources_that_tie_are_both_shown_and_neither_is_named():
    tracer = Tracer(Model.load("lite"))
    first, second = (source.name for source in tracer.sources[:2])
    assert judged(tracer, 20, 18).source == first
    tie = judged(tracer, 20, 19)
    assert (tie.verdict, tie.source) == ("unknown_source", None)
    assert first in tie.message and second in tie.message
