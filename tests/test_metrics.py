import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from trace_cli import metrics

# In falling order of score: known, known, unknown, known, unknown, known, unknown, unknown.
SCORES = np.arange(8.0)[::-1]
KNOWN = np.array([1, 1, 0, 1, 0, 1, 0, 0], bool)


def random_case(seed):
    random = np.random.default_rng(seed)
    positive = np.arange(60) % 3 == 0
    return np.round(random.normal(positive, 1), 1), positive, random.integers(1, 4, 60)


def test_rates_of_a_small_ranking():
    assert metrics.fpr95(SCORES, KNOWN) == 0.5  # the last known clip is below two of four unknown ones
    assert metrics.eer(SCORES, KNOWN) == 0.25  # the top four hold one unknown clip and miss one known
    assert metrics.auroc(SCORES, KNOWN) == (4 + 4 + 3 + 2) / 16
    assert metrics.accuracy(KNOWN[:4], np.array([1, 1, 6, 2])) == 0.4


def test_eerc_counts_a_misnamed_clip_as_a_miss():
    right = KNOWN & (SCORES != 7)  # the top five now miss two known clips and accept two unknown ones
    assert metrics.eerc(SCORES, KNOWN, right) == 0.5
    assert metrics.eerc(SCORES, KNOWN, KNOWN) == 0.25
    assert metrics.eerc(SCORES, KNOWN, np.zeros(8, bool)) == 1


def test_fpr95_may_reject_exactly_one_known_clip_in_twenty():
    scores = np.r_[np.arange(1.0, 21), 0.5, 1.5, 2, 9]
    assert metrics.fpr95(scores, np.arange(24) < 20) == 0.5


def test_a_constant_score_is_chance():
    scores = np.zeros(8)
    assert [f(scores, KNOWN) for f in (metrics.eer, metrics.auroc, metrics.fpr95)] == [0.5, 0.5, 1]


def test_eer_of_two_normal_curves_two_deviations_apart():
    positive = np.arange(100_000) % 2 == 0
    scores = np.random.default_rng(0).normal(2.0 * positive)
    assert metrics.eer(scores, positive) == pytest.approx(math.erfc(1 / math.sqrt(2)) / 2, abs=0.003)


def test_cllr():
    positive = np.array([True, False, False])
    assert metrics.cllr(np.zeros(3), positive) == pytest.approx(1)
    # LRs of 3, 1/7 and 1 cost log2(4/3), log2(8/7) and 1.
    expected = (math.log2(4 / 3) + (math.log2(8 / 7) + 1) / 2) / 2
    assert metrics.cllr(np.log([3, 1 / 7, 1]), positive) == pytest.approx(expected)


@given(st.integers(0, 10_000))
def test_agreement_with_scikit_learn(seed):
    scores, positive, weights = random_case(seed)
    false, true, _ = reference.roc_curve(positive, scores, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose(metrics.det_points(scores, positive, weights), [false, 1 - true], atol=1e-12)
    assert metrics.fpr95(scores, positive, weights) == pytest.approx(false[true >= 0.95][0])
    assert metrics.auroc(scores, positive, weights) == pytest.approx(
        reference.roc_auc_score(positive, scores, sample_weight=weights)
    )
    truth, guess = np.arange(60) % 4, np.random.default_rng(seed).integers(0, 6, 60)
    assert metrics.macro_f1(truth, guess, weights) == pytest.approx(
        reference.f1_score(truth, guess, labels=range(4), average="macro", sample_weight=weights)
    )


@pytest.mark.parametrize("metric", [metrics.fpr95, metrics.eer, metrics.auroc, metrics.cllr])
def test_a_weight_is_a_repeat_and_rows_of_weights_are_independent(metric):
    scores, positive, weights = random_case(1)
    repeated = metric(scores.repeat(weights), positive.repeat(weights))
    both = metric(scores, positive, np.stack([weights, np.ones(60)]))
    assert both == pytest.approx([repeated, metric(scores, positive)])


@pytest.mark.parametrize("metric", [metrics.fpr95, metrics.eer, metrics.auroc, metrics.cllr])
@pytest.mark.parametrize("positive", [[], [True, True], [False, False]])
def test_one_class_alone_gives_nan(metric, positive):
    assert np.isnan(metric(np.arange(float(len(positive))), np.array(positive, bool)))


def test_binomial_interval():
    assert metrics.binomial_interval(0, 251) == pytest.approx((0, 1 - 0.025 ** (1 / 251)))
    assert metrics.binomial_interval(5, 10) == pytest.approx((0.1871, 0.8129), abs=1e-4)


def test_the_bootstrap_redraws_sources_not_clips():
    sources = np.repeat(np.arange(10), 500)
    interval = metrics.bootstrap(lambda weights: metrics.accuracy(sources < 5, weights), sources)
    assert interval == pytest.approx((0.2, 0.8))  # the quantiles of Binomial(10, 1/2), not of 5,000 clips
    stratified = metrics.bootstrap(lambda w: metrics.accuracy(sources < 5, w), sources, strata=sources < 5)
    assert stratified == (0.5, 0.5)


@given(st.integers(0, 10_000))
def test_min_dcf_is_that_of_asvspoof_5(seed):
    """In the challenge's own terms, where bona fide speech is the target and scores higher."""
    scores, spoof, weights = random_case(seed)
    bona_fide, spoofed = (np.repeat(-scores[side], weights[side]) for side in (~spoof, spoof))
    costs = [
        1 * (1 - 0.05) * np.mean(bona_fide < threshold) + 10 * 0.05 * np.mean(spoofed >= threshold)
        for threshold in (*-scores, math.inf)
    ]
    assert metrics.min_dcf(scores, spoof, weights) == pytest.approx(min(costs) / min(1 * 0.95, 10 * 0.05))
    assert metrics.min_dcf(np.zeros(60), spoof) == 1
