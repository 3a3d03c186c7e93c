import csv
import io
import math
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_case import HOSTILE, SIGNED, Case, card_of, embedded, words
from scipy import signal

from trace_cli import verdict as v
from trace_cli.audio.recording import read_samples
from trace_cli.reporting.strength import SCALE, Strength
from trace_cli.reporting.terminal import Summary, VerdictTable
from trace_cli.reporting.text import printable


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


@pytest.fixture
def report(case, tracecli):
    return lambda *options, **out: case.report(tracecli, *options, **out).read_text("utf-8-sig")


def inked(jpeg, start, end):
    """The first and last time at which a spectrogram shows sound."""
    with av.open(io.BytesIO(jpeg)) as picture:
        darkness = 255 - next(picture.decode()).to_ndarray(format="gray").mean(axis=0)
    return tuple(np.linspace(start, end, len(darkness))[darkness > 10][[0, -1]])


def test_the_page_holds_the_findings(case, report):
    html = report()
    for text in (
        "1 of 3 recordings",
        "runner-up",
        "formant",
        "A machine is about 200 times more likely",
        "Moderately strong evidence of a machine",
        "This record does not say how exact these times are",
        "Not available: the model was not found",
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
    match = signal.correlate(heard, case.voice, "valid")
    assert match.max() > 0.9 * np.linalg.norm(heard) * np.linalg.norm(case.voice)
    assert (match.argmax() / 16000, len(heard) / 16000) == pytest.approx((1, 6), abs=0.1)
    assert "0:05.0 to 0:11.0 of track 2: all of the part flagged from 0:06.0 to 0:10.0, with a little" in html
    _, right = embedded(html, "image/jpeg")
    assert inked(right, 0, 12) == pytest.approx((6, 9.8), abs=0.25)


def test_a_recording_without_speech_is_drawn_too(case, report):
    audio = replace(case.flagged.audio, tracks=0, origins=[])
    case.write(replace(case.flagged, verdict="no_speech", segments=[], unjudged=[], audio=audio))
    assert len(embedded(report(), "image/jpeg")) == 1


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


def test_every_recording_has_a_card(case, report):
    short = replace(
        case.flagged,
        verdict="inconclusive",
        reason="too_short",
        message="Under 1 s.",
        segments=[],
        synthetic=None,
    )
    case.write(case.human, short, case.error)
    person, doubt, error = (words(card_of(html, n)) for html in [report()] for n in (1, 2, 3))
    assert "A person is about 30 times more likely than a machine" in person and case.human.sha256 in person
    assert "Why Under 1 s." in doubt and "0:11.0 to 0:11.5 Not judged damaged" in doubt
    assert "SHA-256, checked again " + short.sha256 in doubt and "runner-up" not in doubt
    assert "Why The file is empty." in error and "no error rate applies" in error
    html = report("--summary-only", "--case-number", "24-117", "--examiner", "A. <B>", "--notes", "one\ntwo")
    assert "<article" not in html and "#file-" not in html.partition("<script>")[0]
    assert re.search("Case number 24-117 Examiner A. <B> .* Notes one two", words(html))


def test_uncertain_times_and_a_partial_excerpt(case, report):
    part = replace(case.flagged.segments[1], start=1.5, end=12, start_uncertainty=0.5)
    case.write(replace(case.flagged, segments=[case.flagged.segments[0], part]))
    text = words(report())
    assert "Track 2, 0:01.5 (±0.5 s) to 0:12.0" in text and "does not say how exact" not in text
    assert "0:00.0 to 0:10.5 of track 2: only the beginning of the part flagged from 0:01.5 to 0:12.0" in text


def test_nothing_outside_a_passage_is_drawn_or_played(case, report):
    outside = [v.Span(start=0, end=5.5, track=1, reason="outside_passage")]
    passage = v.Passage(5.5, None)
    case.write(replace(case.flagged, passage=passage, segments=case.flagged.segments[1:], unjudged=outside))
    html = report()
    for text in ("in the passage examined", "Not judged outside the passage", "Excerpt, 0:05.5 to 0:11.0"):
        assert text in words(html)
    assert inked(*embedded(html, "image/jpeg"), 5.5, 12) == pytest.approx((6, 9.8), abs=0.25)
    assert next(csv.DictReader(io.StringIO(report(out="table.csv"))))["passage_start"] == "5.5"


@pytest.mark.parametrize("step", [1, 0.001])
def test_a_curve_is_drawn_against_its_own_threshold_and_keeps_a_brief_peak(case, report, step):
    scores = [4.0] * round(9 / step)  # positive, yet under the threshold
    scores[0], scores[round(3 / step)] = None, 6.0
    curve = v.Curve(track=1, start=3, step=step, threshold=5, scores=scores)
    case.write(replace(case.flagged, curves=[curve]))
    above, below = re.findall(r'<path d="M0 0([^"]*)Z"', report("--max-exhibits", 0))
    (left, up), (right, _) = [map(int, turn) for turn in re.findall(r"H(\d+)V(-?\d+)", above)]
    assert (left, right) == (200, max(201, round(400 * (6 + step) / 12))) and up < 0
    assert below.startswith(f"H{round(400 * (3 + step) / 12)}V{-up}")


@given(st.floats(-6, 6), st.floats(0.5, 5))
def test_strength_never_overstates(score, bound):
    ratio = max(-bound, min(score, bound))
    strength = Strength.of(
        v.Finding(verdict="human", synthetic=v.Synthetic(score * math.log(10), 1, -1, ratio))
    )
    assert 10 ** abs(ratio) / 2 < strength.ratio <= 10 ** abs(ratio) + 1e-5
    assert SCALE.get(strength.word.removeprefix("at least "), 1) <= strength.ratio
    if abs(abs(score) - bound) > 0.01:
        assert ("at least" in strength.meaning("it")) == ("at least" in strength.word) == (abs(score) > bound)


def test_marks_show_in_every_view_and_stay_apart_from_the_finding(case, report):
    encoder = v.Tag(declares_synthetic=False, name="encoder", value="Lavf\x1b[2J")
    marked, plain = replace(case.human, marks=[encoder, SIGNED]), replace(case.flagged, marks=[encoder])
    case.write(marked, plain)
    brief = "Content Credentials signed by Voices Inc. (unchanged since signing, signer not trusted)"
    tally = "Files whose own label says that they are synthetic: 1. Of those, not flagged by their sound: 1."
    html = report()
    listing, card = words(html.partition("<article")[0]), words(card_of(html, 1))
    assert "1 of 2 recordings is flagged" in listing and tally in listing and brief in listing
    for text in ("What was found Human.", "since signing? Yes.", "trusted? No.", "has expired", r"Lavf\x1b"):
        assert text in card

    first, second = csv.DictReader(io.StringIO(report(out="table.csv")))
    columns = ("contains_synthetic", "declares_synthetic", "c2pa_signer", "c2pa_intact", "c2pa_trusted")
    assert [first[name] for name in columns] == ["false", "true", "Voices Inc.", "true", "false"]
    assert [second[name] for name in columns] == ["true", "false", "", "", ""]

    table, summary = VerdictTable(80, ["person.wav"]), Summary()
    assert table.rows(marked)[1].plain == f"  Says it is synthetic: {brief}"
    assert not any("Lavf" in row.plain for row in table.rows(plain))
    for verdict in (marked, plain):
        summary.add(verdict, reused=False)
    assert tally in summary.lines(1)


def test_the_terminal_gives_strength_in_words(case):
    def row(verdict, score, ratio):
        record = replace(case.human, verdict=verdict, synthetic=v.Synthetic(score, 2, -2, ratio))
        return " ".join(VerdictTable(80, []).rows(record)[0].plain.split()[1:])

    assert row("human", -3.454, -1.5) == "human moderate"
    assert row("inconclusive", 1.15, 0.5) == "inconclusive weak towards a machine"
    assert row("unknown_source", 12, 3.06).startswith("unknown_source at least strong")
    assert row("unknown_source", 3, -1.5).startswith("unknown_source moderate towards a person")


def test_joiners_are_kept_only_where_a_script_needs_them():
    persian = "\u0645\u06cc\u200c\u0631\u0648\u0645"
    assert printable(f"{persian}\n") == f"{persian}\\n"
    assert printable("a\u200cb\u202e") == r"a\u200cb\u202e"


def test_an_unfinished_or_edited_scan_is_pointed_out(case, report):
    assert "did not finish" not in report()
    case.write(case.human, finished=False)
    case.path.write_text(case.path.read_text().replace("person", "other"))
    html = report()
    assert "did not finish" in html and "has changed since the scan" in html


@pytest.mark.parametrize("format", ["html", "pdf", "csv"])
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
    assert tracecli("report", case.path, "--out", case.folder / "a.doc").status == 2
    assert tracecli("report", case.path, "--out", case.folder / "a.csv", "--examiner", "A").status == 2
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


def test_a_report_without_its_model_imports_nothing_heavy(case):
    command = [sys.executable, "-X", "importtime", "-m", "trace_cli", "report", case.path]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "jinja2" in imports and not re.search(r"\| +(torch|scipy|matplotlib)\n", imports)
