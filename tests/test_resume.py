import hashlib
import json
import os
import resource
import shutil
import signal
from unittest.mock import Mock

import pytest
from scan_inputs import LITE, folder_of, speech, start, until, write

from trace_cli import Scanner
from trace_cli.scanning.run_record import RunRecord


@pytest.fixture
def case(tmp_path):
    return folder_of(tmp_path / "case", 4)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "verdicts.jsonl"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def run_record(out):
    return json.loads(out.with_name(out.name + ".run.json").read_text())


def beside(out):
    return sorted(path.name for path in out.parent.glob("verdicts*"))


def test_the_run_record_accounts_for_the_scan(tracecli, case):
    (case / "notes.txt").write_text("notes")
    out = case / "verdicts.jsonl"
    for _ in range(2):
        assert tracecli("scan", case, "--out", out, *LITE).status == 0
    run = run_record(out)
    assert run["finished"] and run["output_sha256"] == hashlib.sha256(out.read_bytes()).hexdigest()
    assert run["skipped"] == [{"path": str(case / "notes.txt"), "reason": "not audio"}]
    assert run["command"][1:3] == ["scan", str(case)] and run["ended"].endswith("+00:00")
    assert (run["records"], run["reused"], len(run["earlier_runs"])) == (4, 4, 1)
    assert beside(out) == ["verdicts.jsonl", "verdicts.jsonl.run.json"]


def test_resuming_retries_errors_and_survives_a_torn_line(tracecli, case, out):
    (case / "001.wav").write_bytes(b"")
    assert tracecli("scan", case, "--out", out, *LITE).status == 1
    before = out.read_bytes()
    out.write_bytes(before[:-50])
    write(case / "001.wav", speech(1))

    assert tracecli("scan", case, "--out", out, *LITE).status == 0

    assert [record["path"][-7:] for record in records(out)] == [f"{n:03}.wav" for n in range(4)]
    assert run_record(out)["reused"] == 2 and out.read_bytes().splitlines()[2] == before.splitlines()[2]
    assert beside(out) == ["verdicts.jsonl", "verdicts.jsonl.run.json"]


@pytest.mark.parametrize(
    ("change", "reused"), [("content", 3), ("removal", 3), ("scorer", 0), ("library", 0)]
)
def test_what_cannot_be_reused_is_kept(tracecli, case, out, change, reused):
    tracecli("scan", case, "--out", out, *LITE)
    before = out.read_bytes()
    if change == "content":
        write(case / "002.wav", speech(3))
    elif change == "removal":
        (case / "002.wav").unlink()
    elif change == "library":
        assert tracecli("enroll", case / "000.wav", "--name", "new", *LITE).status == 0

    run = tracecli("scan", case, "--out", out, *LITE, *(["--scorer", "msp"] * (change == "scorer")))

    assert run_record(out)["reused"] == reused and "verdicts.earlier-1.jsonl" in run.err
    assert out.with_name("verdicts.earlier-1.jsonl").read_bytes() == before
    assert run_record(out.with_name("verdicts.earlier-1.jsonl"))["finished"]


def test_an_interrupted_resumption_loses_nothing_and_an_output_is_not_shared(tracecli, case, out):
    tracecli("scan", case, "--out", out, *LITE)
    before = out.read_bytes()
    verdicts = Scanner("lite").scan(case, out=out)
    next(verdicts)
    refused = tracecli("scan", case, "--out", out, *LITE)
    verdicts.close()
    assert refused.status == 1 and "Another scan" in refused.err
    assert len(records(out)) == 1 and not run_record(out)["finished"]

    tracecli("scan", case, "--out", out, *LITE)

    assert out.read_bytes() == before and run_record(out)["reused"] == 4
    assert beside(out) == ["verdicts.jsonl", "verdicts.jsonl.run.json"]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_scan_resumes(tracecli, tmp_path, out, stop, status):
    case = folder_of(tmp_path / "many", 150)
    with start("scan", case, "--out", out, *LITE) as process:
        until(lambda: out.exists() and out.read_bytes().count(b"\n") >= 3)
        process.send_signal(stop)
        assert process.wait(60) == status and b"Traceback" not in process.stderr.read()
    done = out.read_bytes().count(b"\n")
    assert done < 150 and not run_record(out)["finished"]

    assert tracecli("scan", case, "--out", out, *LITE).status == 0

    assert [record["path"] for record in records(out)] == sorted(map(str, case.iterdir()))
    assert run_record(out)["reused"] == done


def test_out_never_replaces_evidence(tracecli, case, tmp_path):
    shutil.copy(case / "000.wav", tmp_path / "recording")
    os.link(case / "001.wav", tmp_path / "link.jsonl")
    (case / "notes.txt").write_text("notes")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for target in (
        case / "000.wav",
        tmp_path / "recording",
        tmp_path / "link.jsonl",
        case / "notes.txt",
        case,
    ):
        assert tracecli("scan", case, "--out", target, *LITE).status == 2
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_a_full_disk_leaves_whole_lines(tmp_path, out):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    with start(
        "scan", folder_of(tmp_path / "case", 12), "--out", out, *LITE, preexec_fn=small_disk
    ) as process:
        _, told = process.communicate(timeout=120)
    assert process.returncode == 1 and b"Cannot write" in told and b"Traceback" not in told
    assert 0 < len(records(out)) < 12 and not run_record(out)["finished"]


def test_a_disk_that_is_full_from_the_start_leaves_the_earlier_output_in_place(
    tracecli, case, out, monkeypatch
):
    tracecli("scan", case, "--out", out, *LITE)
    before = out.read_bytes(), run_record(out)
    monkeypatch.setattr(RunRecord, "write", Mock(side_effect=OSError(28, "No space left on device")))
    assert tracecli("scan", case, "--out", out, *LITE).status == 1
    assert (out.read_bytes(), run_record(out)) == before


def test_a_closed_pipe_ends_it_quietly(case):
    with start("scan", case, *LITE) as process:
        process.stdout.close()
        told = process.stderr.read()
    assert process.returncode == 1 and len(told.splitlines()) == 1
