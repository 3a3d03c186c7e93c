"""The evaluation's figures, on outcomes small enough to count by eye."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

from trace_cli.corpora.clip import Clip
from trace_cli.evaluation.channels import ChannelRates
from trace_cli.evaluation.detection import Detector
from trace_cli.evaluation.figures import contrast, mean_of_sources, share
from trace_cli.evaluation.measures import measure
from trace_cli.evaluation.outcomes import FactorOutcomes, Outcomes
from trace_cli.evaluation.scenarios import is_kin, scenario_of
from trace_cli.evaluation.trials import TRIALS, compacted, draw_trials, k_shot_f1
from trace_cli.metrics import fpr95
from trace_cli.model.settings import Source

# source, best guess, score, synthetic score, verdict, name given, true architecture, its guess, its label
ROWS = """
a      a  9  5  known_source    a  vits  vits  vits
a      a  8  5  known_source    a  vits  vits  vits
a      a  3  5  unknown_source  -  vits  vits  -
b      a  7  5  known_source    a  hmm   vits  vits
twin   a  6  5  known_source    a  vits  vits  vits
new    b  2  5  unknown_source  -  hmm   vits  -
new    b  1  0  inconclusive    -  hmm   hmm   -
new    a  0  -4 human           -  hmm   vits  -
anna   a  0  -5 human           -  -     vits  -
anna   a  0  -5 human           -  -     vits  -
anna   a  0  -5 human           -  -     vits  -
boris  a  0  4  unknown_source  -  -     vits  vits
music  a  0  0  no_speech       -  -     vits  -
"""
RESULT = {"model_sha256": "ab", "scorer": "sme", "clips": {"all": 13, "fitted_on": 0}}


@pytest.fixture(scope="module")
def outcomes():
    cells = np.array([line.split() for line in ROWS.strip().splitlines()])
    source, guess, score, synthetic, verdict, named, *factor = np.where(cells == "-", "", cells).T
    kinds = {"anna": "human", "boris": "human", "music": "nonspeech"}
    empty = np.full(len(source), "")
    return Outcomes(
        findings=[],
        source=source,
        kind=np.array([kinds.get(name, "synthetic") for name in source]),
        group=empty,
        subset=np.where(np.isin(source, ["b", "twin"]), "hard", ""),
        scenario=np.where(source == "new", "unseen dataset", ""),
        known=np.isin(source, ["a", "b"]),
        kin=source == "twin",
        scored=source != "",
        guess=guess,
        score=score.astype(float),
        synthetic_score=synthetic.astype(float),
        log_lr=np.zeros(len(source)),
        verdict=verdict,
        named=named,
        channel=np.where(source == "boris", "noisy", "wideband"),
        factors={"architecture": FactorOutcomes(factor[0], factor[0] != "", *factor[1:])},
        factor_scores={},
        gate={"ssl": score.astype(float) / 10},
        identities=(source[:, None] == np.unique(source)).astype(np.float32),
    )


def test_every_rate(outcomes):
    figures = measure(outcomes)["metrics"]
    assert {name: figure["value"] for name, figure in figures.items()} == pytest.approx(
        {
            "accuracy": 3 / 4,
            "fpr95": 1 / 4,
            "eerc": 1 / 4,
            "ood_eer": 1 / 4,
            "auroc": 15 / 16,
            "closed_set_f1": (6 / 7 + 0) / 2,
            "detection_eer": 1 / 4,
            "min_dcf": 2 / 8,
            "synthetic_called_synthetic": 6 / 8,
            "cllr": 1,
            "human_false_alarm": 1 / 4,
            "false_clearance": 1 / 8,
            "false_naming": 1 / 4,
            "known_misnamed": 1 / 4,
            "known_named": 2 / 4,
            "unknown_called_synthetic": 2 / 4,
            "human_called_human": 3 / 4,
            "inconclusive": 1 / 12,
            "nonspeech_called_no_speech": 1,
            "architecture_accuracy": 2 / 4,
            "architecture_precision": 3 / 4,
            "architecture_coverage": 4 / 8,
        }
    )
    for name in ("accuracy", "fpr95", "human_false_alarm"):  # one source is all right, the other all wrong
        assert figures[name]["balanced"]["value"] == pytest.approx(0.5)
        assert (figures[name]["low"], figures[name]["high"]) == (0, 1)


def test_breakdowns(outcomes):
    result = measure(outcomes)
    assert [result["kin"][part]["fpr95"]["value"] for part in ("kin", "strangers")] == [1, 0]
    assert result["kin"]["kin"]["fpr95"]["low"] is None  # one source says nothing of the spread
    assert result["scenarios"]["unseen dataset"]["architecture_accuracy"]["value"] == pytest.approx(1 / 3)
    assert [result["subsets"]["hard"][name]["value"] for name in ("accuracy", "false_naming")] == [0, 1]
    assert [part["human_false_alarm"]["value"] for part in result["human_corpora"].values()] == [0, 1]
    assert [result["sources"][name]["fpr95"] for name in ("twin", "new")] == [1, 0]
    assert result["gate"]["ssl"] == pytest.approx({"known": 0.675, "unknown": 0.225, "human": 0})
    json.dumps(result, allow_nan=False)


def test_detection_of_each_source_and_subset(outcomes):
    subset = np.where(np.isin(outcomes.source, ["new", "anna"]), "both", outcomes.subset)
    result = measure(replace(outcomes, subset=subset))
    costs = {name: source.get("min_dcf") for name, source in result["sources"].items()}
    # Finding the last two of `new` would cost a false alarm on boris: 1.9 / 4, which is less than 2 / 3.
    expected = {"a": 0, "b": 0, "twin": 0, "new": 1.9 / 4, "anna": 0, "boris": 2 / 8, "music": None}
    assert costs == pytest.approx(expected)
    assert result["sources"]["new"]["detection_eer"] == pytest.approx(1 / 4)
    assert result["sources"]["new"]["synthetic_called_synthetic"] == pytest.approx(1 / 3)
    figures = {name: part["min_dcf"] for name, part in result["subsets"].items()}
    assert {name: (f["value"], f["clips"]) for name, f in figures.items()} == {"both": (0, 6), "hard": (0, 6)}
    assert figures["hard"]["high"] == 1, "four people cannot show that the cost is low"


def test_a_paired_interval_sees_a_lead_that_separate_ones_miss(outcomes):
    """One source on each side, as in In-the-Wild, whose speakers differ far more than the detectors do."""
    random, synthetic, speaker = np.random.default_rng(0), np.arange(1200) % 2 == 0, np.arange(1200) // 100
    kind = np.where(synthetic, "synthetic", "human")
    labels = replace(outcomes, source=kind, kind=kind, group=speaker.astype(str))
    noise = random.normal(size=1200) + np.linspace(-3, 3, 12)[speaker]
    ours, theirs = (Detector(labels, noise + lead * synthetic, kind != "") for lead in (2.5, 1.5))
    own, other, gap = (
        f["detection_eer"] for f in (ours.figures(), theirs.figures(), ours.differences(theirs))
    )
    assert own["high"] > other["low"]
    assert gap["value"] == pytest.approx(own["value"] - other["value"])
    assert gap["low"] < gap["value"] < gap["high"] < 0


def test_saving_rates_keeps_what_else_was_measured_of_that_model(outcomes, tmp_path):
    rates, path = ChannelRates(), tmp_path / "metrics.json"
    rates.add("clean", outcomes)
    for model, kept in (("ab", True), ("cd", False), (None, False)):
        noisy = {"mine": 2, "false_naming": {"rate": 1}}
        path.write_text(json.dumps({"model_sha256": model, "splices": 1, "channels": {"noisy": noisy}}))
        assert rates.save(tmp_path, RESULT, "dev") == ([] if kept else ["splices"])
        saved = json.loads(path.read_text())
        assert ("splices" in saved, "mine" in saved["channels"]["noisy"]) == (kept, kept)
        assert saved["model_sha256"] == "ab" and "false_naming" not in saved["channels"]["noisy"]


def test_a_lost_clip_does_not_dilute_a_false_rate(outcomes):
    lost = np.arange(13) == 8
    verdict = np.where(lost, "error", outcomes.verdict)
    figures = measure(replace(outcomes, scored=~lost, verdict=verdict))["metrics"]
    assert figures["human_false_alarm"]["value"] == pytest.approx(1 / 3)
    assert figures["human_called_human"]["value"] == 2 / 4


def test_no_errors_seen_is_not_certainty():
    figure = share(np.zeros(251, bool), np.arange(251) % 5)
    assert (figure["value"], figure["high"]) == pytest.approx((0, 1 - 0.025 ** (1 / 251)))
    known = np.arange(300) >= 251
    figure = contrast(
        lambda weights: fpr95(known * 1.0, known, weights), np.arange(300) % 5 + 5 * known, known
    )
    assert (figure["value"], figure["high"]) == pytest.approx((0, 1 - 0.025 ** (1 / 251)))


def test_a_gap_between_groups_of_sources():
    gap = mean_of_sources(np.array([0.9, 0.9, np.nan]), less=np.array([0.5, 0.7]))
    assert gap == pytest.approx({"value": 0.3, "low": 0.2, "high": 0.4, "sources": 4})


def test_copies_of_a_clip_do_not_narrow_a_channel_s_interval(outcomes, tmp_path):
    saved, rates = [], ChannelRates()
    for condition in ("clean", "opus"):
        rates.add(condition, outcomes)
        rates.save(tmp_path, RESULT, "dev")
        saved.append(json.loads((tmp_path / "metrics.json").read_text())["channels"])
    expected = {"rate": 0, "low": 0, "high": 1 - 0.025 ** (1 / 3), "clips": 3}
    assert [channels["wideband"]["human_false_alarm"] for channels in saved] == [pytest.approx(expected)] * 2
    assert saved[1]["noisy"]["conditions"] == ["clean", "opus"]
    assert saved[1]["noisy"]["human_false_alarm"]["rate"] == 1
    assert "false_naming" not in saved[1]["noisy"]


@pytest.mark.parametrize(
    ("architecture", "dataset", "kin_of", "scenario", "kin"),
    [
        ("vits", "vctk", None, "seen combination", True),
        ("vits", "ljspeech", None, "unseen combination", False),
        ("f5", "vctk", None, "unseen architecture", False),
        ("vits", "mls", "stranger", "unseen dataset", False),
        ("f5", "mls", "a", "both unseen", True),
        ("bark", None, None, "factor not labelled", False),
    ],
)
def test_scenarios(architecture, dataset, kin_of, scenario, kin):
    sources = [Source("a", "vits", "vctk"), Source("b", "hmm", "ljspeech"), Source("c", "bark")]
    clip = Clip(Path("x"), "new", "synthetic", "eval", architecture, dataset, kin_of=kin_of)
    assert (scenario_of(clip, sources), is_kin(clip, sources)) == (scenario, kin)
    assert not is_kin(replace(clip, source="c"), sources)


def test_k_shot_agrees_with_a_plain_loop():
    random = np.random.default_rng(0)
    source = np.arange(90) % 3
    identities = random.normal(size=(3, 120))[source] + 4 * random.normal(size=(90, 120))
    identities /= np.linalg.norm(identities, axis=1, keepdims=True)
    plain = []
    for _ in range(200):
        support = np.array([random.choice(np.flatnonzero(source == s), 3, replace=False) for s in range(3)])
        means = identities[support].mean(1)
        queries = np.setdiff1d(np.arange(90), support)
        guess = (identities[queries] @ means.T / np.linalg.norm(means, axis=1)).argmax(1)
        plain.append(f1_score(source[queries], guess, average="macro"))
    assert 0.5 < np.mean(plain) < 0.9
    assert k_shot_f1(identities, source, 3).mean() == pytest.approx(np.mean(plain), abs=0.02)
    assert k_shot_f1(compacted(identities), source, 3) == pytest.approx(k_shot_f1(identities, source, 3))


def test_trials_across_groups_expose_a_model_that_knows_only_the_sentence():
    source, group = np.repeat(["a", "b"], 20), np.tile(np.repeat(["x", "y"], 10), 2)
    identities = np.repeat([[1.0, 0], [-1, 0], [0, 1], [0, -1]], 10, axis=0)
    assert k_shot_f1(identities, source, 1).min() > 0.4
    assert k_shot_f1(identities, source, 1, group).max() == 0


def test_support_is_never_queried_and_never_a_lost_clip():
    groups, usable = np.arange(12) // 3, np.arange(12) != 4
    support, queried = draw_trials(groups, usable, 5, np.random.default_rng(0))
    assert support.shape == (TRIALS, 5)
    for chosen, asked in zip(support, queried, strict=True):
        assert len(set(chosen) - {4}) == 5
        assert set(groups[asked]) == set(groups) - set(groups[chosen]) != set()


def test_small_sources_are_left_out_and_lost_clips_are_misses():
    source = np.repeat(["a", "b", "c"], [5, 5, 2])
    identities = np.eye(3)[np.repeat([0, 1, 2], [5, 5, 2])]
    identities[0] = 0  # of a's two queries, one is right and one is lost
    np.testing.assert_allclose(k_shot_f1(identities, source, 3), [2 / 3, 1, np.nan])
