"""`train --from`: a bundled model learns the user's people and systems, and keeps its own."""

import csv

import pytest
from made_up_systems import EXAMPLES, write_system

from trace_cli.model.folder import Model

PEOPLE, MACHINES = (60, 61), (62, 63)  # made-up systems; `lite` has never met their signatures
FROM_LITE = ("train", "default", "--from", "lite", "--set", "conditions=[clean]", "--set", "folds=3")


def manifest(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "source", "split"), *((*row, "train") for row in rows)])
    return path


def made_up(folder, names):
    rows = [(clip, name) for system, name in names.items() for clip in write_system(folder, system, range(9))]
    return manifest(folder / "mine.csv", rows)


def test_it_learns_people_and_systems_and_keeps_every_bundled_source(tracecli, tmp_path):
    names = dict.fromkeys(PEOPLE, "human") | {system: f"ours-{system}" for system in MACHINES}
    command = (*FROM_LITE, "--data", made_up(tmp_path, names), "--out", out := tmp_path / "adapted")
    run = tracecli(*command)
    assert run.status == 0 and "Nothing was gained" not in run.out
    named = next(line for line in run.out.splitlines() if "named rightly" in line).split()
    assert (named[-4], named[-3], named[-1]) == ("18", "0.0%", "better")
    assert tracecli(*command).out == run.out  # from the stored model

    base, adapted = Model.load("lite"), Model(out)
    assert adapted.settings.sources[:-2] == base.settings.sources
    assert len((out / "clips.csv").read_text().splitlines()) == 36 + len(
        (base.folder / "clips.csv").read_text().splitlines()
    )
    fresh = [write_system(tmp_path / "fresh", system, [10])[0] for system in (*MACHINES, *PEOPLE)]
    after = tracecli("scan", *fresh, EXAMPLES, "--model", out)
    before = tracecli("scan", EXAMPLES, "--model", "lite")
    assert [record["source"] for record in after.records[:2]] == ["ours-62", "ours-63"]
    assert not any(record["contains_synthetic"] for record in after.records[2:4])
    assert [r["candidates"][0] for r in after.records[4:]] == [
        pytest.approx(r["candidates"][0], abs=0.05) for r in before.records
    ]
    assert "Model lite-adapted (not a bundled one" in after.err and "bundled" not in before.err


def test_sources_imported_without_audio_outlive_an_adaptation(tracecli, tmp_path):
    *enrolled, fresh = write_system(tmp_path / "new", 70, range(7))
    options = "--model", "lite", "--library", tmp_path / "theirs"
    tracecli("enroll", *enrolled, "--name", "new", *options)
    tracecli("sources", "export", tmp_path / "export", "--library", tmp_path / "theirs")
    tracecli("sources", "import", tmp_path / "export")
    data, out = made_up(tmp_path, {60: "human", 61: "human", 62: "ours-62"}), tmp_path / "adapted"
    assert tracecli(*FROM_LITE, "--data", data, "--out", out).status == 0
    run = tracecli("scan", fresh, "--model", out)
    assert run.records[0]["candidates"][0]["source"] == "new" and "without audio" not in run.err


def test_it_says_when_nothing_was_gained(tracecli, corpus, tmp_path):
    people = [(path, "human") for path in sorted((corpus / "audio" / "human-fleurs").iterdir())[:24]]
    run = tracecli(*FROM_LITE, "--data", manifest(tmp_path / "mine.csv", people), "--out", tmp_path / "out")
    assert run.status == 0 and "Nothing was gained" in run.out and "synthetic speech" not in run.out
    assert "Detection is left as it was" in run.err and not Model(tmp_path / "out").network.detector.any()
    assert "lite was fitted on 24 of these clips" in run.err


def test_too_few_clips_another_method_or_the_models_own_folder_is_refused(tracecli, tmp_path):
    data = ("--data", made_up(tmp_path, {60: "human"}))
    assert "needs 20 clips" in tracecli(*FROM_LITE, *data, "--out", tmp_path / "a").err
    assert (
        "default method" in tracecli("train", "arcface", "--from", "lite", *data, "--out", tmp_path / "b").err
    )
    own = tracecli(*FROM_LITE, *data, "--out", Model.load("lite").folder, "--force")
    assert own.status == 2 and "the model to adapt" in own.err
