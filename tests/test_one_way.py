"""Every command reads, batches and judges audio as `scan` does."""

import csv
import json
import shutil
import signal
import time

import av
import numpy as np
import pytest
import torch
from made_up_systems import write_system
from scan_inputs import EXAMPLES, LITE, RATE, speech, write

from trace_cli import TraceError, scan
from trace_cli.audio.decoder import Decoder
from trace_cli.audio.feed import Feed
from trace_cli.audio.info import AudioError
from trace_cli.audio.recording import read_blocks, read_samples, read_windows
from trace_cli.features.batching import Batcher
from trace_cli.features.branches import BranchSet
from trace_cli.library import excerpts
from trace_cli.library.store import Library
from trace_cli.library.vectors import unpacked
from trace_cli.model.devset import DevSet
from trace_cli.model.folder import Model


def write_manifest(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "source"), *rows])
    return path


@pytest.fixture(scope="module")
def scanned(awkward, tmp_path_factory):
    verdicts = scan(awkward.values(), model="lite", library=tmp_path_factory.mktemp("library"))
    return dict(zip(awkward, verdicts, strict=True))


@pytest.fixture(params=[32, 2], ids=["short", "longer than what is held"])
def held(request, monkeypatch):
    monkeypatch.setattr(excerpts, "_HELD_WINDOWS", request.param)


def test_cluster_gives_the_verdicts_of_a_scan(tracecli, awkward, scanned):
    run = tracecli("cluster", *awkward.values(), *LITE)
    expected = {v.path: v.verdict for v in scanned.values() if v.verdict != "no_speech"}
    assert {record["path"]: record["verdict"] for record in run.records} == expected
    assert "music.wav: The recording holds music or noise" in run.err


def test_compare_links_a_recording_by_its_synthetic_part(tracecli, awkward, held):
    late = json.loads(tracecli("compare", awkward["late"], awkward["jingle"], *LITE, "--json").out)
    assert (late["a"]["synthetic"], late["b"]["synthetic"]) == (1, 1) and late["source"]["log10_lr"] > 0.5


@pytest.mark.parametrize("name", ["late", "jingle"])
def test_enroll_keeps_the_synthetic_speech_and_no_person_or_music(tracecli, awkward, scanned, held, name):
    run = tracecli("enroll", awkward[name], "--name", "new", *LITE)
    assert run.status == 0 and "sound human" not in run.err
    with Library.at().reading() as store:
        kept = [unpacked(samples) for samples in store.windows(scanned[name].sha256)]
    starts = [w.start for w in read_windows(awkward[name]) for k in kept if same(w.samples, k)]
    assert starts and min(starts) > 20


def same(a, b):
    return len(a) == len(b) and np.allclose(a, b, atol=1e-3)


def test_own_dev_holds_the_scores_of_a_scan(tracecli, awkward, scanned, tmp_path):
    manifest = write_manifest(tmp_path / "m.csv", [(path, name) for name, path in awkward.items()])
    run = tracecli("calibrate", "--dev", manifest, "--false-naming", 0.25, *LITE)
    assert run.status == 0, run.err
    model = Model.load("lite")
    dev = DevSet.from_bytes(Library.at().dev(model.sha256, model.settings.scorer))
    stored = {
        s: score for s, score in zip(dev.source, dev.observed.evidence.synthetic, strict=True) if s in awkward
    }
    expected = {name: verdict.synthetic.score for name, verdict in scanned.items() if verdict.synthetic}
    assert stored == pytest.approx(expected, abs=0.05)


@pytest.fixture
def commands(tmp_path):
    """Calls that each read the clips of one folder, of which one is known as audio only by its content."""
    clips = [*write_system(tmp_path / "all" / "tts", 1, range(3))]
    clips.append(write(tmp_path / "all" / "tts" / "long", np.concatenate([speech(2)] * 4)[: 14 * RATE]))
    manifest = write_manifest(tmp_path / "m.csv", [(clip, "tts") for clip in clips])
    (tmp_path / "noise").mkdir()
    shutil.copy(EXAMPLES / "flite.flac", tmp_path / "noise")
    folder, copies = clips[0].parent, ("--condition", "clean", "--condition", "noise")
    cache = ("--cache", tmp_path / "cache")
    return {
        "scan": ("scan", folder, *LITE),
        "enroll": ("enroll", folder, *LITE),
        "compare": ("compare", folder, clips[0], *LITE),
        "cluster": ("cluster", folder, *LITE),
        "calibrate": ("calibrate", "--dev", manifest, "--false-naming", 0.5, *LITE),
        "evaluate": ("evaluate", manifest, "--split", "all", *copies, *cache, *LITE),
        "extract": ("extract", tmp_path / "all", "--recipe", "lite", *copies, *cache),
    }


COMMANDS = ("scan", "enroll", "compare", "cluster", "calibrate", "evaluate", "extract")


@pytest.mark.parametrize("command", COMMANDS)
def test_no_file_is_opened_here_and_batches_shrink_to_fit(tracecli, commands, monkeypatch, command):
    compute, refused = BranchSet.compute, []

    def cramped(self, name, windows):
        if len(windows) > 1:
            refused.append(len(windows))
            raise torch.OutOfMemoryError
        return compute(self, name, windows)

    monkeypatch.setattr(BranchSet, "compute", cramped)
    monkeypatch.setattr(av, "open", lambda *_, **__: pytest.fail("FFmpeg was given a file in this process"))
    take = Feed.take  # a full batch, however fast the model is
    monkeypatch.setattr(Feed, "take", lambda feed, *a, **k: time.sleep(0.05) or take(feed, *a, **k))
    run = tracecli(*commands[command])
    assert run.status == 0, run.err
    assert refused


@pytest.mark.parametrize("command", COMMANDS)
def test_a_crash_in_the_decoder_names_the_file(tracecli, commands, monkeypatch, command):
    read = Decoder.read

    def struck(self, job):
        if job.path.endswith("1-1.wav"):
            self._process.send_signal(signal.SIGSEGV)
        return read(self, job)

    monkeypatch.setattr(Decoder, "read", struck)
    run = tracecli(*commands[command])
    assert "1-1.wav" in run.out + run.err and "decoder crashed" in run.out + run.err


def test_a_gpu_s_batches_follow_its_free_memory_and_keep_their_order(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2 << 30, 80 << 30))
    batcher, room = Batcher(torch.device("cuda")), 5

    def cramped(batch):
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return list(batch)

    assert batcher.usual == 14
    assert batcher.run(cramped, range(8)) == [[0, 1, 2, 3], [4, 5, 6, 7]] and batcher.usual == 4
    room = 0
    with pytest.raises(TraceError, match="--device cpu"):
        batcher.run(cramped, range(8))


def test_a_read_that_is_left_midway_or_hangs_does_not_spoil_the_next(tmp_path, monkeypatch):
    path = write(tmp_path / "long.wav", np.tile(speech(), 12))
    next(read_blocks(path))
    assert read_samples(EXAMPLES / "flite.flac", 0, 1).shape == (RATE,)
    read, watch = Decoder.read, Decoder.watch

    def frozen(self, job):
        self._process.send_signal(signal.SIGSTOP)
        self.watch = lambda seconds: watch(self, 1000 * seconds)
        return read(self, job)

    with monkeypatch.context() as patch, pytest.raises(AudioError, match="no progress"):
        patch.setattr(Decoder, "read", frozen)
        read_samples(path)
    assert read_windows(path)
