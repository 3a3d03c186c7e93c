"""The output of an earlier release still opens, and is not taken for this one's."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from scan_inputs import EXAMPLES, LITE

from trace_cli import read_verdicts, to_json

ROOT = EXAMPLES.parent


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(Path(__file__).parent / "data" / "scan-0.3.0", tmp_path / "old") / "verdicts.jsonl"


def test_it_is_reported_and_verified(tracecli, out):
    assert tracecli("report", out, "--root", ROOT).status == 0
    page = out.with_suffix(".html").read_text("utf-8")
    assert page.count("SHA-256, checked again") == 2 and "tracecli 0.3.0 on cpu" in page
    assert "scan those again" not in page
    assert [check["status"] for check in tracecli("verify", out, "--root", ROOT, "--json").records] == [
        "setup_changed"
    ] * 2


def test_a_report_warns_that_it_cleared_files_without_hearing_all_of_them(tracecli, out):
    out.write_text("".join(to_json(replace(old, verdict="human")) + "\n" for old in read_verdicts(out)))
    run = tracecli("report", out, "--summary-only")
    assert "scan those again" in run.err and "scan those again" in out.with_suffix(".html").read_text("utf-8")


def test_resuming_judges_again_and_keeps_it(tracecli, out, monkeypatch):
    monkeypatch.chdir(ROOT)
    before = out.read_bytes()
    assert tracecli("scan", *(old.path for old in read_verdicts(out)), "--out", out, *LITE).status == 0
    assert json.loads(Path(f"{out}.run.json").read_text())["reused"] == 0
    assert out.with_name("verdicts.earlier-1.jsonl").read_bytes() == before
