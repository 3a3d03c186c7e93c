"""`--start`, `--end` and `--raw-format`, through a scan and all that reads its records."""

import csv
import hashlib
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scan_inputs import LITE, RATE, speech, write
from test_decoding import encoded

from trace_cli import Scanner, UsageError, read_verdicts, scan
from trace_cli.audio.scope import Scope
from trace_cli.verdict import Passage


def test_a_passage_is_judged_as_if_cut_out_but_keeps_its_place_and_hash(tracecli, awkward):
    late = awkward["late"]  # a person for 28 s, then a machine for 12
    (person,) = tracecli("scan", late, "--end", "0:27.5", *LITE).records
    (machine,) = tracecli("scan", late, "--start", "28", *LITE).records
    assert (person["verdict"], person["passage"]) == ("human", {"start": 0, "end": 27.5})
    assert machine["contains_synthetic"] and machine["verdict"] != "mixed"
    assert person["sha256"] == machine["sha256"] == hashlib.sha256(late.read_bytes()).hexdigest()
    assert person["audio"]["seconds"] == 40 and max(s["end"] for s in person["segments"]) <= 27.5
    assert 28 <= machine["segments"][0]["start"] < 29
    assert person["unjudged"] == [{"start": 27.5, "end": 40, "track": 0, "reason": "outside_passage"}]
    assert "0.0 to 27.5 s" in person["warnings"][0]


def test_only_damage_inside_the_passage_counts(awkward):
    (whole,), (sound,) = (scan(awkward["holed"], model="lite", end=end) for end in (None, 13))
    assert (whole.verdict, whole.passage, sound.verdict) == ("inconclusive", None, "human")
    assert [span.reason for span in sound.unjudged] == ["outside_passage"]


def test_a_passage_is_never_taken_for_the_whole(tracecli, awkward, tmp_path):
    out = tmp_path / "v.jsonl"

    def scanned(*options):
        assert tracecli("scan", awkward["late"], "--out", out, *options, *LITE).status == 0
        run = json.loads((tmp_path / "v.jsonl.run.json").read_text())
        return next(read_verdicts(out)).verdict, run["reused"], run["passage"]

    passage = {"start": 2, "end": 27}
    assert scanned() == ("mixed", 0, None)
    assert scanned("--start", 2, "--end", 27) == ("human", 0, passage)
    assert scanned("--start", "0:02", "--end", "0:00:27") == ("human", 1, passage)
    assert [check["status"] for check in tracecli("verify", out, "--json").records] == ["reproduced"]
    for name in ("r.html", "r.csv", "r.txt"):
        assert tracecli("report", out, "--out", tmp_path / name).status == 0
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert (row["passage_start"], row["passage_end"]) == ("2.0", "27.0") and "2.0 to 27.0 s" in row[
        "warnings"
    ]
    assert (tmp_path / "r.html").read_text("utf-8").count(
        "Human (passage only)"
    ) >= 2  # its line and its card
    assert "27.000\t40.000\tnot judged" in (tmp_path / "r.txt").read_text()
    assert scanned() == ("mixed", 0, None)


def test_a_passage_of_a_stream_a_member_or_nothing(tracecli, tmp_path):
    data = write(tmp_path / "a.wav", speech()[: 3 * RATE]).read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.wav", data)
    scanner = Scanner("lite")
    *chunks, streamed = scanner.stream(data, start=1)
    (member,) = scanner.scan(tmp_path / "a.zip", start=1)
    assert chunks and chunks[0].start >= 1 and streamed.sha256 == hashlib.sha256(data).hexdigest()
    assert (
        streamed.passage
        == member.passage
        == scanner.scan_audio(data, start="0:01").passage
        == Passage(1, None)
    )
    run = tracecli("scan", tmp_path / "a.wav", "--start", "1:00", *LITE)
    assert (run.status, run.records[0]["reason"]) == (1, "outside_passage")


@given(st.integers(0, 10**8))
def test_every_way_to_write_a_time(milliseconds):
    minutes, seconds = milliseconds // 60_000, milliseconds % 60_000 / 1000
    ways = (milliseconds / 1000, f" {milliseconds / 1000} ", f"{minutes}:{seconds:06.3f}")
    for way in (*ways, f"{minutes // 60}:{minutes % 60:02}:{seconds}"):
        assert Scope.asked(start=way, end=10**6).passage.start == milliseconds / 1000


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"start": time}
            for time in ("", "-1", -1, "nan", float("inf"), "1:75", "1:60:00", "1,5", "1:2:3:4")
        ),
        {"start": 5, "end": "0:05"},
        {"end": 0},
        {"raw_format": "mp3"},
        {"raw_format": "s16le"},
        {"raw_format": "g722", "raw_rate": 8000},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        Scope.asked(**options)


def test_a_raw_format_reads_streams_and_unnamed_files_only(tracecli, tmp_path):
    alaw = encoded("alaw", "pcm_alaw", speech(), rate=8000)
    (folder := tmp_path / "calls").mkdir()
    for name in ("a.alaw", "b.raw"):
        (folder / name).write_bytes(alaw)
    (folder / "c.g722").write_bytes(encoded("g722", "g722", speech()))
    write(folder / "d.wav", speech())
    out = tmp_path / "v.jsonl"
    assert tracecli("scan", folder, "--raw-format", "alaw", "--out", out, *LITE).status == 0
    named, raw, *others = read_verdicts(out)
    *_, streamed = Scanner("lite").stream(alaw, raw_format="alaw")
    assert raw.synthetic.score == pytest.approx(named.synthetic.score, abs=0.01)
    assert streamed.synthetic.score == pytest.approx(named.synthetic.score, abs=0.01)
    assert [other.audio.codec for other in others] == ["adpcm_g722", "pcm_s16le"]
    assert {check["status"] for check in tracecli("verify", out, "--json").records} == {"reproduced"}
    assert "No spectrogram" not in tracecli("report", out, "--out", tmp_path / "r.html").err
    tracecli("scan", folder, "--raw-format", "ulaw", "--out", out, *LITE)
    assert [verdict.audio.codec for verdict in read_verdicts(out)][:2] == ["pcm_alaw", "pcm_mulaw"]


@pytest.mark.parametrize(("format", "rate"), [(None, 6000), ("ulaw", 6000), ("f32le", 8000), ("vox", 8000)])
def test_the_rate_of_one_raw_format_is_not_given_to_another(tracecli, tmp_path, format, rate):
    (call := tmp_path / "a.ulaw").write_bytes(encoded("mulaw", "pcm_mulaw", speech(), rate=8000))
    (record,) = tracecli(
        "scan", call, "--raw-rate", 6000, *(["--raw-format", format] * bool(format)), *LITE
    ).records
    assert (record["audio"]["codec"], record["audio"]["sample_rate"]) == ("pcm_mulaw", rate)
