import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from made_up_systems import EXAMPLES, clip_of, write_system, write_wav

from trace_cli.bundled import model_folder
from trace_cli.library import profiles, store
from trace_cli.library.contents import Reference, StoredClip
from trace_cli.library.opening import open_tracing
from trace_cli.library.store import Library
from trace_cli.library.vectors import packed

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")


@pytest.fixture
def lite(tracecli):
    return lambda *arguments: tracecli(*arguments, "--model", "lite")


@pytest.fixture
def clips(lite, tmp_path):
    """Enrolled as new_tts."""
    clips = write_system(tmp_path / "new_tts", 1, range(3))
    assert lite("enroll", *clips).status == 0
    return clips


@pytest.fixture
def query(tmp_path):
    return write_system(tmp_path / "query", 1, [7])[0]


@pytest.fixture
def other_model(tmp_path):
    """The same weights under another digest, which is all that a library knows of a model."""
    folder = shutil.copytree(model_folder("lite"), tmp_path / "other")
    with (folder / "model.yaml").open("a") as file:
        file.write("# another\n")
    return folder


def best(run):
    return run.records[0]["candidates"][0]


def sql(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement).fetchall()


def test_nothing_is_created_until_something_is_added(lite, tracecli, tmp_path):
    assert lite("scan", EXAMPLES / "flite.flac").status == 0
    assert "bundled" in lite("sources").out
    assert lite("calibrate", "--reset").status == 0
    assert tracecli("sources", "remove", "absent").status == 2
    assert tracecli("sources", "export", tmp_path / "out").status == 1
    assert not list(tmp_path.iterdir())


def test_sources_imports_nothing_heavy(clips):
    code = "import atexit, sys; atexit.register(lambda: print({'torch', 'numpy'} & set(sys.modules)))\n"
    code += "from trace_cli.cli.app import main; main()"
    out = subprocess.check_output([sys.executable, "-c", code, "sources", "--model", "lite"], text=True)
    assert "new_tts" in out and out.endswith("set()\n")


def test_library_may_be_given_before_or_after_the_subcommand(tracecli, clips, tmp_path):
    place = ["--library", tmp_path / "elsewhere"]
    assert tracecli("sources", *place, "remove", "new_tts").status == 2
    assert tracecli("sources", "remove", "new_tts", *place).status == 2
    assert tracecli("sources", "remove", "new_tts").status == 0


def test_names_stay_text(lite, tmp_path):
    name = "[bold]x'); DROP TABLE clips; --"
    lite("enroll", write_wav(tmp_path / "odd\x1b[2J.wav", clip_of(1, 0)), "--name", name)
    shown = lite("sources", "show", name).out
    assert name in shown and "odd\\x1b[2J.wav" in shown


@posix
def test_only_the_owner_can_read_a_library_or_an_export(tracecli, clips, tmp_path):
    tracecli("sources", "export", tmp_path / "out")
    file = Library.at().file
    assert [path.stat().st_mode & 0o777 for path in (file.parent, file, tmp_path / "out")] == [
        0o700,
        0o600,
        0o600,
    ]


def test_remove_erases_the_bytes(lite, tracecli, clips, query, tmp_path):
    lite("enroll", *write_system(tmp_path / "kept", 2, range(2)))
    lite("scan", query)
    file = Library.at().file
    doomed = "SELECT sha256 FROM clips WHERE file = '1-0.wav'"
    ((sha256,),) = sql(file, doomed)
    blobs = sql(
        file,
        f"""SELECT samples FROM windows WHERE clip IN ({doomed}) UNION SELECT vector FROM profiles
        WHERE clip IN ({doomed}) UNION SELECT vector FROM prototypes WHERE source = 'new_tts'""",
    )
    traces = [
        sha256.encode(),
        b"1-0.wav",
        *(blob[i : i + 32] for (blob,) in blobs for i in range(0, len(blob) - 32, 1500)),
    ]
    assert len(blobs) == 3 and np.mean([trace in file.read_bytes() for trace in traces]) > 0.9
    assert tracecli("sources", "remove", "new_tts", "--clip", clips[0]).status == 0
    left = b"".join(path.read_bytes() for path in file.parent.iterdir())
    assert not any(trace in left for trace in traces)
    assert best(lite("scan", query))["clips"] == 2
    tracecli("sources", "remove", "new_tts")
    assert b"new_tts" not in file.read_bytes() and list(Library.at().contents().sources) == ["kept"]


def test_another_model_embeds_the_stored_speech_once(lite, tracecli, clips, query, other_model, monkeypatch):
    expected = best(lite("scan", query))
    shutil.rmtree(clips[0].parent)
    assert best(tracecli("scan", query, "--model", other_model)) == pytest.approx(expected, abs=1e-3)
    monkeypatch.setattr(profiles, "identity_of", None)
    assert best(tracecli("scan", query, "--model", other_model))["source"] == "new_tts"


def test_a_read_only_library_still_scans(tracecli, clips, query, other_model, monkeypatch):
    connect = sqlite3.connect  # permissions would not stop root
    monkeypatch.setattr(sqlite3, "connect", lambda at, **k: connect(at.replace("mode=rw", "mode=ro"), **k))
    before = Library.at().file.read_bytes()
    assert best(tracecli("scan", query, "--model", other_model))["source"] == "new_tts"
    assert best(tracecli("scan", clips[0], "--model", other_model))["clips"] == 2
    run = tracecli("sources", "remove", "new_tts")
    assert run.status == 1 and "readonly" in run.err and Library.at().file.read_bytes() == before


def test_a_scan_does_not_wait_for_a_writer(lite, clips, query, monkeypatch):
    monkeypatch.setattr(store, "CACHE_LOCK_SECONDS", 0.01)
    with Library.at().writing():
        assert best(lite("scan", query))["source"] == "new_tts"


def test_export_holds_audio_only_when_asked(lite, tracecli, clips, query, other_model, tmp_path):
    expected = lite("scan", query).records[0]
    for name, flags in (("bare", []), ("full", ["--with-audio"])):
        assert tracecli("sources", "export", tmp_path / name, *flags).status == 0
        assert bool(sql(tmp_path / name, "SELECT 1 FROM windows")) == bool(flags)
    assert tracecli("sources", "export", tmp_path / "bare").status == 2
    there = ["--library", tmp_path / "there"]
    assert "3 new clips" in tracecli("sources", "import", tmp_path / "bare", *there).out
    assert lite("scan", query, *there).records[0] == expected
    run = tracecli("scan", query, "--model", other_model, *there)
    assert "without audio" in run.err and best(run)["origin"] == "bundled"
    assert "0 new clips" in tracecli("sources", "import", tmp_path / "full", *there).out
    assert best(tracecli("scan", query, "--model", other_model, *there))["source"] == "new_tts"


def test_import_does_not_mix_two_sources_of_one_name_unasked(lite, tracecli, clips, query, tmp_path):
    tracecli("sources", "export", tmp_path / "out")
    there = ["--library", tmp_path / "there"]
    lite("enroll", query, "--name", "new_tts", *there)
    assert "--merge" in tracecli("sources", "import", tmp_path / "out", *there).err
    assert "3 new clips" in tracecli("sources", "import", tmp_path / "out", "--merge", *there).out


NAN = "x'0000c07f'"


def spoiled(column, first_bytes=NAN):
    return f"{column} = CAST({first_bytes} || substr({column}, 5) AS BLOB)"


@pytest.mark.parametrize(
    "damage",
    [
        [f"UPDATE prototypes SET {spoiled('vector')}"],
        ["UPDATE prototypes SET " + spoiled("vector", "x'0000803f'")],  # a 1, which could be right
        ["UPDATE thresholds SET value = json_set(value, '$.source', 1e8)"],
        [f"UPDATE profiles SET {spoiled('vector')} WHERE rowid = 1"],
        ["UPDATE profiles SET vector = zeroblob(length(vector))", "UPDATE prototypes SET vector = 'text'"],
        ["UPDATE profiles SET vector = substr(vector, 1, 8)", "DELETE FROM prototypes"],
    ],
)
def test_what_a_library_can_derive_again_is_mended(lite, clips, query, tmp_path, damage):
    def scanned():
        records = lite("scan", query, clips[0]).records
        return [number for record in records for number in (record["score"], record["threshold"])]

    before = scanned()
    for statement in damage:
        sql(tmp_path / "library" / "library.sqlite", statement)
    assert scanned() == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize(
    "damage",
    [
        [f"UPDATE windows SET {spoiled('samples')} WHERE rowid = 1", "DELETE FROM profiles"],
        [
            "DELETE FROM windows",
            f"UPDATE profiles SET {spoiled('vector')} WHERE rowid = 1",
            "DELETE FROM prototypes",
        ],
        ["UPDATE calibrations SET targets = replace(targets, '0.05', 'NaN')"],
        ["UPDATE calibrations SET dev = x'00', dev_sha256 = 'another'"],
    ],
)
def test_other_damage_is_named_with_the_command_that_removes_it(
    tracecli, lite, clips, query, tmp_path, damage
):
    assert lite("calibrate", "--scorer", "energy").status == 0
    for statement in damage:
        sql(file := tmp_path / "library" / "library.sqlite", statement)
    run = lite("scan", query)
    assert (run.status, run.out) == (1, "") and f"{file} is damaged" in run.err
    _, *remedy = run.err.split("`")[1].split()
    assert (lite if remedy[0] == "calibrate" else tracecli)(*remedy).status == 0
    assert lite("scan", query).status == 0


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE profiles SET vector = x'0000c07f' WHERE rowid = 3",
        "UPDATE windows SET samples = 'text' WHERE rowid = 3",
        "UPDATE sources SET architecture = char(27)",
        "CREATE VIEW extra AS SELECT 1",
        "DROP TABLE profiles",
        "PRAGMA user_version = 2",
    ],
)
def test_a_damaged_export_imports_nothing(tracecli, clips, tmp_path, damage):
    tracecli("sources", "export", tmp_path / "out", "--with-audio")
    sql(tmp_path / "out", damage)
    run = tracecli("sources", "import", tmp_path / "out", "--library", tmp_path / "there")
    assert run.status and run.err.startswith("Error:")
    assert not Library.at(tmp_path / "there").contents().sources


def test_a_file_that_is_no_library_is_refused_and_left_alone(lite, query):
    file = Library.at().file
    file.parent.mkdir()
    file.write_bytes(b"someone's notes" * 100)
    assert lite("enroll", query).status == lite("scan", query).status == 1
    assert file.read_bytes() == b"someone's notes" * 100


@posix
def test_an_enrol_killed_while_writing_leaves_the_library_as_it_was(lite, clips, query, tmp_path):
    code = """
import os
from trace_cli.cli.app import main
from trace_cli.library.store import Store
add = Store.add_clip
def add_and_die(self, *clip):
    self.db.execute("PRAGMA cache_size = 1")  # so that half-written pages reach the file
    add(self, *clip)
    os.kill(os.getpid(), 9)
Store.add_clip = add_and_die
main()
"""
    before, file = lite("scan", query).records, Library.at().file
    size, more = file.stat().st_size, write_system(tmp_path / "killed", 2, range(2))
    died = subprocess.run([sys.executable, "-c", code, "enroll", *more, "--model", "lite"])
    assert died.returncode == -signal.SIGKILL and file.stat().st_size > size
    assert lite("scan", query).records == before
    assert lite("enroll", *more).status == 0 and sql(file, "PRAGMA integrity_check") == [("ok",)]


def test_concurrent_enrols_into_a_new_library_all_count(tmp_path):
    clips = write_system(tmp_path / "new_tts", 1, range(5))
    command = [sys.executable, "-m", "trace_cli", "enroll", "--model", "lite"]
    runs = [subprocess.Popen([*command, *part]) for part in (clips[:3], clips[2:])]
    assert [run.wait() for run in runs] == [0, 0]
    assert open_tracing("lite").tracer.enrolled.sources[0].clips == 5


def test_more_sources_than_the_embedding_is_wide(lite, clips, query):
    enrolled = (tracing := open_tracing("lite")).tracer.enrolled
    random, model = np.random.default_rng(0), tracing.tracer.model.sha256
    count = enrolled.prototypes.shape[1] + 10
    with Library.at().writing() as library:
        for n in range(count):
            library.add_source(Reference(f"s{n}"))
            profile = packed(random.permutation(enrolled.prototypes[0]))
            library.add_clip(StoredClip(f"{n:064x}", f"s{n}", "x.wav", 2.0), [], {model: profile})
    assert lite("scan", query).records[0]["source"] == "new_tts"


def test_a_library_of_format_1_opens(lite, tracecli, query):
    """Made by 0.1.0 from the start of `clip_of(1, 1)`, with a calibration. Never make it again."""
    Library.at().file.parent.mkdir()
    shutil.copy(Path(__file__).parent / "data" / "library-format-1.sqlite", Library.at().file)
    listed = json.loads(lite("sources", "--json").out)
    assert listed["library_sha256"] == "7771d9a6da5a31ab51345fe19da0c74b4cc800642c69b56c7c7e3cca51be9270"
    assert (listed["sources"][-1]["name"], listed["sources"][-1]["architecture"]) == ("old_tts", "made-up")
    assert best(lite("scan", query))["source"] == "old_tts"
