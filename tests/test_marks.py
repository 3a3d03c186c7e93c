import json
import socket
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given
from hypothesis import strategies as st
from scan_inputs import EXAMPLES, LITE, RATE, speech, write
from signing import IPTC, Identity

from trace_cli import Scanner, read_verdicts
from trace_cli.audio.decoder import Decoder
from trace_cli.audio.messages import file_job
from trace_cli.audio.recording import read_recording
from trace_cli.audio.scope import Scope
from trace_cli.audio.tags import LONGEST_TEXT, MOST_TAGS, with_tags
from trace_cli.scanning.ray_scan import Cluster
from trace_cli.scanning.scanner import Scan
from trace_cli.scanning.verifying import compare
from trace_cli.verdict import EXPIRED

AUTHORITY = Identity("Authority")
VENDOR = Identity("Voice Co", AUTHORITY)
STRANGER = Identity("Voice Co", Identity("Authority"))
MP3 = (EXAMPLES / "espeak-ng.mp3").read_bytes()
AIGC = json.dumps({"Label": "1", "ContentProducer": "001191", "ProduceID": "v03"})


@pytest.fixture
def scanned(tracecli, tmp_path, monkeypatch):
    """Each file's record, from a scan that trusts AUTHORITY."""
    monkeypatch.chdir(tmp_path)
    Path("trust.pem").write_text(AUTHORITY.pem)

    def scan(files):
        for name, data in files.items():
            Path(name).write_bytes(data)
        return {r["path"]: r for r in tracecli("scan", *files, "--trust", "trust.pem", *LITE).records}

    return scan


def credentials(record):
    (mark,) = (mark for mark in record["marks"] if mark["kind"] == "c2pa")
    return mark


def test_credentials_are_read_from_each_container_and_change_no_verdict(scanned, tmp_path):
    plain = {
        "mp3": MP3,
        "wav": write(tmp_path / "clip", speech()[: 2 * RATE]).read_bytes(),
        "flac": (EXAMPLES / "flite.flac").read_bytes(),
        "m4a": (EXAMPLES / "piper-cori.m4a").read_bytes(),
    }
    records = scanned(
        {f"plain.{kind}": data for kind, data in plain.items()}
        | {f"signed-{kind}": VENDOR.sign(data, kind) for kind, data in plain.items()}
    )
    for kind in plain:
        before, after = records[f"plain.{kind}"], records[f"signed-{kind}"]
        assert after["verdict"] == before["verdict"] and after["audio"] == before["audio"]
        assert not any(mark["declares_synthetic"] for mark in before["marks"])
        assert credentials(after) == {
            "kind": "c2pa",
            "declares_synthetic": True,
            "declares_capture": False,
            "claims": ["created by Speaker: made by generative AI (trainedAlgorithmicMedia)"],
            "generator": "Studio 2.1",
            "signer": "Voice Co",
            "signed_at": None,
            "intact": True,
            "trusted": True,
            "problems": [],
        }


def test_the_claim_the_bytes_and_the_signer_are_judged_apart(scanned):
    signed, lapsed = VENDOR.sign(MP3, "mp3"), VENDOR.sign(MP3, "mp3", lapsed=True)
    cases = {  # the content; declares, intact, trusted; a word of the problem
        "stranger": (STRANGER.sign(MP3, "mp3"), (True, True, False), None),
        "audio": (signed[:-99] + b"?" + signed[-98:], (True, False, True), "file was altered"),
        "claim": (signed.replace(b"trainedAlg", b"trainedAlx"), (False, False, True), "claim was altered"),
        "forged": (signed.replace(b"Studio", b"Studix"), (True, False, False), "signature does not match"),
        "lapsed": (lapsed, (True, True, False), "expired"),
        "lapsed-forged": (lapsed.replace(b"Studio", b"Studix"), (True, False, False), "signature does not"),
        "broken": (signed.replace(b"jumdc2cl", b"jumdc2xx"), (False, None, False), "cannot be read"),
        "reused": (VENDOR.sign(MP3, "mp3", "composite", ingredient=signed), (True, True, True), None),
        "captured": (VENDOR.sign(MP3, "mp3", "digitalCapture"), (False, True, True), None),
    }
    records = scanned({name: case[0] for name, case in cases.items()})
    for name, (_, findings, problem) in cases.items():
        mark = credentials(records[name])
        assert (mark["declares_synthetic"], mark["intact"], mark["trusted"]) == findings, name
        assert problem in " ".join(mark["problems"]) if problem else not mark["problems"], name
    assert len({record["verdict"] for record in records.values()}) == 1
    assert [name for name, record in records.items() if record["warnings"]] == ["captured"]
    assert "recorded from life" in records["captured"]["warnings"][0]


@pytest.mark.parametrize(
    ("lists", "trusted", "problems"),
    [
        ([], None, [EXPIRED]),
        (["signers"], True, [EXPIRED]),
        (["clocks"], False, []),
        (["signers", "clocks"], True, []),
    ],
)
def test_a_certificate_that_expired_after_its_time_stamp(tracecli, lists, trusted, problems):
    """The file is stored, since it had to be signed, and stamped by `openssl ts`, before the expiry."""
    folder = Path(__file__).parent / "data" / "stamped"
    trust = [f"--trust={folder / name}.pem" for name in lists]
    mark = credentials(*tracecli("scan", folder / "silence.wav", *trust, *LITE).records)
    assert (mark["intact"], mark["trusted"], mark["problems"]) == (True, trusted, problems)
    assert mark["declares_synthetic"] and mark["signed_at"] == "2027-01-08T15:30:17+00:00"


def test_a_person_marked_as_synthetic_is_still_human_with_a_warning(scanned, awkward):
    (record,) = scanned({"planted.wav": VENDOR.sign(awkward["person"].read_bytes(), "wav")}).values()
    assert record["verdict"] == "human" and "says that it is synthetic" in record["warnings"][0]


def test_a_remote_manifest_is_never_fetched(scanned):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/manifest.c2pa"
        mark = credentials(scanned({"remote.mp3": VENDOR.sign(MP3, "mp3", remote=address)})["remote.mp3"])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (
        mark["intact"] is None and "never fetched" in mark["problems"][0] and address in mark["problems"][0]
    )


def test_the_library_loads_only_for_a_manifest_and_its_crash_costs_no_verdict(tmp_path, monkeypatch):
    (tmp_path / "c2pa.py").write_text("import os; os._exit(9)")
    (tmp_path / "signed.mp3").write_bytes(VENDOR.sign(MP3, "mp3"))
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    decoder = Decoder()
    *_, plain = decoder.read(file_job("plain", EXAMPLES / "espeak-ng.mp3"))
    assert decoder.usable
    *_, signed = decoder.read(file_job("signed", tmp_path / "signed.mp3"))
    assert not decoder.usable and signed.info.seconds == plain.info.seconds
    assert "cannot be read" in signed.info.marks[0].problems[0]


def test_bytes_streams_and_members_have_marks_too(tmp_path):
    (tmp_path / "signer.der").write_bytes(VENDOR.certificate.public_bytes(Encoding.DER))
    scanner, signed = Scanner("lite", trust=[tmp_path / "signer.der"]), VENDOR.sign(MP3, "mp3")
    with zipfile.ZipFile(tmp_path / "chat.zip", "w") as archive:
        archive.writestr("note.mp3", signed)
    (member,), (*_, streamed) = scanner.scan(tmp_path / "chat.zip"), scanner.stream(signed)
    assert member.marks[0].intact and member.marks[0].trusted
    assert member.marks == streamed.marks == scanner.scan_audio(signed).marks
    assert Scanner("lite").scan_audio(signed).marks[0].trusted is None


def test_a_cluster_gets_members_and_the_passage_with_each_task_but_the_trust_list_once(tmp_path):
    (tmp_path / "trust.pem").write_text(AUTHORITY.pem)
    with zipfile.ZipFile(chat := tmp_path / "chat.zip", "w") as archive:
        archive.writestr("note.mp3", VENDOR.sign(MP3, "mp3"))
    scanner, sent = Scanner("lite", trust=tmp_path / "trust.pem"), []

    def shared_out(opener, tasks):
        sent.extend(map(json.dumps, tasks))
        return (json.loads(json.dumps(opener("cpu")(json.loads(task)))) for task in sent)

    pool = SimpleNamespace(device="cpu", call=lambda function: function("cpu"), map=shared_out)
    *_, done = Scan(scanner, [chat], scope=Scope.asked(start=1), cluster=Cluster(pool)).events()
    assert [done.verdict] == list(scanner.scan(chat, start=1)) and done.verdict.marks[0].trusted
    assert len(sent) == 1 and "CERTIFICATE" not in sent[0]


def test_a_long_stream_says_that_its_credentials_were_not_checked(tmp_path):
    long = write(tmp_path / "long.wav", np.zeros(9 << 17), 192_000, "DOUBLE").read_bytes()
    scanner, signed = Scanner("lite"), VENDOR.sign(long, "wav")
    (*_, streamed), whole = scanner.stream(signed), scanner.scan_audio(signed)
    assert whole.marks[0].intact and not whole.warnings
    assert not streamed.marks and "Content Credentials" in streamed.warnings[0]


def test_resuming_and_verifying_follow_the_trust_list(tracecli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.mp3").write_bytes(VENDOR.sign(MP3, "mp3"))
    Path("ours.pem").write_text(AUTHORITY.pem)
    Path("resaved.pem").write_text(f"\ufeff# Ours\n{AUTHORITY.pem * 2}", "utf-8", newline="\r\n")
    Path("theirs.pem").write_text(STRANGER.issuer.pem)

    def scan(trust):
        assert tracecli("scan", "a.mp3", "--trust", trust, "--out", "out", *LITE).status == 0
        (verdict,) = read_verdicts(Path("out"))
        return verdict.marks[0].trusted, json.loads(Path("out.run.json").read_text())["reused"]

    assert [scan(name) for name in ("theirs.pem", "ours.pem", "resaved.pem")] == [(0, 0), (1, 0), (1, 1)]
    Path("ours.pem").unlink()
    assert tracecli("verify", "out").out == "1 verdict: 1 reproduced.\n"
    assert "Not the recorded trust" in tracecli("verify", "out", "--trust", "theirs.pem").out
    refused = tracecli("scan", "a.mp3", "--trust", "a.mp3", *LITE)
    assert refused.status == 2 and "not a trust list" in refused.err

    (old,) = read_verdicts(Path("out"))
    distrusted = replace(old.marks[0], trusted=False)
    assert compare(old, replace(old, marks=[distrusted, *old.marks[1:]])).status == "differs"
    check = compare(old, replace(old, marks=[replace(distrusted, problems=[EXPIRED]), *old.marks[1:]]))
    assert check.status == "reproduced" and "expired" in check.message


def declared(path):
    return [mark.name for mark in read_recording(path)[1].marks if mark.declares_synthetic]


@pytest.mark.parametrize("name", ["espeak-ng.mp3", "flite.flac", "piper-cori.m4a", "piper-ljspeech.opus"])
def test_the_aigc_label_among_other_tags(name, tmp_path):
    options = {"movflags": "use_metadata_tags"} if name.endswith("m4a") else {}
    with av.open(EXAMPLES / name) as source, av.open(tmp_path / name, "w", options=options) as copy:
        copy.metadata.update(AIGC=AIGC, title="ElevenLabs, reviewed")
        stream = copy.add_stream_from_template(source.streams.audio[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            copy.mux(packet)
    tags = {mark.name.lower(): mark for mark in read_recording(tmp_path / name)[1].marks}
    assert declared(tmp_path / name) == ["AIGC"] and tags["aigc"].value == AIGC
    assert tags["title"].value == "ElevenLabs, reviewed" and tags["encoder"].value.startswith("Lav")


@pytest.mark.parametrize(
    ("chunk", "content", "names"),
    [
        (b"AIGC", AIGC, ["AIGC"]),
        (b"_PMX", f'<a x:DigitalSourceType="{IPTC}trainedAlgorithmicMedia"/>', ["x:DigitalSourceType"]),
        (b"_PMX", f"<x:DigitalSourceType>{IPTC}digitalCapture</x:DigitalSourceType>", []),
        (b"_PMX", f"<TC260:AIGC>{AIGC.replace(chr(34), '&quot;')}</TC260:AIGC>", ["TC260:AIGC"]),
    ],
)
def test_labels_in_chunks_of_their_own(chunk, content, names, tmp_path):
    path = write(tmp_path / "a.wav", speech()[:RATE])
    content = (f"<rdf:RDF>{content}</rdf:RDF>" if chunk == b"_PMX" else content).encode().ljust(200)
    body = path.read_bytes()[8:] + chunk + len(content).to_bytes(4, "little") + content
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert declared(path) == names


@pytest.mark.parametrize(
    ("name", "value", "declares"),
    [
        ("ENCODER", "Amazon Polly 2", True),
        ("encoded_by", "MeloTTS", True),
        ("artist", "elevenlabs.io", True),
        ("comment", "Generated with ElevenLabs v3", True),
        ("comment", json.dumps({"AIGC": AIGC}), True),
        ("comment", "Not generated with ElevenLabs", False),
        ("comment", "A talk on AIGC and text to speech", False),
        ("encoded_by", "Alan Watts", False),
        ("artist", "WATTS", False),
        ("title", "ElevenLabs", False),
        ("AIGC", '{"Label": "0"}', False),
    ],
)
def test_a_declaration_is_told_from_a_mention(name, value, declares):
    assert with_tags([], [(name, value)])[0].declares_synthetic is declares


@given(st.lists(st.tuples(st.text("AIGC:. "), st.text("AIGC{ "))), st.integers(0, 99))
def test_no_other_tags_hide_a_declaration_or_swell_a_record(others, count):
    tags = with_tags([], [*others, *((str(n), "x" * 999) for n in range(count)), ("AIGC", AIGC)])
    assert tags[0].declares_synthetic and len(tags) <= MOST_TAGS
    assert all(len(tag.value) <= LONGEST_TEXT for tag in tags)
