import base64
import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import av
import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile

from trace_cli import verdict as v
from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.recording import read_samples
from trace_cli.bundled import MODEL_FILES, model_sha256
from trace_cli.reporting.text import printable
from trace_cli.scanning.run_record import RunRecord

EXAMPLES = Path(__file__).parent.parent / "examples"
HOSTILE = "</noscript><img src=x onerror=\"document.title='run'\">{{7*7}}\u202e\n\udcff.wav"


class Case:
    """A two-party call whose right side turns synthetic, a person, and an unreadable file."""

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "verdicts.jsonl"
        self.model = folder / "model"
        self.model.mkdir()
        for name in MODEL_FILES:
            (self.model / name).write_text(name)
        rates = {
            "conditions": ["telephone"],
            "human_false_alarm": {"rate": 0.037, "low": 0.02, "high": 0.061, "clips": 251},
        }
        metrics = {"channels": {"narrowband": rates}, "method": "Counted on held-out clips."}
        (self.model / "metrics.json").write_text(json.dumps(metrics))

        self.voice = read_samples(EXAMPLES / "espeak-ng.mp3", 0, 4)
        left = np.resize(read_samples(EXAMPLES / "piper-cori.m4a"), 192_000)
        (folder / "evidence").mkdir()
        self.call = folder / "evidence" / "call.wav"
        wavfile.write(self.call, 16000, np.stack([left, np.pad(self.voice, (96_000, 32_000))], axis=1))

        provenance = v.Provenance(
            version="1",
            model="mine",
            model_sha256=model_sha256(self.model),
            library_sha256="0" * 64,
            device="cpu",
            precision="fp32",
        )
        self.flagged = v.Verdict(
            path="evidence/call.wav",
            sha256=file_sha256(self.call),
            verdict="mixed",
            score=0.8,
            threshold=0.5,
            scorer="sme",
            channel="narrowband",
            candidates=[
                v.Candidate("espeak-ng", 0.8, "bundled", 40),
                v.Candidate("runner-up", 0.1, "enrolled", 1),
            ],
            synthetic=v.Synthetic(4.0, 1.0, -1.0, 2.3),
            factors={
                "architecture": v.Factor("formant", "formant", 0.9, 0.5),
                "dataset": v.Factor(None, "a-guess", 0.1, 0.5),
            },
            segments=[
                v.Segment(start=0, end=11, verdict="human", speech_seconds=11),
                v.Segment(
                    start=6, end=10, track=1, verdict="known_source", source="espeak-ng", speech_seconds=4
                ),
            ],
            unjudged=[v.Span(start=11, end=11.5, reason="damaged")],
            audio=v.Audio(
                seconds=12,
                speech_seconds=15,
                codec="pcm_f32le",
                sample_rate=16000,
                channels=2,
                tracks=2,
                origins=[v.Origin(0, 0), v.Origin(0, 1)],
            ),
            provenance=provenance,
        )
        self.human = replace(
            self.flagged,
            path="person.wav",
            sha256="1" * 64,
            verdict="human",
            candidates=[v.Candidate("not-for-people", 0.3, "bundled", 9)],
            synthetic=v.Synthetic(-3.0, 1.0, -1.0, -1.5),
            segments=self.flagged.segments[:1],
            unjudged=[],
            audio=replace(self.flagged.audio, seconds=100, tracks=1),
        )
        self.error = v.Verdict(
            path="empty.mp3",
            verdict="error",
            reason="empty_file",
            message="The file is empty.",
            scorer="sme",
            provenance=provenance,
        )
        self.write(self.human, self.flagged, self.error)

    def write(self, *verdicts, finished=True):
        self.path.write_text("".join(v.to_json(verdict) + "\n" for verdict in verdicts))
        RunRecord(
            command=["tracecli", "scan", "evidence"],
            directory=str(self.folder),
            started="2026-01-01T10:00:00+00:00",
            finished=finished,
            output_sha256=file_sha256(self.path),
            model=str(self.model),
            skipped=[{"path": "evidence/notes.txt", "reason": "not audio"}],
            tracing={},
        ).write(self.path)


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


@pytest.fixture
def report(case, tracecli):
    def run(*options, out="report.html"):
        result = tracecli("report", case.path, "--out", case.folder / out, *options)
        assert result.status == 0, result.err
        return (case.folder / out).read_text("utf-8-sig")

    return run


def embedded(html, kind):
    return [base64.b64decode(data) for data in re.findall(f'"data:{kind};base64,([^"]*)"', html)]


def test_the_page_holds_the_findings(case, report):
    html = report()
    for text in (
        "1 of 3 recordings",
        "runner-up",
        "formant",
        "a machine is about 200 times more likely",
        "3.7%",
        "Counted on held-out clips.",
        "The file is empty.",
        "notes.txt",
        case.flagged.sha256,
    ):
        assert text in html
    assert "not-for-people" not in html and "a-guess" not in html
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', html))


def test_exhibits_show_the_flagged_channel_at_the_flagged_time(case, report):
    html = report()
    (mp3,) = embedded(html, "audio/mpeg")
    (case.folder / "excerpt").write_bytes(mp3)
    heard = read_samples(case.folder / "excerpt")
    assert signal.correlate(heard, case.voice).max() > 0.9 * np.linalg.norm(heard) * np.linalg.norm(
        case.voice
    )
    _, right = embedded(html, "image/jpeg")
    with av.open(io.BytesIO(right)) as picture:
        darkness = 255 - next(picture.decode()).to_ndarray(format="gray").mean(axis=0)
    inked = np.flatnonzero(darkness > 10) / len(darkness) * 12
    assert (inked[0], inked[-1]) == pytest.approx((6, 9.8), abs=0.25)


def test_leaving_things_out(report):
    html = report("--no-audio")
    assert embedded(html, "image/jpeg") and "<audio" not in html
    html = report("--max-exhibits", 0)
    assert "base64," not in html and "runner-up" in html


def test_changed_evidence_is_not_shown(case, report):
    case.call.write_bytes(case.call.read_bytes() + b"\0")
    html = report()
    assert "base64," not in html and "hash is not the one recorded" in html


def test_moved_evidence_needs_a_root(case, report):
    moved = case.call.parent.rename(case.folder / "moved")
    assert "the file was not found" in report()
    assert embedded(report("--root", moved), "audio/mpeg")


def test_rates_come_only_from_the_model_that_judged(case, report):
    case.write(replace(case.flagged, channel="noisy"))
    assert "none were measured for this kind of audio" in report()
    (case.model / MODEL_FILES[1]).write_text("retrained")
    html = report()
    assert "3.7%" not in html and "is not the one that gave these verdicts" in html
    (case.model / MODEL_FILES[1]).write_text(MODEL_FILES[1])
    (case.model / "metrics.json").unlink()
    assert "none have been measured for this model" in report()


def test_an_unfinished_or_edited_scan_is_pointed_out(case, report):
    assert "did not finish" not in report()
    case.write(case.human, finished=False)
    case.path.write_text(case.path.read_text().replace("person", "other"))
    html = report()
    assert "did not finish" in html and "has changed since the scan" in html


@pytest.mark.parametrize("format", ["html", "csv"])
@pytest.mark.parametrize(
    "name",
    ["verdicts.jsonl", "verdicts.jsonl.run.json", "evidence/call.wav", "evidence/notes.txt", "link", "copy"],
)
def test_no_input_is_replaced(case, tracecli, name, format):
    (case.folder / "link").symlink_to(case.path)
    (case.folder / "evidence" / "notes.txt").write_text("notes")
    shutil.copy(case.call, case.folder / "copy")
    before = (case.folder / name).read_bytes()
    result = tracecli("report", case.path, "--format", format, "--out", case.folder / name)
    assert result.status == 2 and "never replaced" in result.err
    assert (case.folder / name).read_bytes() == before


def test_wrong_calls(case, tracecli):
    assert tracecli("report", case.path, "--out", case.folder / "a.pdf").status == 2
    assert tracecli("report", case.path, "--out", case.folder / "a.txt").status == 2
    for text in ("", "not json\n"):
        case.path.write_text(text)
        result = tracecli("report", case.path)
        assert result.status == 1 and "tracecli scan --out" in result.err
    assert not list(case.folder.glob("*.html"))


def test_csv_runs_no_formula(case, report):
    names = ["=1+1", " @SUM(A1)", "-2", "\t=3", 'a;=b,"c"\n音']
    case.write(case.flagged, *(replace(case.human, path=name) for name in names))
    first, *rest = csv.DictReader(io.StringIO(report(out="table.csv")))
    assert (first["source"], first["architecture"], first["dataset"]) == ("espeak-ng", "formant", "")
    assert [row["path"] for row in rest] == ["'=1+1", "' @SUM(A1)", "'-2", "\\t=3", 'a;=b,"c"\\n音']
    assert (rest[0]["log10_lr"], rest[0]["architecture"]) == ("-1.5", "")


def test_labels(case, report, tracecli):
    case.write(case.flagged, case.error)
    assert report(out="labels.txt") == (
        "0.000\t11.000\ttrack 1, human\n"
        "6.000\t10.000\ttrack 2, known_source: espeak-ng\n"
        "11.000\t11.500\ttrack 1, not judged: damaged\n"
    )
    case.write(case.flagged, replace(case.human, path="../other/call.wav"), replace(case.human, path=HOSTILE))
    assert tracecli("report", case.path, "--format", "labels").status == 0
    names = sorted(path.name for path in (case.folder / "verdicts.labels").iterdir())
    assert len(names) == 3 and names[:2] == ["0001-call.wav.txt", "0002-call.wav.txt"]


def test_a_report_imports_nothing_heavy(case):
    command = [sys.executable, "-X", "importtime", "-m", "trace_cli", "report", case.path]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "jinja2" in imports and not re.search(r"\| +(torch|scipy|matplotlib)\n", imports)


# Drives the page, unchanged and under its own security policy, from a frame around it.
DRIVER = """<iframe src="report.html" width="1100" height="900"></iframe><script>
onload = async () => {
  const page = frames[0], find = (selector) => page.document.querySelector(selector);
  const column = (n) => [...find("#files tbody").rows].map((row) => row.cells[n].textContent);
  const set = (id, value) => { find(id).value = value; find(id).dispatchEvent(new Event("input")); };
  const seen = { first: column(1).slice(0, 2), shown: column(0).length, status: find("#status").textContent };
  await find("article img").decode();
  seen.picture = find("article img").naturalWidth;
  seen.sound = await new Promise((resolve) => {
    const audio = find("audio");
    audio.onloadedmetadata = audio.onerror = () => resolve(audio.duration);
    audio.preload = "auto";
    audio.load();
  });
  seen.injected = page.document.querySelectorAll("[onerror]").length;
  find("#next").click();
  seen.second = column(0)[0];
  find("#files th:last-child button").click();
  find("#files th:last-child button").click();
  seen.longest = column(5)[0];
  set("#kind", "error");
  seen.errors = column(1);
  set("#kind", "");
  set("#search", "BULK-99");
  seen.found = find("#status").textContent;
  page.dispatchEvent(new Event("beforeprint"));
  seen.printed = [column(0).length, page.document.querySelectorAll("article").length];
  seen.requests = page.performance.getEntriesByType("resource").length;
  console.log("SEEN " + encodeURIComponent(JSON.stringify(seen)) + " END");
};
</script>"""


def test_ten_thousand_files_in_a_browser(case, report):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    hostile = replace(
        case.flagged, path=HOSTILE, warnings=[HOSTILE], candidates=[v.Candidate(HOSTILE, 1, "enrolled", 1)]
    )
    bulk = [replace(case.human if n % 2 else case.flagged, path=f"bulk-{n}") for n in range(9997)]
    case.write(case.flagged, hostile, case.error, *bulk)
    report("--max-exhibits", 2)
    (case.folder / "driver.html").write_text(DRIVER)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-sync --disable-component-update --allow-file-access-from-files --enable-logging=stderr"
    )
    command = [chromium, *flags.split(), f"--user-data-dir={case.folder / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    log = []
    with subprocess.Popen(
        [*command, (case.folder / "driver.html").as_uri()], stderr=subprocess.PIPE, text=True
    ) as browser:
        watchdog = threading.Timer(120, browser.terminate)
        watchdog.start()
        for line in browser.stderr:
            if "CONSOLE" in line:
                log.append(line)
                break
        watchdog.cancel()
        browser.terminate()
    assert log and "SEEN" in log[0], log  # an error or a blocked request would be logged first
    seen = json.loads(unquote(re.search("SEEN (.*) END", log[0])[1]))
    assert seen.pop("sound") == pytest.approx(4, abs=0.2)
    assert seen == {
        "first": ["evidence/call.wav", printable(HOSTILE)],
        "shown": 50,
        "status": "Showing 1 to 50 of 10,000.",
        "picture": 880,
        "injected": 0,
        "second": "100",
        "longest": "1:40.0",
        "errors": ["empty.mp3"],
        "found": "Showing 1 to 50 of 108, filtered from 10,000.",
        "printed": [108, 54],
        "requests": 0,
    }
