import gc
import hashlib
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pytest
import torch
from scan_inputs import EXAMPLES, NAMES, RATE, folder_of, pcm, speech, until, write

from trace_cli import Scanner, TraceError, UsageError, calibrate, cluster, enroll, read_verdicts, scan
from trace_cli.audio.decoder import Decoder, cores
from trace_cli.verdicts.engine import engine_of


@pytest.fixture(scope="module")
def scanner(tmp_path_factory):
    return Scanner("lite", library=tmp_path_factory.mktemp("library"))


@pytest.fixture
def started(monkeypatch):
    """Grows by one for each decoding process."""
    count, start = [], Decoder.__init__
    monkeypatch.setattr(Decoder, "__init__", lambda self: count.append(1) or start(self))
    return count


def same(one, other):
    return (one.verdict, one.source, one.audio.seconds) == (
        other.verdict,
        other.source,
        other.audio.seconds,
    ) and one.synthetic.score == pytest.approx(other.synthetic.score, abs=0.01)


def test_an_array_gets_the_verdict_of_its_file(scanner, tmp_path):
    call = np.stack([speech(0)[: 2 * RATE], speech(2)[: 2 * RATE]], 1)
    mono, stereo = scanner.scan(
        [
            write(tmp_path / "a.wav", speech(), 22050, "FLOAT"),
            write(tmp_path / "b.wav", call, subtype="FLOAT"),
        ]
    )
    for samples in speech(), speech().astype(float), (speech() * 2**31).astype("i4"), torch.tensor(speech()):
        assert same(scanner.scan_audio(samples, 22050), mono)
    assert same(list(scanner.stream(speech(), raw_rate=np.int64(22050)))[-1], mono)
    for samples in call, call.T:
        verdict = scanner.scan_audio(samples, RATE, name="call-7")
        assert same(verdict, stereo) and (verdict.path, verdict.audio.tracks) == ("call-7", 2)


@pytest.mark.parametrize("name", NAMES)
def test_bytes_in_any_form_get_the_very_record_of_their_file(scanner, name):
    data = (EXAMPLES / name).read_bytes()
    (stored,) = scanner.scan(EXAMPLES / name)
    pieces = [b"", *(data[at : at + 999] for at in range(0, len(data), 999))]
    for audio in data, bytearray(data), io.BytesIO(data), iter(pieces):
        verdict = scanner.scan_audio(audio)
        assert same(verdict, stored) and (verdict.sha256, verdict.audio) == (stored.sha256, stored.audio)
    assert list(scanner.stream(iter(pieces)))[-1].sha256 == stored.sha256


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros(RATE), None, "sample rate"),
        (np.zeros(RATE), 10, "must be from"),
        (np.zeros((100, RATE)), RATE, "shape"),
        (np.zeros(RATE, np.int64), RATE, "scale"),
        ([np.zeros(RATE, np.float32)], RATE, "got ndarray"),
        ("call.wav", None, "Paths go to"),
        (io.StringIO("text"), None, "got str"),
        (None, None, "got NoneType"),
    ],
)
def test_what_is_not_audio_is_refused_by_name(scanner, audio, rate, cause):
    with pytest.raises(UsageError, match=cause):
        list(scanner.stream(audio, rate))


def test_scan_sends_arrays_and_bytes_elsewhere(scanner):
    for audio in speech(), b"RIFF":
        with pytest.raises(UsageError, match="scan_audio"):
            list(scanner.scan(audio))


@pytest.mark.parametrize("rate", [None, RATE])
def test_a_source_that_fails_gets_no_verdict_on_its_first_half(scanner, tmp_path, rate):
    def failing(error):
        yield write(tmp_path / "a.wav", speech()).read_bytes()[: 4 * RATE]
        raise error

    with pytest.raises(KeyError):
        list(scanner.stream(failing(KeyError()), rate))
    *_, verdict = scanner.stream(failing(ConnectionResetError("Hung up")), rate)
    assert (verdict.reason, verdict.message) == ("unreadable", "Hung up.")


def test_short_inputs_start_no_process_even_after_an_endless_bad_one(scanner, started):
    data = (EXAMPLES / "flite.flac").read_bytes()
    scanner.scan_audio(data)
    started.clear()
    for _ in range(3):
        assert list(scanner.stream(repeat(b"not audio " * 1000)))[-1].reason == "not_audio"
        assert list(scanner.stream(data))[-1].sha256 == hashlib.sha256(data).hexdigest()
        assert scanner.scan_audio(b"").reason == "empty_file"
        assert scanner.scan_audio(speech(), RATE).contains_synthetic
    assert not started


def test_threads_share_a_scanner_and_leave_pytorch_as_it_was(tmp_path, started, monkeypatch):
    monkeypatch.setattr("trace_cli.audio.decoder._TURN_SECONDS", 60)
    scanner, paths, before = (
        Scanner("lite"),
        sorted(folder_of(tmp_path, 24).glob("*.wav")),
        torch.get_num_threads(),
    )
    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(24) as pool:
            together = list(pool.map(lambda path: scanner.scan_audio(path.read_bytes()), paths))
        engine = engine_of(scanner.tracing.tracer.model)
        assert (torch.get_num_threads(), engine.threads) == (3, 3)
        assert engine._pool.submit(torch.get_num_threads).result() == 1
    finally:
        torch.set_num_threads(before)
    assert len(started) <= cores()
    assert all(map(same, together, scanner.scan(paths), strict=True))
    threads = list(engine._pool._threads)
    scanner = engine = None
    until(lambda: gc.collect() >= 0 and not any(thread.is_alive() for thread in threads), 20)


def test_idle_readers_and_silent_calls_hold_up_nobody(scanner, tmp_path, started):
    long, hang_up = write(tmp_path / "long.wav", np.tile(speech(), 60)).read_bytes(), threading.Event()

    def silent():
        yield pcm(np.tile(speech(), 2))
        hang_up.wait()

    calls = [scanner.stream(silent(), RATE) for _ in range(4)]
    assert all(next(call).record == "chunk" for call in calls) and not started
    idle = [scanner.stream(long) for _ in range(3)]
    assert all(next(reader).record == "chunk" for reader in idle)
    assert scanner.scan_audio(speech(), RATE).contains_synthetic
    hang_up.set()
    assert all(list(call)[-1].contains_synthetic for call in calls)


def test_live_audio_goes_first_callers_take_turns_and_a_failure_stays_with_its_caller(monkeypatch):
    model = Scanner("lite").tracing.tracer.model
    engine, observe, order, gate = engine_of(model), model.observe, [], threading.Semaphore(0)

    def recorded(windows):
        order.append([len(window) - RATE for window in windows])
        if 9 in order[-1]:
            raise ValueError
        return observe(windows)

    monkeypatch.setattr(model, "observe", recorded)
    for _ in range(engine.threads):
        engine._pool.submit(gate.acquire)
    asked = [("long", 1), ("long", 2), ("long", 3), ("short", 4), ("bad", 9), ("gone", 5), ("call", 6)]
    futures = {n: engine.submit(caller, [speech()[: RATE + n]], caller == "call") for caller, n in asked}
    futures.pop(5).cancel()
    gate.release()  # one thread does it all, so that the order is certain
    try:
        with pytest.raises(ValueError):
            futures.pop(9).result()
        assert all(f.result().evidence.seconds[0] == pytest.approx(1 + n / RATE) for n, f in futures.items())
    finally:
        gate.release(engine.threads)
    assert list(dict.fromkeys(n for batch in order for n in batch)) == [6, 1, 4, 9, 2, 3]


def test_refresh_reads_the_library_again_only_when_it_has_changed():
    scanner, clip = Scanner("lite"), EXAMPLES / "flite.flac"
    scanner.refresh()
    before = scanner.tracing
    scanner.refresh()
    assert scanner.tracing is before
    enroll([clip], "mine", model="lite")
    assert scanner.scan_audio(clip.read_bytes()).enrolled is None
    scanner.refresh()
    assert scanner.scan_audio(clip.read_bytes()).enrolled == "mine"
    assert scanner.tracing.tracer.model is before.tracer.model


def test_a_path_may_be_text_and_need_not_be_in_a_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder_of(tmp_path / "acme", 2)
    assert len(cluster("acme", model="lite").members) == 2
    done = enroll("acme", model="lite", library="mine")
    assert (done.name, done.clips) == ("acme", 2)
    scan("acme", out="verdicts.jsonl", model="lite", library="mine")
    assert [verdict.enrolled for verdict in read_verdicts("verdicts.jsonl")] == ["acme", "acme"]
    with pytest.raises(TraceError, match=r"gone\.csv"):
        calibrate(dev="gone.csv", model="lite")
