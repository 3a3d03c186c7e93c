import json
import shutil
from dataclasses import replace

import pytest
from scan_inputs import LITE, folder_of, speech, write

from trace_cli import read_verdicts
from trace_cli.bundled import model_folder
from trace_cli.scanning.verifying import compare


@pytest.fixture
def out(tracecli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder_of(tmp_path / "case", 6)
    assert tracecli("enroll", "case/001.wav", "case/005.wav", "--name", "first", *LITE).status == 0
    assert tracecli("scan", "case", "--out", "verdicts.jsonl", *LITE).status == 0
    monkeypatch.chdir("/")
    return tmp_path / "verdicts.jsonl"


def statuses(run):
    return [record["status"] for record in run.records]


def test_verdicts_are_reproduced_after_later_enrolments_and_a_move(tracecli, out, tmp_path):
    assert [verdict.enrolled for verdict in read_verdicts(out)] == [None, "first", None, None, None, "first"]
    assert tracecli("enroll", tmp_path / "case/000.wav", "--name", "later", *LITE).status == 0
    run = tracecli("verify", out)
    assert (run.status, run.out) == (0, "6 verdicts: 6 reproduced.\n")

    shutil.move(tmp_path / "case", tmp_path / "moved")
    assert statuses(tracecli("verify", out, "--json")) == ["evidence_missing"] * 6
    assert tracecli("verify", out, "--root", tmp_path / "moved").status == 0


def test_changed_evidence_is_told_from_a_changed_setup(tracecli, out, tmp_path):
    write(tmp_path / "case/002.wav", speech(3))
    run = tracecli("verify", out, "--json")
    assert run.status == 1 and statuses(run) == ["reproduced"] * 2 + ["evidence_changed"] + ["reproduced"] * 3

    run = tracecli("verify", out, "--json", "--model", "default")
    assert statuses(run) == ["setup_changed"] * 2 + ["evidence_changed"] + ["setup_changed"] * 3


def test_a_new_model_takes_the_scans_enrolments_or_says_that_it_cannot(tracecli, out, tmp_path, monkeypatch):
    upgraded = shutil.copytree(model_folder("lite"), tmp_path / "upgraded")
    with (upgraded / "model.yaml").open("a") as file:
        file.write("# another\n")
    assert tracecli("sources", "export", tmp_path / "export").status == 0
    monkeypatch.setenv("TRACECLI_LIBRARY", str(tmp_path / "another library"))
    run = tracecli("verify", out, "--json", "--model", upgraded)
    assert statuses(run) == ["reproduced"] * 6 and "missing" not in run.err

    shutil.rmtree(tmp_path / "library")
    assert "missing now: first" in tracecli("verify", out, "--model", upgraded).err
    assert tracecli("sources", "import", tmp_path / "export").status == 0
    told = tracecli("verify", out, "--model", upgraded).err
    assert "missing now: first" in told and "imported without audio" in told


def test_an_edited_or_dropped_verdict_is_caught(tracecli, out):
    first, *rest = out.read_text().splitlines(keepends=True)
    out.write_text("".join(rest))
    run = tracecli("verify", out)
    assert run.status == 1 and "altered" in run.err

    out.write_text(json.dumps({**json.loads(first), "verdict": "human"}) + "\n")
    assert statuses(tracecli("verify", out, "--json")) == ["differs"]


def test_drift_is_told_from_a_different_result(out):
    old = next(read_verdicts(out))
    old = replace(old, verdict="unknown_source", source=None, score=4.99, threshold=5.0)
    across = replace(old, verdict="known_source", source="flite", score=5.01)
    assert compare(old, replace(old, score=4.97)).status == "drifted"
    assert compare(old, across).status == "drifted_across_threshold"
    assert compare(old, replace(across, score=9.0)).status == "differs"
    assert compare(old, replace(old, verdict="human", score=4.97)).status == "differs"


def test_a_file_that_is_not_verdicts_is_refused(tracecli, tmp_path):
    (tmp_path / "other.jsonl").write_text('{"schema": 1}\n')
    run = tracecli("verify", tmp_path / "other.jsonl")
    assert run.status == 1 and "Line 1" in run.err
