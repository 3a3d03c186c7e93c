import json
import os
import signal
import sys
import threading
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from scan_inputs import EXAMPLES, LITE, RATE, folder_of, speech, start, until, write

from trace_cli import Scanner, enroll
from trace_cli.scanning import watching
from trace_cli.scanning.scanner import Scan


def records(out):
    whole = out.read_text().split("\n")[:-1] if out.exists() else []
    return [json.loads(line) for line in whole]


def names(out):
    return [record["path"].rpartition("inbox/")[2] for record in records(out)]


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def watch(inbox, monkeypatch):
    """Gives a function that adds a file and waits for its record: by then the folder has been read again."""
    monkeypatch.setattr(watching, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(watching, "_POLL_SHARE", 1)

    @contextmanager
    def watching_into(out, settle=0.05):
        run = Scan(Scanner("lite"), [inbox], out, watcher=watching.Watcher([inbox], settle))
        thread = threading.Thread(target=list, args=(run.events(),))

        def add(name):
            write(inbox / name, speech()[: RATE + len(names(out))])
            until(lambda: name in names(out), 60)

        thread.start()
        try:
            yield add
        finally:
            run.stop()
            thread.join()

    return watching_into


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_is_judged_once_it_has_arrived_and_again_only_if_it_changes(watch, inbox, monkeypatch):
    monkeypatch.setattr(watching, "_DOUBTFUL", 10_000)
    data, out = (EXAMPLES / "espeak-ng.mp3").read_bytes(), inbox / "verdicts.jsonl"
    with watch(out) as add:
        (inbox / "notes.txt").write_text("not audio")
        (inbox / "renamed.mp3.part").write_bytes(data)
        (inbox / "renamed.mp3").touch()
        with (inbox / "paused.mp3").open("wb", 0) as file:
            file.write(data[: len(data) // 2])
            add("z1.wav")
            assert names(out) == ["z1.wav"]
            file.write(data[len(data) // 2 :])
        (inbox / "renamed.mp3.part").replace(inbox / "renamed.mp3")
        os.utime(inbox / "z1.wav")
        with zipfile.ZipFile(inbox / "chat.zip", "w") as archive:
            archive.writestr("note.mp3", data)
        add("z2/deep.wav")
        assert sorted(names(out)) == [
            "chat.zip!/note.mp3",
            "paused.mp3",
            "renamed.mp3",
            "z1.wav",
            "z2/deep.wav",
        ]
        assert len({record["sha256"] for record in records(out) if record["path"].endswith("mp3")}) == 1
        write(inbox / "z1.wav", speech(1))
        add("z3.wav")
    assert names(out)[5:] == ["z1.wav", "z3.wav"]


def test_a_restart_adds_to_the_output_even_when_its_files_are_gone(watch, inbox, tmp_path, tracecli):
    out = tmp_path / "verdicts.jsonl"
    (folder_of(inbox, 3) / "broken.wav").write_bytes(b"broken")
    with watch(out) as add:
        add("z1.wav")
    *kept, last = out.read_bytes().splitlines(keepends=True)
    for number, torn in enumerate([last[:50], last[:-1]]):
        out.write_bytes(b"".join(kept) + torn)
        (inbox / f"00{number}.wav").rename(tmp_path / f"00{number}.wav")
        with watch(out):
            until(lambda: "z1.wav" in names(out))
        assert names(out) == ["000.wav", "001.wav", "002.wav", "broken.wav", "z1.wav"]
    assert not list(tmp_path.glob("*earlier*"))
    run = json.loads((tmp_path / "verdicts.jsonl.run.json").read_text())
    assert (run["records"], run["reused"], len(run["earlier_runs"])) == (5, 1, 2)
    for number in range(2):
        (tmp_path / f"00{number}.wav").rename(inbox / f"00{number}.wav")
    assert tracecli("verify", out).status == 0

    before = out.read_bytes()
    enroll([EXAMPLES / "flite.flac"], "mine", model="lite")
    with watch(out):
        until(lambda: (tmp_path / "verdicts.earlier-1.jsonl").exists() and len(names(out)) == 5)
    assert (tmp_path / "verdicts.earlier-1.jsonl").read_bytes() == before


def test_a_kill_loses_and_doubles_nothing(inbox, tmp_path):
    out = tmp_path / "verdicts.jsonl"
    command = "scan", "--watch", folder_of(inbox, 30), "--out", out, "--settle", 0.1, "--fail-on", "synthetic"
    with start(*command, *LITE) as process:
        until(lambda: records(out))
        process.kill()
    write(inbox / "later.wav", speech())
    with start(*command, *LITE) as process:
        until(lambda: "later.wav" in names(out))
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 3 and b"Traceback" not in process.stderr.read()
    assert names(out) == sorted(path.name for path in inbox.iterdir())


def test_fail_on_sets_the_status_and_a_finding_outranks_an_error(tracecli, tmp_path):
    silence, clip = write(tmp_path / "silence.wav", np.zeros(RATE)), EXAMPLES / "flite.flac"
    cases = [[silence], [silence, tmp_path / "missing.wav"], [clip], [clip, tmp_path / "missing.wav"]]
    assert [tracecli("scan", *case, "--fail-on", "synthetic", *LITE).status for case in cases] == [0, 1, 3, 3]
    assert tracecli("scan", clip, "--fail-on", "human").status == 2


def test_only_folders_are_watched(tracecli, tmp_path):
    for path in EXAMPLES / "flite.flac", tmp_path / "missing":
        run = tracecli("scan", "--watch", path)
        assert run.status == 2 and f"{path} is not one" in run.err
