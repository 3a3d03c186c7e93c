import csv
import hashlib
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import soxr
from scan_inputs import EXAMPLES, LITE, RATE, folder_of, speech, start, write

import trace_cli
from trace_cli.audio.recording import read_samples, read_windows
from trace_cli.verdict import Finding, from_json, json_schema, to_json

SCHEMA = Path(__file__).parent.parent / "docs" / "verdict.schema.json"


@pytest.fixture(scope="module")
def scanner(tmp_path_factory):
    return trace_cli.Scanner("lite", library=tmp_path_factory.mktemp("library"))


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == json_schema(), "see docs/verdicts.md for how to write it again"


def test_a_folder_of_everything_is_accounted_for_in_order(tracecli, tmp_path):
    folder = tmp_path / "case"
    names = ["a space.wav", "b\nline.WAV", "c-語.wav", os.fsdecode(b"d-\xff.wav"), "e/no-extension"]
    for number, name in enumerate(names):
        write(folder / name, speech(number))
    (folder / "f-empty.mp3").touch()
    (folder / "g-garbage.wav").write_bytes(b"not audio " * 100)
    write(folder / "h-silence.wav", np.zeros(3 * RATE))
    write(folder / "i-short.wav", speech()[RATE : RATE + RATE * 7 // 10])
    (folder / "notes.txt").write_text("notes")
    (folder / "loop").symlink_to(folder)

    run = tracecli("scan", folder, tmp_path / "missing.wav", *LITE)

    assert run.status == 1
    good, rest = run.records[:5], run.records[5:]
    assert [record["path"] for record in good] == [str(folder / name) for name in names]
    for record in good:
        assert record["sha256"] == hashlib.sha256(Path(record["path"]).read_bytes()).hexdigest()
        assert len(record["candidates"]) == 3 and record["audio"]["speech_seconds"] > 2
    assert [(record["verdict"], record["reason"]) for record in rest] == [
        ("error", "empty_file"),
        ("error", "not_audio"),
        ("no_speech", None),
        ("inconclusive", "too_short"),
        ("error", "not_found"),
    ]
    for line in run.out.splitlines():
        jsonschema.validate(json.loads(line), json.loads(SCHEMA.read_text()))
        assert to_json(from_json(line)) == line
    assert "Skipped 2 paths" in run.err and "scorer" in run.err and str(tmp_path / "library") in run.err


def test_finding_no_audio_is_a_failure(tracecli, tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    run = tracecli("scan", tmp_path, *LITE)
    assert (run.status, run.out) == (1, "") and "No audio" in run.err


@pytest.mark.parametrize(
    "wrong", [("--model", "nothing"), ("--scorer", "nothing"), ("--device", "tpu"), ("--raw-rate", "5")]
)
def test_a_wrong_call_writes_nothing(tracecli, tmp_path, wrong):
    run = tracecli("scan", EXAMPLES, "--out", tmp_path / "v.jsonl", *LITE, *wrong)
    assert run.status == 2 and not list(tmp_path.glob("v.*"))


def test_one_window_gets_the_tracers_own_finding_whatever_its_neighbours(scanner, tmp_path):
    paths = sorted(folder_of(tmp_path, 12).iterdir())
    tracer = scanner.tracing.tracer
    for path, verdict in zip(paths, scanner.scan(paths), strict=True):
        (window,) = read_windows(path)
        (alone,) = tracer.judge(tracer.weigh(tracer.model.observe([window.samples])))
        assert (verdict.path, verdict.verdict, verdict.source) == (str(path), alone.verdict, alone.source)
        assert verdict.score == pytest.approx(alone.score, abs=1e-3)
    (single,) = scanner.scan(paths[-1])
    assert Finding(**{name: getattr(single, name) for name in vars(alone)}) == alone


@pytest.mark.parametrize("number", [0, 2])
def test_ordinary_variants_get_the_plain_files_verdict(tracecli, tmp_path, number):
    plain, hush = speech(number), np.zeros(3 * RATE + 123, np.float32)
    variants = {
        "plain.wav": (plain,),
        "24-bit.wav": (plain, RATE, "PCM_24"),
        "32-bit.wav": (plain, RATE, "PCM_32"),
        "float.wav": (plain, RATE, "FLOAT"),
        "44k.wav": (soxr.resample(plain, RATE, 44100), 44100),
        "192k.wav": (soxr.resample(plain, RATE, 192000), 192000),
        "a.flac": (plain, RATE, "PCM_16", "FLAC"),
        "a.aiff": (plain, RATE, "PCM_16", "AIFF"),
        "a.caf": (plain, RATE, "PCM_16", "CAF"),
        "inverted.wav": (np.stack([plain, -plain], 1),),
        "one-side.wav": (np.stack([0 * plain, plain], 1),),
        "5.1.wav": (np.stack([plain * gain for gain in (0.2, 0.2, 1, 0, 0.1, 0.1)], 1), RATE, "PCM_24"),
        "quiet.wav": (plain / 100, RATE, "PCM_24"),
        "offset.wav": (plain + 0.2,),
        "padded.wav": (np.concatenate([hush, plain, hush]),),
        "wrong.MP3": (plain,),
    }
    paths = [write(tmp_path / name, *variant) for name, variant in variants.items()]
    unfinished = bytearray(paths[0].read_bytes())
    unfinished[4:8] = unfinished[40:44] = b"\xff" * 4
    (tmp_path / "unfinished.wav").write_bytes(unfinished)

    first, *others = tracecli("scan", *paths, tmp_path / "unfinished.wav").records

    assert first["contains_synthetic"]
    answers = {Path(r["path"]).name: (r["verdict"], r["source"], r["audio"]["tracks"]) for r in others}
    assert answers == dict.fromkeys(answers, (first["verdict"], first["source"], 1)) and len(answers) == 16


@pytest.fixture(scope="module")
def person(corpus):
    with (corpus / "manifest.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "human" and row["split"] == "train"]
    clips = [read_samples(corpus / row["path"]) for row in rows if row["source"] == rows[0]["source"]][:8]
    return np.concatenate(clips)


def test_an_insert_and_one_side_of_a_call_are_found_and_a_person_is_not(tracecli, tmp_path, person):
    insert = np.concatenate([speech(2), speech(2)])[: 8 * RATE]
    insert *= person.std() / insert.std()
    write(tmp_path / "1.wav", person)
    write(tmp_path / "2.wav", np.concatenate([person[: 12 * RATE], insert, person[12 * RATE :]]))
    write(tmp_path / "3.wav", np.stack([person[: 8 * RATE], insert], 1))

    alone, spliced, call = tracecli("scan", *sorted(tmp_path.glob("*.wav"))).records

    assert [alone["verdict"], spliced["verdict"], call["verdict"]] == ["human", "mixed", "mixed"]
    _, found, _ = spliced["segments"]
    assert found["verdict"].endswith("source") and (found["start"], found["end"]) == pytest.approx(
        (12, 20), abs=2.5
    )
    sides = {
        call["audio"]["origins"][s["track"]]["channel"]: s["verdict"] == "human" for s in call["segments"]
    }
    assert sides == {0: True, 1: False}


def test_damage_is_listed_and_too_much_withholds_human(tracecli, tmp_path, person):
    for name, seconds in (("little.wav", 1), ("much.wav", 12)):
        damaged = person.copy()
        damaged[8 * RATE : (8 + seconds) * RATE] = np.nan
        write(tmp_path / name, damaged, RATE, "FLOAT")
    little, much = tracecli("scan", *sorted(tmp_path.glob("*.wav"))).records
    assert (little["verdict"], much["verdict"], much["reason"]) == ("human", "inconclusive", "partly_judged")
    assert (much["unjudged"][0]["start"], much["unjudged"][0]["end"]) == pytest.approx((8, 20), abs=0.1)


def test_a_terminal_gets_a_table_that_a_name_cannot_steer(tmp_path):
    write(tmp_path / "[bold]\x1b[2J.wav", speech())
    screen, device = pty.openpty()
    with start("scan", ".", *LITE, stdout=device, stderr=device, cwd=tmp_path) as process:
        os.close(device)
        shown = b""
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert process.returncode == 0
    assert rb"[bold]\x1b[2J.wav" in shown and b"\x1b[2J" not in shown
    assert b"verdict" in shown and b"1 recording" in shown and b'"schema"' not in shown


def test_the_api_is_light_to_import_and_works_from_an_unguarded_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, trace_cli\n"
        "scanner = trace_cli.Scanner('lite')\n"
        "print('torch' in sys.modules)\n"
        f"verdicts = scanner.scan([{str(EXAMPLES)!r}])\n"
        "print(next(verdicts).record)  # and the rest is abandoned\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout.split(), run.stderr) == (0, ["False", "file"], "")


@pytest.mark.parametrize("model", ["lite", "default"])
def test_a_scan_imports_nothing_that_only_other_commands_need(model):
    command = [sys.executable, "-X", "importtime", "-m", "trace_cli", "scan", EXAMPLES / "flite.flac"]
    run = subprocess.run([*command, "--model", model], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    training = "librosa scipy sklearn torchaudio transformers trace_cli.evaluation trace_cli.training"
    reports = "fontTools jinja2 matplotlib typst"
    serving = "fastapi prometheus_client starlette trace_cli.serving uvicorn websockets"
    on_demand = "c2pa cryptography huggingface_hub ray"
    assert "torch" in imported and not imported & set(f"{training} {reports} {serving} {on_demand}".split())


def test_help_gives_each_commands_whole_summary(tracecli):
    listing = " ".join(tracecli("--help").out.partition("Commands:")[2].split())
    assert "or Audacity labels." in listing and "..." not in listing


def test_every_exported_name_exists():
    assert all(getattr(trace_cli, name) for name in trace_cli.__all__)
