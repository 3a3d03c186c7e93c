import gzip
import hashlib
import io
import json
import os
import random
import tarfile
import zipfile
from compression import zstd
from pathlib import Path, PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scan_inputs import EXAMPLES, LITE, RATE, speech, write

from trace_cli import Scanner
from trace_cli.audio import expansion, unpacking
from trace_cli.audio.info import AudioError
from trace_cli.audio.inputs import plan_jobs
from trace_cli.audio.members import SEPARATOR, MemberNames
from trace_cli.audio.messages import Job
from trace_cli.audio.recording import read_samples

NOTE = (EXAMPLES / "piper-ljspeech.opus").read_bytes()
MP3 = (EXAMPLES / "espeak-ng.mp3").read_bytes()

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return file.getvalue()


def tarred(members, compression=""):
    """A member whose content is text is a link to that."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            if isinstance(data, str):
                info.type, info.linkname, data = tarfile.SYMTYPE, data, b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def case(tmp_path, monkeypatch):
    (tmp_path / "case").mkdir()
    monkeypatch.chdir(tmp_path / "case")

    def fill(files):
        for name, data in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(data)

    return fill


@pytest.fixture
def clip(tmp_path):
    return write(tmp_path / "clip.wav", speech()[: 2 * RATE]).read_bytes()


def test_a_member_gets_the_record_of_its_file(tracecli, case, clip):
    export = [("_chat.txt", b"hello"), ("a/note", clip), ("__MACOSX/._note.wav", b"\0\5\x16\7" + bytes(99))]
    archives = {
        "Wow!/chat.zip": zipped(export),
        "bzip2.zip": zipped(export, zipfile.ZIP_BZIP2),
        "lzma.zip": zipped(export, zipfile.ZIP_LZMA),
        "phone.ufdr": zipped(export, zipfile.ZIP_STORED),
        "t.tar": tarred(export),
        "t.tar.bz2": tarred(export, "bz2"),
        "t.tar.xz": tarred(export, "xz"),
        "t.tar.zst": zstd.compress(tarred(export)),
        "t.tgz": tarred(export, "gz"),
    }
    nested = tarred([("in/chat.zip", zipped(export)), ("note.wav.gz", gzip.compress(clip))], "gz")
    case({"0.wav": clip, **archives, "z": nested})
    run = tracecli("scan", ".", *LITE)
    plain, *members = run.records
    inner = ["z!/in/chat.zip!/a/note", "z!/note.wav.gz!/note.wav"]
    assert run.status == 0 and [m["path"] for m in members] == [f"{n}!/a/note" for n in archives] + inner
    for member in members:
        assert (member["sha256"], member["verdict"]) == (sha256(clip), plain["verdict"])
        assert member["synthetic"]["score"] == pytest.approx(plain["synthetic"]["score"], abs=1e-3)
        assert (read_samples(member["path"]) == read_samples("0.wav")).all()
    named = tracecli("scan", "z!/in/chat.zip", "t.tar!/a/note", "t.tar!/gone", *LITE).records
    assert [(r["path"], r["reason"] == "not_found") for r in named] == [
        (inner[0], False),
        ("t.tar!/a/note", False),
        ("t.tar!/gone", True),
    ]


def test_resuming_verifying_and_reporting(tracecli, case, tmp_path):
    case({"chat.zip": zipped([("a.opus", NOTE), ("b.mp3", MP3)]), "more.tgz": tarred([("c", MP3)], "gz")})
    out = tmp_path / "verdicts.jsonl"
    assert tracecli("scan", ".", "--out", out, *LITE).status == 0
    case({"chat.zip": zipped([("new.opus", NOTE), ("a.opus", NOTE), ("b.mp3", MP3 + b"!")])})
    statuses = [check["status"] for check in tracecli("verify", out, "--json").records]
    assert statuses == ["reproduced", "evidence_changed", "reproduced"]
    assert tracecli("scan", ".", "--out", out, *LITE).status == 0
    assert json.loads(Path(f"{out}.run.json").read_text())["reused"] == 2

    os.chdir(tmp_path)
    moved = Path("case").rename("moved")
    assert tracecli("verify", out, "--root", moved).out == "4 verdicts: 4 reproduced.\n"
    run = tracecli("report", out, "--root", moved, "--out", "report.html")
    assert "Warning" not in run.err and "data:audio/" in Path("report.html").read_text()
    assert tracecli("report", out, "--root", moved, "--format", "csv", "--out", "moved/chat.zip").status == 2


def test_odd_names_duplicates_and_links(tracecli, case, clip, tmp_path):
    names = ["a.wav", "./a.wav", "a#2.wav", "../up.wav", "/abs.wav", "x!/y.wav", "w\\in.wav", "new\n音.wav"]
    members = [(name, clip + bytes([0] * 2 * n)) for n, name in enumerate(names)]
    case(
        {"odd.tar": tarred([*members, ("link.wav", str(tmp_path / "clip.wav"))]), "odd.zip": zipped(members)}
    )
    before = sorted(tmp_path.rglob("*.wav"))
    assert tracecli("scan", ".", "--out", tmp_path / "out", *LITE).status == 0
    records = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    shown = ["a.wav", "a#2.wav", "a#2#2.wav", "%2E%2E/up.wav", "abs.wav", "x%21/y.wav", "w/in.wav", names[-1]]
    assert [r["path"] for r in records] == [f"odd.{kind}!/{n}" for kind in ("tar", "zip") for n in shown]
    assert [r["sha256"] for r in records] == [sha256(data) for _, data in members] * 2
    assert tracecli("verify", tmp_path / "out").out == "16 verdicts: 16 reproduced.\n"
    assert sorted(tmp_path.rglob("*.wav")) == before
    with pytest.raises(AudioError, match="never followed"):
        read_samples("odd.tar!/link.wav")


@given(st.lists(st.text("a.!/\\#2\0", max_size=6), max_size=12))
def test_any_names_become_distinct_paths_inside_the_archive(stored):
    names = MemberNames()
    shown = [names.add(name) for name in stored]
    assert len(set(shown)) == len(stored)
    for name in shown:
        path = PurePosixPath(f"x.zip{SEPARATOR}{name}")
        assert str(path).split(SEPARATOR) == ["x.zip", name] and ".." not in path.parts and "\0" not in name


def patched(archive, offset, value):
    """Sets a byte in the first entry of a ZIP's index."""
    at = archive.index(b"PK\1\2") + offset
    return archive[:at] + bytes([value]) + archive[at + 1 :]


def test_what_cannot_be_read_is_an_error_that_says_why(tracecli, case, clip, tmp_path):
    two = [("a.wav", clip), ("b.wav", clip)]
    deep, bomb = clip, tarfile.TarInfo("zeros.wav")
    for _ in range(unpacking.MAX_DEPTH + 1):
        deep = zipped([("z", deep)])
    bomb.size = 1 << 40
    second = tarred(two).index(b"b.wav")
    stored = zipped(two, zipfile.ZIP_STORED)
    faults = {  # the content, how many recordings survive, and the error's place, reason and words
        "a.7z": (b"7z\xbc\xaf\x27\x1c" + bytes(99), 0, "", "unreadable", "7z archives are not supported"),
        "bad-header.tar": (tarred(two).replace(b"b.wav", b"c.wav"), 1, "", "damaged", "begins no member"),
        "bomb.tgz": (gzip.compress(bomb.tobuf() + bytes(9999)), 0, "", "over_limit", "expands"),
        "bomb.zip": (patched(zipped(two), 27, 127), 0, "", "over_limit", "expands"),
        "crc.zip": (stored[:999] + b"xx" + stored[1001:], 1, "!/a.wav", "damaged", "CRC"),
        "cut.tar": (tarred(two)[:second], 1, "", "damaged", "no end mark"),
        "cut.tgz": (tarred(two, "gz")[:-9], 2, "", "damaged", "incomplete"),
        "cut.zip": (zipped(two)[:9999], 0, "", "damaged", "index is missing"),
        "deep.zip": (deep, 0, "!/z" * unpacking.MAX_DEPTH, "over_limit", "nested"),
        "deflate64.zip": (patched(zipped(two), 10, 9), 1, "", "unreadable", "unsupported compression"),
        "held.zip": (zipped([("b", gzip.compress(bomb.tobuf())), two[0]]), 1, "!/b", "over_limit", "expands"),
        "joined.zip": (zipped(two[:1]) * 2, 1, "", "damaged", "leaves out"),
        "locked.zip": (patched(zipped(two), 8, 1), 1, "", "unreadable", "encrypted, so a.wav went unread"),
        "tar.mp3": (tarred([("notes", b""), ("a.mp3", MP3)]), 0, "", "not_audio", "tar.mp3!/a.mp3"),
    }
    case({name: fault[0] for name, fault in faults.items()})
    assert tracecli("scan", ".", "--out", tmp_path / "out", *LITE).status == 1
    records = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    for name, (_, heard, place, reason, words) in faults.items():
        own = [record for record in records if record["path"].startswith(name)]
        (error,) = (record for record in own if record["verdict"] == "error")
        assert (len(own) - 1, error["path"], error["reason"]) == (heard, name + place, reason)
        assert words in error["message"]
    assert tracecli("verify", tmp_path / "out").status == 0


def test_joined_tars_are_read_whole(case):
    case({"both.tar": tarred([("a.mp3", MP3)]) + tarred([("b.mp3", MP3)])})
    assert [job.member for job in plan_jobs(["both.tar"])] == ["a.mp3", "b.mp3"]


def test_a_streamed_archive_is_not_judged_as_one_recording():
    *_, verdict = Scanner("lite").stream(tarred([("a.mp3", MP3), ("b.mp3", MP3)]))
    assert verdict.verdict == "error" and "archive" in verdict.message


def test_documents_give_their_media_and_no_errors(tracecli, case):
    parts = [("[Content_Types].xml", b"<a/>"), ("embeddings/broken.zip", b"PK\3\4")]
    files = {"a.docx": zipped(parts), "b.xlsx": zipped(parts)[:50], "empty.zip": zipped([])}
    case({**files, "talk.pptx": zipped([*parts, ("ppt/media/1.mp3", MP3)]), "log.gz": gzip.compress(b"log")})
    run = tracecli("scan", ".", *LITE)
    assert run.status == 0 and [record["path"] for record in run.records] == ["talk.pptx!/ppt/media/1.mp3"]
    assert "no audio inside" in tracecli("scan", "a.docx", *LITE).records[0]["message"]


@pytest.mark.parametrize(
    "archive",
    [
        gzip.compress(bytes(3_000_000)),  # which declares no size
        zipped([(f"{n}.gz", gzip.compress(bytes(400_000))) for n in range(9)]),  # each within its own limit
        tarred([(f"{n}.zip", zipped([(str(m), b"") for m in range(6)])) for n in range(9)]),
    ],
    ids=["undeclared", "shared", "count"],
)
def test_limits_cover_all_that_an_archive_holds(archive, monkeypatch):
    monkeypatch.setattr(expansion, "FREE_BYTES", 1_000_000)
    monkeypatch.setattr(expansion, "MAX_MEMBERS", 20)
    assert [member.name for member in unpacking.list_members(io.BytesIO(archive), Job(path="a"))] == [""]
    with pytest.raises(AudioError, match=r"expands|over 20 members"):
        unpacking.refuse_archive(io.BytesIO(archive), Job(path="a"))


class Counted(io.BytesIO):
    count = 0

    def read(self, size):
        self.count += len(data := super().read(size))
        return data


@pytest.mark.parametrize(("shuffled", "passes"), [(False, 1), (True, 3)])
def test_a_compressed_tar_is_read_in_few_passes_in_any_order(shuffled, passes, monkeypatch):
    monkeypatch.setattr(expansion, "_LOOK_BEHIND", 20_000)
    monkeypatch.setattr(unpacking, "_IN_MEMORY_BYTES", 0)
    draw = random.Random(0)
    members = [(str(n), draw.randbytes(1500)) for n in range(2000)]
    file, unpacker = Counted(tarred(members, "gz")), unpacking.Unpacker()
    for name, data in draw.sample(members, len(members)) if shuffled else members:
        with unpacker.opened(file, Job(path="a", member=name), "same") as member:
            assert member.read() == data
    assert file.count < (passes + 0.1) * len(file.getvalue())


@given(st.integers(0, 3), st.randoms(use_true_random=False))
def test_damage_anywhere_is_an_audio_error(kind, draw):
    members = [("a.wav", b"abc" * 99), ("b", zipped([("c", b"d" * 99)]))]
    data = bytearray(tarred(members, ("", "gz", "xz")[kind]) if kind < 3 else zipped(members))
    for _ in range(4):
        data[draw.randrange(min(len(data), 2048))] = draw.randrange(256)
    file = io.BytesIO(data)
    listed = unpacking.list_members(file, Job(path="a"))
    assert listed
    for member in listed:
        try:
            with unpacking.Unpacker().opened(file, Job(path="a", member=member.name), "same") as copy:
                assert not member.name or len(copy.read()) == member.size
        except AudioError as error:
            assert error.reason in ("damaged", "over_limit")


@pytest.fixture
def campaign(case):
    """The same recordings loose in one folder, and in an archive in another."""
    clips = {path.name: path.read_bytes() for path in sorted(EXAMPLES.glob("*.*")) if path.suffix != ".md"}
    clips["nameless"] = clips.pop("flite.flac")
    case({f"plain/{name}": data for name, data in clips.items()})
    case({"packed/acme.tar.gz": tarred([("_chat.txt", b"hello"), *clips.items()], "gz")})
    return [f"packed/acme.tar.gz!/{name}" for name in clips]


def test_an_archive_is_enrolled_under_its_name_and_a_member_removed(tracecli, campaign):
    run = tracecli("enroll", "packed/acme.tar.gz", *LITE)
    assert run.status == 0 and "Enrolled 4 new clips as acme," in run.out
    assert "4 files repeated a clip" in tracecli("enroll", "plain", "--name", "acme", *LITE).out
    assert "Erased 1 clip" in tracecli("sources", "remove", "acme", "--clip", campaign[0]).out
    assert [r["enrolled"] for r in tracecli("scan", "packed", *LITE).records] == [None, *["acme"] * 3]


def test_archives_are_compared_and_clustered_as_their_files_are(tracecli, case, campaign):
    plain, packed = (
        tracecli("compare", side, EXAMPLES / "flite.flac", "--json", *LITE).records[0]
        for side in ("plain", "packed")
    )
    assert packed["a"] == plain["a"] | {"path": "packed"} and packed["a"]["compared"] == 4
    assert packed["source"]["log10_lr"] == pytest.approx(plain["source"]["log10_lr"], abs=1e-3)
    case({"packed/cut.zip": zipped([("a.mp3", MP3)])[:-30]})
    run = tracecli("cluster", "packed", *LITE)
    assert [record["path"] for record in run.records] == campaign
    assert run.status == 1 and "cut.zip: The archive is damaged" in run.err
