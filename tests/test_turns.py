"""A cloned turn amid a person's speech, on real audio: in a file, in a stream, and from a new fit."""

import csv

import numpy as np
import pytest
from scan_inputs import RATE, pcm

from trace_cli import Scanner
from trace_cli.audio.recording import read_samples
from trace_cli.model.folder import Model


def clips(corpus, source, numbers):
    return [sorted((corpus / "audio" / source).iterdir())[number] for number in numbers]


def speech(paths):
    return np.concatenate([0.05 * samples / samples.std() for samples in map(read_samples, paths)])


def test_a_cloned_turn_is_found_with_its_edges_and_its_scores(tracecli, shared):
    (record,) = tracecli("scan", shared / "faults" / "cloned-turn.flac").records
    before, turn, after = record["segments"]
    assert (record["verdict"], before["verdict"], after["verdict"]) == ("mixed", "human", "human")
    assert abs(turn["start"] - 6) <= turn["start_uncertainty"] and abs(turn["end"] - 9) <= 0.5
    assert 0.5 <= turn["start_uncertainty"] <= 2 and turn["start_uncertainty"] == before["end_uncertainty"]
    (curve,) = record["curves"]
    assert len(curve["scores"]) == 15 and min(curve["scores"][6:8]) > curve["threshold"]
    assert max(curve["scores"][:4] + curve["scores"][9:]) < curve["threshold"]


def test_a_streams_running_verdict_turns_once_and_states_its_rate(corpus):
    person = speech(clips(corpus, "human-fleurs", range(4)))
    machine = speech(clips(corpus, "piper-ljspeech", range(2)))
    *chunks, _ = Scanner().stream(pcm(np.concatenate([person, machine, person])), raw_rate=RATE)
    said = [chunk.running.verdict for chunk in chunks]
    turned = said.index("synthetic")
    assert said[0] == "human" and set(said[turned:]) == {"synthetic"} and chunks[-1].verdict == "human"
    assert chunks[-1].running.since == pytest.approx(len(person) / RATE, abs=1.5)
    assert 0 < chunks[0].running.false_alarms_per_hour < 5


def test_a_fit_learns_which_quarters_of_a_window_are_synthetic(tracecli, corpus, tmp_path):
    sources = ["human-fleurs", "piper-ljspeech", "espeak-ng", "flite"]
    with (manifest := tmp_path / "corpus.csv").open("w", newline="") as file:
        csv.writer(file).writerow(["path", "source", "split"])
        for source in sources:
            own = clips(corpus, source, range(10 if source == sources[0] else 5))
            csv.writer(file).writerows((path, source, "train" if n else "dev") for n, path in enumerate(own))
    smaller = ["conditions=[clean]", "folds=2", "splices=1", "detector={ssl: 1}"]
    smaller += [
        "branches={ssl: {kind: w2vbert, taps: [2.hidden]}}",
        "projections={ssl: {width: 20, shrinkage: 0.5}}",
    ]
    options = [word for change in smaller for word in ("--set", change)]
    assert tracecli("train", "default", "--data", manifest, "--out", tmp_path / "fit", *options).status == 0

    person, machine = (speech(clips(corpus, source, [11]))[: 2 * RATE] for source in sources[::2])
    windows = [np.concatenate(pair) for pair in ((person, machine), (machine, person))]
    swings = Model(tmp_path / "fit").observe(windows).evidence.swings
    assert swings[0, 2:].mean() > 0.5 and swings[1, 2:].mean() < -0.5
    assert swings.sum(1) == pytest.approx(0, abs=1e-3)
