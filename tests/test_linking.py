import json
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_systems import EXAMPLES, write_system
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from trace_cli.errors import TraceError
from trace_cli.linking.agglomeration import link
from trace_cli.linking.ratios import Linker
from trace_cli.metrics import cllr
from trace_cli.model.folder import Model


@pytest.fixture
def lite(tracecli):
    return lambda *arguments: tracecli(*arguments, "--model", "lite")


@pytest.fixture
def compare(lite):
    return lambda a, b: json.loads(lite("compare", a, b, "--json").out)


def blobs(seed, count, centres, noise):
    random = np.random.default_rng(seed)
    truth = random.integers(centres, size=count)
    points = random.normal(size=(centres, 64))[truth] + noise * random.normal(size=(count, 64))
    return truth, lambda a, b: points[a] @ points[b].T


def test_compare_weighs_both_ways_within_its_bound(compare, tmp_path):
    a, b = write_system(tmp_path, 1, [0, 1])
    same, different = compare(a, b), compare(a, EXAMPLES / "espeak-ng.mp3")
    assert different["source"]["log10_lr"] < 0 < 1 < same["source"]["log10_lr"] <= same["source"]["bound"] < 4
    assert set(same["factors"]) == {"architecture", "dataset"}
    assert all(abs(factor["log10_lr"]) <= factor["bound"] for factor in same["factors"].values())
    assert compare(EXAMPLES / "espeak-ng.mp3", a)["source"] == pytest.approx(different["source"], abs=1e-3)


def test_compare_states_what_it_compares(lite, tmp_path):
    write_system(tmp_path / "a", 1, range(3))
    write_system(tmp_path / "b", 1, range(2, 5))
    run = lite("compare", tmp_path / "a", tmp_path / "b")
    assert all(text in run.out for text in ("3 files", "same system", "different systems", "never speakers"))
    assert run.status == 0 and "same file is on both sides" in run.err


def test_compare_needs_speech_on_both_sides(lite, tmp_path):
    run = lite("compare", EXAMPLES / "flite.flac", tmp_path / "absent.wav")
    assert run.status == 1 and "No such file" in run.err


def test_people_are_neither_compared_nor_grouped(tracecli, corpus, tmp_path):
    for clip in sorted((corpus / "audio" / "human-ljspeech").iterdir())[:6]:
        shutil.copy(clip, tmp_path)
    people = [record for record in tracecli("cluster", tmp_path).records if record["verdict"] == "human"]
    assert len(people) >= 2 and not any(record["group"] for record in people)
    result = json.loads(tracecli("compare", EXAMPLES / "flite.flac", people[0]["path"], "--json").out)
    assert (result["source"], result["factors"]) == (None, {}) and "B sounds human" in result["reason"]


def test_ratios_hold_on_sources_left_out_of_the_calibration_also_through_codecs():
    model = Model.load("lite")
    dev = model.dev[(model.dev.truth < 0) & (model.dev.kind == "synthetic")]
    held_out = np.isin(dev.source, np.unique(dev.source)[::2])
    model.dev = dev[~held_out]
    linker = Linker(model)
    for condition, worst in (("clean", 0.7), ("codec", 0.9)):
        rows = dev[held_out & (dev.condition == condition)]
        pairs = np.triu_indices(len(rows), 1)
        ratios, same = (
            linker.ratios(rows.observed, rows.observed)[pairs],
            (rows.source[:, None] == rows.source)[pairs],
        )
        assert cllr(ratios, same) < worst
        assert np.mean(ratios[~same] > np.log(10)) < 0.1  # as it must be for a true likelihood ratio


def test_too_little_dev_data_is_refused():
    model = Model.load("lite")
    model.dev = model.dev[np.isin(model.dev.source, np.unique(model.dev.source)[:2])]
    with pytest.raises(TraceError, match="too small"):
        Linker(model)


def test_cluster_finds_groups_leaves_loners_and_feeds_enroll(lite, tmp_path):
    first, second = (
        write_system(tmp_path / "in", 1, [0, 1, 3, 4]),
        write_system(tmp_path / "in", 2, [2, 5, 8]),
    )
    loners = [shutil.copy(EXAMPLES / "espeak-ng.mp3", tmp_path / "in" / name) for name in ("x.mp3", "y.mp3")]
    (tmp_path / "in" / "z.wav").write_bytes(b"broken")
    run = lite("cluster", tmp_path / "in")
    expected = [(str(p), group) for group, paths in ((1, first), (2, second), (None, loners)) for p in paths]
    assert [(record["path"], record["group"]) for record in run.records] == expected
    assert run.records[0]["about_group"]["factors"]["architecture"]["guess"]
    assert run.status == 1 and "z.wav" in run.err
    assert "Group 2: 3 files" in lite("cluster", tmp_path / "in", "--out", tmp_path / "groups.jsonl").out
    assert "3 new clips as b" in lite("enroll", tmp_path / "groups.jsonl", "--group", 2, "--name", "b").out


def test_cluster_never_overwrites_anything_else(lite, tmp_path):
    (clip,) = write_system(tmp_path, 1, [0])
    before = clip.read_bytes()
    assert lite("cluster", tmp_path, "--out", clip).status == 2 and clip.read_bytes() == before
    assert [lite("cluster", clip, "--out", tmp_path / "groups").status for _ in range(2)] == [0, 0]


@given(st.integers(0, 1000), st.integers(2, 80), st.floats(-10, 80))
def test_linkage_is_scipys_within_one_block(seed, count, cut):
    _, similarity = blobs(seed, count, 6, 1.5)
    distances = squareform(1000 - similarity(*[np.arange(count)] * 2), checks=False)
    expected = fcluster(linkage(distances, "average"), 1000 - cut, "distance")
    assert adjusted_rand_score(expected, link(count, similarity, cut)) == 1


@pytest.mark.parametrize("count", [0, 1, 7])
def test_linkage_ends_on_ties_and_on_nothing(count):
    assert len(set(link(count, lambda a, b: np.ones((len(a), len(b))), 0.0, block=3))) == min(count, 1)


def test_linkage_in_blocks_finds_the_groups_in_linear_time_and_flat_memory():
    costs = []
    for count in (1000, 4000):
        truth, similarity = blobs(0, count, 20, 0.7)
        pairs = []
        tracemalloc.start()
        labels = link(count, lambda a, b: pairs.append(len(a) * len(b)) or similarity(a, b), 30, block=200)  # noqa: B023
        costs.append((sum(pairs), tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
        assert adjusted_rand_score(truth, labels) > 0.95
    assert costs[1][0] < 5 * costs[0][0] and costs[1][1] < 1.5 * costs[0][1]


def test_compare_abstains_on_speech_that_a_human_reference_clears(lite, compare, tmp_path):
    *clips, query = write_system(tmp_path / "people", 1, [0, 1, 3, 4, 7])
    assert compare(query, clips[0])["source"]
    lite("enroll", *clips, "--human")
    assert compare(query, clips[0])["reason"].startswith("A and B sound human")
