"""A failed write names its file and leaves no stump. A limit on file size stands in for a full disk."""

import resource
from contextlib import contextmanager
from pathlib import Path

import pytest
from made_up_systems import write_system
from scan_inputs import LITE, start

from trace_cli.scanning.run_record import RunRecord

FIT = ("nearest-neighbour", "--set", "branches={spectrum: {kind: fingerprint, parts: [spectrum]}}")


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for system in range(2):
        write_system(tmp_path / "corpus" / "train" / f"system-{system}", system, range(2))
        write_system(tmp_path / "corpus" / "dev" / f"system-{system}", system, [2])
    (tmp_path / "out").mkdir()


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "out", "room"),
    [
        (("scan", "corpus", *LITE, "--out"), "verdicts.jsonl", 600),
        (("cluster", "corpus", *LITE, "--out"), "groups.jsonl", 600),
        (("extract", "corpus", "--recipe", *FIT, "--out"), "index.jsonl", 600),
        (("extract", "corpus", "--recipe", *FIT, "--cache"), "cache", 600),
        (("evaluate", "corpus", "--split", "dev", *LITE, "--plots"), "plots", 6000),
        (("train", *FIT, "--data", "corpus", "--out"), "model", 1000),
    ],
)
def test_a_failed_write_is_named_and_leaves_no_stump(tracecli, corpus, command, out, room):
    assert tracecli(*command, out).status == 0
    with room_for(room):
        run = tracecli(*command, Path("out", out))
    assert run.status == 1 and "Cannot write " in run.err and f"out/{out}" in run.err, run.err
    assert all(0 < len(content) < room for content in files_in("out").values())
    assert not Path("out", out).is_file()
    assert tracecli(*command, Path("out", out)).status == 0


@pytest.mark.parametrize("earlier", [False, True])
def test_a_scan_that_can_write_no_verdict_leaves_things_as_they_were(tracecli, corpus, monkeypatch, earlier):
    command = ("scan", "corpus/dev", *LITE, "--out", "out/verdicts.jsonl")
    assert not earlier or tracecli(*command).status == 0
    before = files_in("out")
    monkeypatch.setattr(RunRecord, "write", lambda _, out: Path(f"{out}.run.json").write_text("it fitted"))
    with room_for(400):
        assert "Cannot write" in tracecli(*command).err
    assert files_in("out") == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_one_clear_error():
    with Path("/dev/full").open("w") as full, start("sources", stdout=full) as process:
        told = process.stderr.read()
    assert (process.returncode, told) == (
        1,
        b"Error: Cannot write standard output: No space left on device.\n",
    )
