import csv
import json
import math

import numpy as np
import pytest
from made_up_systems import EXAMPLES, write_system

from trace_cli.library.opening import open_tracing
from trace_cli.library.store import Library
from trace_cli.model.folder import Model
from trace_cli.verdicts.scorers import SCORERS
from trace_cli.verdicts.tracer import Tracer

CLIP = EXAMPLES / "flite.flac"


@pytest.fixture
def lite(tracecli):
    return lambda *arguments: tracecli(*arguments, "--model", "lite")


@pytest.fixture
def calibrate(lite):
    return lambda *arguments: json.loads(lite("calibrate", "--json", *arguments).out)


def in_use(lite, *arguments):
    record = lite("scan", CLIP, *arguments).records[0]
    return record["scorer"], pytest.approx(record["threshold"], abs=1e-4)


def rate(result, name):
    return result["after"]["rates"][name]["value"]


@pytest.mark.parametrize("scorer", SCORERS)
def test_each_scorer_meets_its_target_and_names_an_enrolled_source(lite, calibrate, tmp_path, scorer):
    *clips, query = write_system(tmp_path / "new_tts", 1, [0, 1, 2, 3, 4, 7])
    lite("enroll", *clips)
    result = calibrate("--scorer", scorer)
    naming = result["after"]["rates"]["false_naming"]
    assert 0.04 < naming["value"] <= 0.05 and naming["low"] < naming["value"] < naming["high"]
    assert rate(result, "human_false_alarm") <= 0.01
    assert in_use(lite) == (scorer, result["after"]["thresholds"]["source"])
    assert lite("scan", query).records[0]["source"] == "new_tts"


def test_other_targets(calibrate):
    assert rate(calibrate("--tpr", 0.95), "known_accepted") == pytest.approx(0.95, abs=0.01)
    equal = calibrate("--equal-error", "--human-false-alarm", 0.005)
    assert rate(equal, "false_naming") == pytest.approx(1 - rate(equal, "known_accepted"), abs=0.01)
    assert rate(equal, "human_false_alarm") <= 0.005
    assert equal["before"]["rates"]["known_accepted"]["value"] == pytest.approx(0.95, abs=0.01)


def test_false_names_that_were_not_asked_for_get_a_warning(lite):
    run = lite("calibrate", "--tpr", 0.95, "--json")
    assert f"a wrong name to {rate(run.records[0], 'false_naming'):.0%} of unknown" in run.err
    for target in ("--tpr", 0.1), ("--false-naming", 0.2):
        assert "Warning" not in lite("calibrate", *target).err


def test_calibrations_are_kept_per_scorer_until_reset(lite, calibrate):
    original = lite("scan", CLIP).records
    energy = calibrate("--scorer", "energy", "--false-naming", 0.2)["after"]["thresholds"]["source"]
    calibrate("--scorer", "sme")
    assert in_use(lite, "--scorer", "energy") == ("energy", energy)
    lite("calibrate", "--reset", "--scorer", "sme")
    assert in_use(lite) == ("energy", energy)
    lite("calibrate", "--reset")
    assert lite("scan", CLIP).records == original


def test_a_calibration_is_for_one_model(calibrate):
    calibrate("--scorer", "msp")
    assert open_tracing("default").tracer.scorer == Model.load("default").settings.scorer != "msp"


def test_tau_follows_the_library(lite, calibrate, tmp_path):
    stale = calibrate("--scorer", "sme", "--false-naming", 0.1)["after"]["thresholds"]["source"]
    assert in_use(lite) == ("sme", stale)
    for system in range(3):
        lite("enroll", *write_system(tmp_path / f"s{system}", system, range(2)))
    open_tracing("lite")
    cached = open_tracing("lite").tracer
    evidence, truth = Tracer(cached.model, cached.enrolled, "sme").dev_evidence()
    unknown = cached.scores(evidence)[(truth < 0) & (cached.dev.kind == "synthetic")]
    assert cached.thresholds.source != stale
    assert np.mean(unknown >= cached.thresholds.source) == pytest.approx(0.1, abs=0.002)


def test_too_few_clips_change_nothing_and_copies_are_not_clips(lite, tmp_path):
    dev = Model.load("lite").dev
    people = dev.sha256[dev.kind == "human"]
    assert len(set(people)) < len(people)
    run = lite("calibrate", "--human-false-alarm", 1 / len(people))
    assert run.status == 1 and f"dev has {len(set(people)):,}" in run.err
    assert not (tmp_path / "library").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["--scorer", "best"],
        ["--tpr", 95],
        ["--false-naming", "nan"],
        ["--tpr", 0.9, "--equal-error"],
        ["--reset", "--tpr", 0.9],
        ["--dev", "absent.csv"],
    ],
)
def test_wrong_calls(lite, arguments):
    assert lite("calibrate", *arguments).status == 2
    assert not Library.at().file.exists()


def test_own_dev_sets_tau_and_outlives_its_files(lite, calibrate, tmp_path):
    clips = [clip for system in range(10, 15) for clip in write_system(tmp_path / "dev", system, range(4))]
    with (manifest := tmp_path / "dev.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "source"), *((clip, f"tts{clip.name[:2]}") for clip in clips)])
    scores = sorted(record["score"] for record in lite("scan", *clips).records if record["candidates"])
    assert f"dev has {len(scores)}" in lite("calibrate", "--dev", manifest, "--false-naming", 0.01).err
    run = lite("calibrate", "--dev", manifest, "--false-naming", 0.2, "--json")
    after = json.loads(run.out)["after"]
    assert "no human clips" in run.err and after["rates"]["false_naming"]["clips"] == len(scores)
    conformal = scores[math.ceil(0.8 * (len(scores) + 1)) - 1]
    assert after["thresholds"]["source"] == pytest.approx(conformal, abs=0.1)
    moved = (tmp_path / "dev").rename(tmp_path / "elsewhere")
    lite("enroll", *write_system(tmp_path / "new_tts", 1, range(2)))
    # These clips share their voices with the new source, whose matches raise their scores and tau.
    scores = sorted(record["score"] for record in lite("scan", moved).records if record["candidates"])
    conformal = scores[math.ceil(0.8 * (len(scores) + 1)) - 1]
    assert in_use(lite)[1].expected == pytest.approx(conformal, abs=0.1)


def test_the_table_and_the_plots(lite, tmp_path):
    run = lite("calibrate", "--scorer", "sme", "--plot", tmp_path / "plots")
    assert all(word in run.out for word in ("τ", "before", "after", "false naming", "false alarm"))
    assert [path.read_bytes()[1:4] for path in (tmp_path / "plots").iterdir()] == [b"PNG"] * 4


def test_clips_that_the_model_was_fitted_on_cannot_lower_its_thresholds(lite, corpus, tmp_path):
    with (corpus / "manifest.csv").open(encoding="utf-8") as file:
        people = [row for row in csv.DictReader(file) if (row["kind"], row["split"]) == ("human", "train")]
    with (manifest := tmp_path / "dev.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("path", "source"), *((corpus / r["path"], r["source"]) for r in people[::10])]
        )
    assert "Too few clips" in lite("calibrate", "--dev", manifest).err
    run = lite("calibrate", "--dev", manifest, "--human-false-alarm", 0.05, "--json")
    expected = json.loads(lite("calibrate", "--human-false-alarm", 0.05, "--json").out)["after"]["thresholds"]
    assert "the model was made with them" in run.err
    assert json.loads(run.out)["after"]["thresholds"]["synthetic"] == pytest.approx(
        expected["synthetic"], abs=0.05
    )
