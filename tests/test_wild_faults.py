"""What the bundled default model must get right on audio that it was not fitted on."""

import csv
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from made_up_systems import EXAMPLES, write_system

from trace_cli.corpora.clip import place_of

ORIGINS = Path(__file__).parent.parent / "recipes" / "data" / "origins.csv"


def test_every_example_is_named_with_its_products_factors(tracecli):
    records = {Path(record["path"]).stem: record for record in tracecli("scan", EXAMPLES).records}
    assert {name: record["source"] for name, record in records.items()} == {
        "espeak-ng": "espeak-ng",
        "flite": "flite",
        "piper-cori": "piper",
        "piper-ljspeech": "piper",
    }
    labels = {name: factor["label"] for name, factor in records["piper-cori"]["factors"].items()}
    assert labels == {"vendor": "rhasspy", "vocoder": "hifigan", "architecture": "vits", "dataset": None}


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")
def test_ordinary_editing_does_not_accuse_a_person(tracecli, shared, tmp_path):
    person = shared / "corpus" / "audio" / "human-fleurs" / "000.flac"
    for number, edit in enumerate(["atempo=1.2", "asetrate=17500,aresample=16000", "afftdn,acompressor"]):
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", person, "-af", edit, tmp_path / f"{number}.mp3"], check=True
        )
    records = tracecli("scan", shared / "faults" / "faster-person.flac", *tmp_path.glob("*.mp3")).records
    assert len(records) == 4
    assert {record["verdict"] for record in records} <= {"human", "inconclusive"}


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")
def test_a_radios_vocoder_does_not_accuse_a_person(tracecli, corpus, tmp_path):
    for number, mode in enumerate(["3200", "2400", "1300", "700C"] * 2):
        person, coded = corpus / "audio" / "human-fleurs" / f"{number:03}.flac", tmp_path / f"{number}.c2"
        for step in ([person, "-ar", "8000", "-mode", mode, coded], [coded, coded.with_suffix(".wav")]):
            subprocess.run(["ffmpeg", "-v", "error", "-i", *step], check=True)
    records = tracecli("scan", *tmp_path.glob("*.wav")).records
    assert len(records) == 8
    assert {record["verdict"] for record in records} <= {"human", "inconclusive"}


def test_enroll_expects_to_name_a_source_only_if_its_clips_agree(tracecli, tmp_path):
    alike = write_system(tmp_path / "alike", 40)
    assert "Expect about 100%" in tracecli("enroll", *alike, "--model", "lite").out
    unlike = [write_system(tmp_path / "unlike", 50 + n, [n])[0] for n in range(5)]
    told = tracecli("enroll", *unlike, "--model", "lite", "--library", tmp_path / "other").out
    assert "Expect about 100%" not in told and "More clips would help" in told


def test_no_origin_spans_two_splits():
    splits = defaultdict(set)
    with ORIGINS.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            splits[place_of(row["origin"])].add(row["split"])
    assert len(splits) > 300
    assert {place for place, found in splits.items() if len(found) > 1} == set()


@pytest.mark.parametrize(
    ("origin", "place"),
    [
        ("Owner/repo@abc:audio/a b@c.wav#t=4", "owner"),
        ("debian:some-package:/usr/share/a.ogg", "debian:some-package"),
        ("https://example.org/a/b.mp3", "https://example.org"),
        ("Call centre", "call centre"),
    ],
)
def test_an_origin_belongs_to_its_owner(origin, place):
    assert place_of(origin) == place
