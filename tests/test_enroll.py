import json
import shutil

import numpy as np
import pytest
from made_up_systems import EXAMPLES, clip_of, write_system, write_wav

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.recording import read_windows
from trace_cli.library import profiles
from trace_cli.library.opening import Tracing, open_tracing
from trace_cli.library.store import Library


@pytest.fixture
def lite(tracecli):
    return lambda *arguments: tracecli(*arguments, "--model", "lite")


@pytest.fixture
def clips(tmp_path):
    return write_system(tmp_path / "new_tts", 1)


def enrolled():
    return {name: len(clips) for name, clips in Library.at().contents().clips_of.items()}


def test_the_next_scan_names_the_source_with_its_new_labels(lite, clips, tmp_path):
    (query,) = write_system(tmp_path / "query", 1, [7])
    before = lite("scan", query).records[0]
    run = lite("enroll", tmp_path / "new_tts" / "*.wav", "--architecture", "never-seen")
    assert run.status == 0 and "5 new clips as new_tts" in run.out and "Agreement" in run.out
    after = lite("scan", query).records[0]
    assert (
        (after["verdict"], after["source"])
        == ("known_source", "new_tts")
        != (before["verdict"], before["source"])
    )
    assert after["factors"]["architecture"]["label"] == "never-seen"
    assert (after["candidates"][0]["origin"], after["candidates"][0]["clips"]) == ("enrolled", 5)
    assert before["provenance"]["library_sha256"] != after["provenance"]["library_sha256"]
    assert (
        after["provenance"]["library_sha256"] == json.loads(lite("sources", "--json").out)["library_sha256"]
    )


@pytest.mark.parametrize("condition", ["opus", "telephone"])
def test_it_is_found_in_a_voice_note_or_a_call(lite, clips, tmp_path, condition):
    lite("enroll", *clips)
    copy = write_wav(tmp_path / "copy.wav", Degrader()(clip_of(1, 7).astype(np.float32), condition, 0))
    assert lite("scan", copy).records[0]["candidates"][0]["source"] == "new_tts"


def test_a_large_enrolment_degrades_a_sample_and_keeps_its_prototype(lite, corpus, tmp_path, monkeypatch):
    clips, copies, degraded_windows = (
        sorted((corpus / "audio" / "flite").iterdir()),
        [],
        profiles.degraded_windows,
    )
    monkeypatch.setattr(
        profiles, "degraded_windows", lambda *a: copies.append(a[1:3]) or degraded_windows(*a)
    )
    lite("enroll", *clips, "--name", "new")
    assert len(set(copies)) == len({sha256 for sha256, _ in copies}) == len(clips) == 70
    first, prototype = set(copies), open_tracing("lite").tracer.enrolled.prototypes[0]
    copies.clear()
    with Library.at().writing() as store:  # which is what a new model finds
        store.db.execute("DELETE FROM profiles")
        store.db.execute("DELETE FROM prototypes")
    assert open_tracing("lite").tracer.enrolled.prototypes[0] == pytest.approx(prototype, abs=1e-5)
    assert set(copies) == first
    copies.clear()
    assert "0 new clips" in lite("enroll", *clips[:2], "--name", "new").out and not copies
    for part in clips[:35], clips[35:]:
        lite("enroll", *part, "--name", "new", "--force", "--library", tmp_path / "whole")
    assert len(set(copies)) == 2 * len(clips)
    sampled, whole = (
        open_tracing("lite", at).tracer.enrolled.prototypes[0] for at in (None, tmp_path / "whole")
    )
    assert np.linalg.norm(sampled - whole) < 0.2 * np.linalg.norm(whole)


def test_an_enrolled_file_is_marked_and_scored_as_if_it_were_not_enrolled(lite, clips, tmp_path):
    lite("enroll", *clips[1:])
    stranger = lite("scan", clips[0]).records[0]
    lite("enroll", clips[0])
    member = lite("scan", clips[0]).records[0]
    assert (stranger["enrolled"], member["enrolled"]) == (None, "new_tts")
    assert member["candidates"][0] == pytest.approx(stranger["candidates"][0], abs=1e-3)


def test_one_clip_is_enough_but_says_nothing_about_itself(lite, clips, tmp_path):
    assert lite("enroll", clips[0]).status == 0
    itself, other = lite("scan", clips[0], clips[3]).records
    assert other["candidates"][0]["source"] == "new_tts"
    assert "new_tts" not in [candidate["source"] for candidate in itself["candidates"]]


def test_the_same_clip_counts_once_and_has_one_source(lite, clips):
    copy = shutil.copy(clips[0], clips[0].with_name("copy.wav"))
    assert "1 file repeated" in lite("enroll", *clips[:3], copy).out
    assert "2 new clips" in lite("enroll", *clips).out
    run = lite("enroll", clips[0], "--name", "other")
    assert run.status == 1 and "already enrolled as new_tts" in run.err
    assert enrolled() == {"new_tts": 5}


def test_another_system_in_the_same_folder_needs_force(lite, clips, tmp_path):
    lite("enroll", *clips)
    strangers = [shutil.copy(EXAMPLES / "espeak-ng.mp3", tmp_path / "new_tts")]
    run = lite("enroll", *strangers)
    assert run.status == 1 and "--force" in run.err and enrolled() == {"new_tts": 5}
    assert lite("enroll", *strangers, "--force").status == 0 and enrolled() == {"new_tts": 6}


def test_a_clip_that_does_not_belong_is_pointed_out(lite, clips):
    run = lite("enroll", *clips, EXAMPLES / "espeak-ng.mp3", "--name", "mixed")
    (warning,) = [line for line in run.err.splitlines() if "does not fit" in line]
    assert "espeak-ng.mp3" in warning


def test_it_says_when_the_clips_are_of_a_known_source(lite, clips, tmp_path):
    lite("enroll", *clips)
    assert "match new_tts" in lite("enroll", *write_system(tmp_path / "again", 1, [6, 7])).err


def test_it_says_when_the_clips_sound_human(tracecli, corpus):
    people = sorted((corpus / "audio" / "human-librispeech").iterdir())[:5]
    assert "sound human" in tracecli("enroll", *people, "--name", "mistake").err


def test_a_human_reference_lowers_the_synthetic_score_and_is_never_named(lite, clips, tmp_path):
    (query,) = write_system(tmp_path / "query", 1, [7])
    before = lite("scan", query).records[0]
    lite("enroll", *clips, "--human")
    after = lite("scan", query).records[0]
    assert after["synthetic"]["score"] < before["synthetic"]["score"]
    assert after["candidates"] == before["candidates"]
    assert lite("enroll", query, "--name", "new_tts").status == 1


def test_a_bundled_name_takes_more_clips_of_that_source_only(lite, clips, tmp_path):
    run = lite("enroll", EXAMPLES / "espeak-ng.mp3", "--name", "kokoro")
    assert run.status == 1 and "--force" in run.err
    assert lite("enroll", *clips, "--name", "kokoro", "--human").status == 2
    assert lite("enroll", *clips, "--name", "kokoro", "--force").status == 0
    record = lite("scan", *write_system(tmp_path / "query", 1, [7])).records[0]
    assert record["source"] == "kokoro" and record["factors"]["architecture"]["label"]
    assert [candidate["source"] for candidate in record["candidates"]].count("kokoro") == 1


def test_bad_files_are_reported_and_the_rest_enrolled(lite, clips, tmp_path):
    (tmp_path / "new_tts" / "broken.wav").write_bytes(b"not audio")
    write_wav(tmp_path / "new_tts" / "silent.wav", np.zeros(32000))
    run = lite("enroll", tmp_path / "new_tts")
    assert run.status == 1 and "broken.wav" in run.err and "silent.wav" in run.err
    assert enrolled() == {"new_tts": 5}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["missing/*.wav"], 1),
        (["new_tts", "--name", " "], 2),
        (["new_tts", "--name", "a\x1b[2J"], 2),
        (["new_tts", "--human", "--dataset", "x"], 2),
        (["new_tts", EXAMPLES / "flite.flac"], 2),
        (["new_tts/1-0.wav", "--group", "1", "--name", "x"], 2),
    ],
)
def test_a_wrong_call_creates_nothing(lite, clips, tmp_path, monkeypatch, arguments, status):
    monkeypatch.chdir(tmp_path)
    assert lite("enroll", *arguments).status == status
    assert not (tmp_path / "library").exists()


def test_only_the_first_speech_of_a_long_file_is_kept(lite, tmp_path):
    lite(
        "enroll",
        write_wav(tmp_path / "long" / "a.wav", np.concatenate([clip_of(1, n % 9) for n in range(30)])),
    )
    (clip,) = Library.at().contents().clips.values()
    assert 16 <= clip.seconds < 20


def test_a_snapshot_judges_alike_once_the_library_is_gone(lite, clips, tmp_path):
    lite("enroll", *clips)
    tracing, sha256 = open_tracing("lite"), file_sha256(clips[0])
    model = tracing.tracer.model
    snapshot = json.loads(json.dumps(tracing.snapshot([sha256])))
    observed = model.observe([window.samples for window in read_windows(clips[0])])
    tracer = tracing.tracer_for(sha256)
    shutil.rmtree(tmp_path / "library")
    restored = Tracing.restore(model, snapshot)
    again = restored.tracer_for(sha256)
    assert again.judge(again.weigh(observed)) == tracer.judge(tracer.weigh(observed))
    assert restored.library_sha256 == tracing.library_sha256
