import hashlib
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from scan_inputs import EXAMPLES, LITE, RATE, folder_of, pcm, running, speech, start, until, write

from trace_cli import Scanner
from trace_cli.audio import decoder, feed
from trace_cli.audio.decoder import Decoder
from trace_cli.scanning import results

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def scanner(tmp_path_factory):
    return Scanner("lite", library=tmp_path_factory.mktemp("library"))


def children(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(status.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(status.parent.name))
        except OSError:
            continue
    return found


@pytest.mark.parametrize("name", ["flite.flac", "piper-cori.m4a", "piper-ljspeech.opus"])
def test_a_stream_gets_the_files_verdict(scanner, name):
    (stored,) = scanner.scan(EXAMPLES / name)
    *chunks, final = scanner.stream((EXAMPLES / name).read_bytes())
    assert chunks and {chunk.record for chunk in chunks} == {"chunk"}
    assert (final.verdict, final.source, final.sha256) == (stored.verdict, stored.source, stored.sha256)
    assert final.score == pytest.approx(stored.score, abs=0.01)


def test_a_named_pipe_of_raw_samples(tracecli, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    data = pcm(np.concatenate([speech(0), speech(2)]))
    threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()
    (tmp_path / "same.raw").write_bytes(data)

    run = tracecli("scan", pipe, tmp_path / "same.raw", EXAMPLES / "flite.flac", "--raw-rate", RATE, *LITE)

    *chunks, piped, raw, flac = run.records
    assert run.status == 0 and len(chunks) >= 2
    assert [chunk["start"] for chunk in chunks] == sorted(chunk["start"] for chunk in chunks)
    assert piped["sha256"] == raw["sha256"] == hashlib.sha256(data).hexdigest()
    assert [(s["start"], s["end"], s["verdict"]) for s in piped["segments"]] == [
        (s["start"], s["end"], s["verdict"]) for s in raw["segments"]
    ]
    assert (flac["audio"]["codec"], flac["provenance"]["raw_rate"]) == ("flac", None)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_chunk_comes_while_the_stream_is_open_and_a_signal_brings_the_verdict(stop):
    with start("scan", "-", "--raw-rate", RATE, *LITE) as process:
        process.stdin.write(pcm(np.concatenate([speech(0), speech(0)])[: 5 * RATE]))
        process.stdin.flush()
        first = json.loads(process.stdout.readline())
        process.send_signal(stop)
        *_, final = map(json.loads, process.stdout)
        assert process.wait(60) == 0 and b"Traceback" not in process.stderr.read()
    assert first["record"] == "chunk" and first["end"] > 3
    assert final["record"] == "file" and final["audio"]["seconds"] == pytest.approx(5, abs=0.2)


def test_a_pause_is_not_a_hang_and_a_slow_model_says_that_it_is_behind(scanner, tmp_path, monkeypatch):
    list(scanner.scan(EXAMPLES / "flite.flac"))  # leaves a decoder that has started
    monkeypatch.setattr(decoder, "PATIENCE_SECONDS", 1.0)
    monkeypatch.setattr(results, "BEHIND_SECONDS", 0.2)
    model = scanner.tracing.tracer.model
    monkeypatch.setattr(
        model, "observe", lambda windows, fast=model.observe: time.sleep(0.4) or fast(windows)
    )

    data = write(tmp_path / "short.wav", speech()[: 2 * RATE]).read_bytes()

    class Paused:
        parts = iter([(0, data[: 2 * RATE]), (2, data[2 * RATE :]), (0, b"")])

        def read(self, size):
            pause, data = next(self.parts)
            time.sleep(pause)
            return data

    chunk, final = scanner.stream(Paused())
    assert chunk.behind_seconds >= 0.3 and final.verdict != "error" and "behind" in final.warnings[-1]


@pytest.mark.parametrize(("blow", "cause"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "no progress")])
def test_a_decoder_that_crashes_or_hangs_costs_one_record(scanner, tmp_path, monkeypatch, blow, cause):
    monkeypatch.setattr(feed, "MOST_AHEAD", 2)
    read, watch = Decoder.read, Decoder.watch

    def struck(self, job):
        if job.path.endswith("002.wav"):
            self._process.send_signal(blow)
            self.watch = lambda seconds: watch(self, 100 * seconds)
        return read(self, job)

    monkeypatch.setattr(Decoder, "read", struck)
    verdicts = list(scanner.scan(folder_of(tmp_path, 6)))
    assert [verdict.verdict == "error" for verdict in verdicts] == [False, False, True, False, False, False]
    assert verdicts[2].reason == "decoder_failed" and cause in verdicts[2].message


def test_a_file_that_changes_while_it_is_read_is_an_error(scanner, tmp_path, monkeypatch):
    path, read = write(tmp_path / "growing.wav", np.tile(speech(), 12)), Decoder.read

    def appending(self, job):
        items = read(self, job)
        yield next(items)  # the rest of the file cannot fit in the pipe
        with path.open("ab") as file:
            file.write(b"\0\0")
        yield from items

    monkeypatch.setattr(Decoder, "read", appending)
    (verdict,) = scanner.scan(path)
    assert (verdict.verdict, verdict.reason, verdict.sha256) == ("error", "changed_while_read", None)


@linux
def test_decoders_have_a_memory_cap_and_no_torch_and_die_with_the_scan(tmp_path):
    with start("scan", write(tmp_path / "long.wav", np.tile(speech(), 100)), *LITE) as process:
        (worker,) = until(lambda: children(process.pid))
        until(lambda: "1073741824" in Path(f"/proc/{worker}/limits").read_text())
        assert "libtorch" not in Path(f"/proc/{worker}/maps").read_text()
        process.kill()
    until(lambda: not running(worker), 20)
