import csv
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made_up_features import NARROW, RECIPE, WIDE, clips_of, corpus, extracted, fit_model, observed
from made_up_systems import EXAMPLES, write_system
from sklearn.linear_model import Ridge

from trace_cli.bundled import model_folder
from trace_cli.errors import TraceError
from trace_cli.methods.default.fit import fit_table, nameable
from trace_cli.methods.default.linear import Regression, whitening, within_covariance
from trace_cli.methods.default.network import Outputs
from trace_cli.methods.default.regressions import Regressions
from trace_cli.methods.default.table import Table, make_folds
from trace_cli.model.folder import Model
from trace_cli.model.settings import NONE_OF_THESE
from trace_cli.training.sampling import chosen_copies
from trace_cli.verdicts.tracer import Tracer

CLIPS = corpus()
NAMED = [*NARROW, *WIDE]


def table_of(clips):
    copies = chosen_copies(clips, RECIPE.conditions, RECIPE.copies)
    return Table.of(
        extracted(copies),
        [clip for clip, _ in copies],
        [s.name for s in nameable(clips, print)],
        [*RECIPE.branches],
    )


@pytest.fixture(scope="module")
def fitted():
    table = table_of(CLIPS)
    settings, regressions, dev, rows = fit_table(table, RECIPE, nameable(CLIPS, print), lambda *_: None)
    network = regressions.network
    return SimpleNamespace(table=table, settings=settings, network=network, dev=dev, rows=rows)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fit_model(CLIPS, tmp_path_factory.mktemp("ridge"))


@given(st.integers(0, 99), st.sampled_from([3, 80]))
def test_a_regression_is_scikit_learns_ridge(seed, width):
    rng = np.random.default_rng(seed)
    values, targets = rng.normal(size=(60, width)), rng.normal(3, size=(60, 2))
    weights, strata = rng.random(60) * (rng.random(60) > 0.2), rng.integers(3, size=60)
    emphasis = np.array([1, 0.1, 2.5])[strata]
    regression = Regression(torch.from_numpy(values).float(), weights, strata)
    slopes, offsets = regression.solve(torch.from_numpy(targets).float(), emphasis, 0.5)
    with_constant = np.column_stack([values, np.full(60, 0.5)])
    expected = Ridge(0.5, fit_intercept=False).fit(with_constant, targets, weights * emphasis).coef_
    np.testing.assert_allclose(slopes, expected[:, :-1], atol=1e-3)
    np.testing.assert_allclose(offsets, expected[:, -1] * 0.5, atol=1e-3)


def test_whitening_makes_the_weighted_spread_within_classes_round():
    generator = torch.Generator().manual_seed(0)
    classes, weights = torch.arange(4000) % 2, (torch.arange(4000) >= 100).float()
    noise = torch.randn(4000, 2, generator=generator) @ torch.tensor([[3.0, 1.0], [0.0, 0.5]])
    noise[:100] *= 100
    root = whitening(within_covariance(noise + 50 * classes[:, None], classes, weights), 1e-6)
    torch.testing.assert_close((noise[100:] @ root).T.cov(), torch.eye(2), atol=0.01, rtol=0)


def test_more_splits_leave_the_chosen_copies_as_they_were():
    train, later = clips_of("a", ["site"], 400), clips_of("a", ["site"], 900, split="eval")[400:]
    conditions = ["clean", "codec", "telephone"]
    alone, together = chosen_copies(train, conditions, 2), chosen_copies(later + train, conditions, 2)
    assert alone == [(clip, condition) for clip, condition in together if clip.split == "train"]
    clean, codec, telephone = ({clip for clip, c in alone if c == condition} for condition in conditions)
    assert clean == set(train) and codec != telephone
    assert 25 < len(codec) < 55  # about twice the root of 400


@pytest.mark.parametrize("seed", range(3))
def test_each_place_and_each_family_is_kept_out_of_one_fold(fitted, seed):
    table = fitted.table
    folds = make_folds(table, RECIPE.folds, np.random.default_rng(seed))
    assert (sum(fold.tested for fold in folds) == 1).all()
    for fold in folds:
        assert not set(table.place[fold.tested]) & set(table.place[fold.fitted])
    for family in [*([source] for source in WIDE), ["wide-03", "wide-04"]]:
        assert any(not np.isin(table.source[fold.fitted], family).any() for fold in folds)


@pytest.mark.parametrize("unit", ["group", "sha256"])
def test_a_corpus_without_places_holds_out_groups_or_else_clips(unit):
    groups = [clip.origin.partition("/")[0] if unit == "group" else None for clip in CLIPS]
    table = table_of([replace(c, origin=None, group=g) for c, g in zip(CLIPS, groups, strict=True)])
    folds, labels = make_folds(table, RECIPE.folds, np.random.default_rng(0)), getattr(table, unit)
    for source in ("human", *WIDE):
        own = table.source == source
        assert any((own & fold.tested).any() and (own & fold.fitted).any() for fold in folds)
        assert not any(set(labels[own & f.tested]) & set(labels[own & f.fitted]) for f in folds)


def test_the_labels_of_rows_that_are_left_out_do_not_reach_the_fit(fitted):
    table, settings = fitted.table, fitted.settings
    kept = make_folds(table, RECIPE.folds, np.random.default_rng(0))[0].fitted
    falsified = replace(
        table,
        source=np.where(kept, table.source, WIDE[0]),
        kind=np.where(kept, table.kind, "synthetic"),
        place=np.where(kept, table.place, "elsewhere"),
        pristine=table.pristine ^ ~kept,
        factors={name: np.where(kept, labels, "hifigan") for name, labels in table.factors.items()},
    )

    def weights(table):
        network = type(fitted.network)(**{k: v for k, v in settings.network.items() if k != "kind"})
        Regressions(table, RECIPE, network, settings.factors)(kept)
        return network.state_dict()

    torch.testing.assert_close(weights(falsified), weights(table), atol=1e-3, rtol=0)


def test_dev_is_scored_by_fits_that_never_saw_its_place_or_its_strangers(fitted, monkeypatch):
    table, seen, call = fitted.table, [], Regressions.__call__
    monkeypatch.setattr(Regressions, "__call__", lambda self, rows: seen.append(rows) or call(self, rows))
    *_, dev, rows = fit_table(table, RECIPE, fitted.settings.sources, lambda *_: None)
    *of_folds, last = seen
    assert last.all() and len(of_folds) == RECIPE.folds
    folds = make_folds(table, RECIPE.folds, np.random.default_rng(RECIPE.seed))
    for fold, used in zip(folds, of_folds, strict=True):
        scored = fold.tested[rows]
        assert scored.any() and not set(table.place[rows[scored]]) & set(table.place[used])
        strangers = scored & (dev.truth < 0) & np.isin(dev.source, NAMED)
        assert strangers.any() and not set(dev.source[strangers]) & set(table.source[used])


def test_a_stranger_has_no_logit_of_its_own_and_kin_are_no_rivals(fitted):
    dev, logits = fitted.dev, fitted.dev.observed.evidence.logits
    own = dev.source[:, None] == np.array(NAMED)
    assert np.isneginf(logits[own & (dev.truth < 0)[:, None]]).all()
    assert set(dev.source[dev.truth < 0]) >= set(NARROW)
    known = dev.truth >= 0
    assert (own.argmax(1) == dev.truth)[known].all()
    assert np.mean((logits.argmax(1) == dev.truth)[known]) > 0.9
    assert np.isneginf(logits[dev.source == "wide-04", NAMED.index("wide-03")]).all()


def test_a_system_from_one_place_is_held_to_a_higher_bar(fitted):
    network, columns = fitted.network, [NAMED.index(NARROW[0]), NAMED.index(WIDE[0])]
    assert network.origins[columns].tolist() == [1, 5]
    outputs = 0.6 * torch.eye(len(fitted.table.systems))[columns]
    logits = network.calibrated(Outputs(outputs, {}, {}), network.origins).logits
    assert logits[0, columns[0]] < logits[1, columns[1]]


def test_people_and_music_give_no_source_and_systems_are_named_in_a_new_place(model):
    tracer = Tracer(model)

    def findings(source, kind):
        clips = clips_of(source, [f"new{n}" for n in range(10)], 2, kind)
        return tracer.judge(tracer.weigh(observed(model, clips)))

    people = findings("human", "human")
    assert not any(finding.source for finding in people)
    assert np.mean([finding.verdict == "human" for finding in people]) > 0.8
    assert max(finding.score for finding in people) < tracer.thresholds.source
    assert {finding.verdict for finding in findings("music", "nonspeech")} == {"no_speech"}
    assert np.mean([f.source == name for name in WIDE for f in findings(name, "synthetic")]) > 0.9
    assert np.mean([f.source is None for n in range(10) for f in findings(f"new-{n}", "synthetic")]) > 0.85


def test_people_are_background_to_every_read_out(fitted):
    with torch.no_grad():
        outputs = fitted.network.outputs(fitted.network.embed(fitted.table.features))
    for values in (outputs.sources, *outputs.factors.values()):
        assert values[fitted.table.kind == "human"].mean(0).abs().max() < 0.15


def test_a_vendor_needs_two_products_from_several_places(fitted):
    labels = {"vendor": "acme", "vocoder": "hifigan", "architecture": "vits", "dataset": "vctk"}
    assert fitted.settings.factors == {name: [label, NONE_OF_THESE] for name, label in labels.items()}


def test_the_saved_network_gives_the_outputs_of_the_fit(fitted, model):
    table, settings = fitted.table, fitted.settings
    with torch.no_grad():
        embedding = Regressions(table, RECIPE, fitted.network, settings.factors)(np.ones(len(table), bool))
        loaded = model.network.embed(table.features)
        torch.testing.assert_close(loaded, embedding, atol=1e-3, rtol=0)
        saved, made = model.network.read(loaded), fitted.network.read(embedding)
    for name in ("logits", "synthetic", "speech", "factors"):
        torch.testing.assert_close(getattr(saved, name), getattr(made, name), atol=0.02, rtol=0)


def test_a_source_needs_five_unedited_clips_and_some_in_train():
    clips = clips_of("five", ["a"], 3) + clips_of("five", ["b"], 2, split="dev")
    clips += clips_of("four", ["a"], 4) + clips_of("four", ["b"], edit="reverb")
    clips += clips_of("dev-only", ["a"], split="dev") + clips_of("human", ["a"], kind="human")
    warnings = []
    assert [(s.name, s.clips, s.origins) for s in nameable(clips, warnings.append)] == [("five", 5, 2)]
    assert len(warnings) == 1 and "four" in warnings[0]


def test_a_release_learns_from_every_clip_but_names_the_sources_that_were_tested(model, tmp_path):
    more = clips_of("rare", ["x"], split="eval") + clips_of("late", ["x", "y"], split="eval")
    more += clips_of(NARROW[0], ["x", "y"], split="eval", licence="none")
    release = fit_model(CLIPS + more, tmp_path, release=True)
    assert [s.name for s in release.settings.sources] == [s.name for s in model.settings.sources] == NAMED
    assert (model.network.origins[0], release.network.origins[0]) == (1, 3)


@pytest.mark.parametrize("counts", [(8, 8), (8, 4, 4)])
def test_too_few_sources_or_clips_is_a_clear_error(tmp_path, counts):
    clips = [clip for n, count in enumerate(counts) for clip in clips_of(f"system-{n}", ["site"], count)]
    with pytest.raises(TraceError, match=r"three unrelated synthetic sources.*5 clips"):
        fit_model(clips, tmp_path)


def test_a_model_trained_without_people_names_its_sources_and_assumes_synthetic_input(tracecli, tmp_path):
    data, out = tmp_path / "corpus", tmp_path / "model"
    train = ["train", "lite", "--data", data, "--out", out, "--set", "conditions=[clean]", "--set", "folds=3"]
    for system in range(4):
        write_system(data / "train" / f"system-{system}", system, range(3))
        write_system(data / "dev" / f"system-{system}", system, [6])
    run = tracecli(*train)
    assert run.status == 1 and "5 clips or more" in run.err and not (out / "model.yaml").exists()

    for system in range(4):
        write_system(data / "train" / f"system-{system}", system, range(3, 6))
    run = tracecli(*train)
    assert run.status == 0 and "learned nothing of people" in run.err
    unseen = [write_system(tmp_path / "unseen", system, [7])[0] for system in range(4)]
    *records, other = tracecli("scan", *unseen, EXAMPLES / "espeak-ng.mp3", "--model", out).records
    assert [r["candidates"][0]["source"] for r in records] == [f"system-{system}" for system in range(4)]
    assert other["assumes_synthetic"] and other["synthetic"] is None


@pytest.mark.parametrize(("name", "megabytes"), [("default", 45), ("lite", 30)])
def test_bundled_models_say_what_they_were_fitted_on(name, megabytes):
    folder = model_folder(name)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= megabytes * 1_000_000
    named = {source.name for source in Model.load(name).settings.sources}
    assert {"espeak-ng", "flite", "kokoro", "piper", "microsoft", "mimic3", "elevenlabs", "openai"} <= named
    with (folder / "clips.csv").open() as file:
        clips = list(csv.DictReader(file))
    assert named <= {clip["source"] for clip in clips}
    assert all(len(c["sha256"]) == 64 and (c["origin"] or c["licence"] == "generated") for c in clips)
