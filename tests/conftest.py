import json
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from scan_inputs import RATE, write

from trace_cli import scan
from trace_cli.audio.recording import read_samples
from trace_cli.cli.app import main
from trace_cli.corpora.reading import read_corpus

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "corpus" / "manifest.csv").exists():
        pytest.skip("needs the corpus in ../shared")
    return folder


@pytest.fixture(scope="session")
def corpus(shared):
    return shared / "corpus"


@pytest.fixture(scope="session")
def awkward(corpus, tmp_path_factory):
    """Recordings that neither their first seconds nor the mean of their windows would describe."""
    clips = [clip for clip in read_corpus([corpus], ["train"]) if clip.kind != "nonspeech"]
    people = [clip.path for clip in clips if clip.kind == "human"]
    sample = people[:: len(people) // 30] + [clip.path for clip in clips[:: len(clips) // 30]]
    folder = tmp_path_factory.mktemp("awkward")
    # The clips that the lite model is surest of, so that the verdicts outlast its weights.
    scanned = [v for v in scan(sample, model="lite", library=folder) if v.synthetic]
    ranked = [read_samples(v.path) for v in sorted(scanned, key=lambda v: v.synthetic.score)]
    ranked = [0.05 * samples / samples.std() for samples in ranked]
    person, machine = np.resize(ranked[0], 28 * RATE), np.resize(ranked[-1], 12 * RATE)
    time = np.arange(RATE // 2) / RATE
    notes = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9, 12], (48, 1)) / 12)
    tones = sum(np.sin(2 * np.pi * k * notes * time) / k for k in range(1, 9))
    music = 0.1 * (tones * np.exp(-5 * time)).ravel()
    holed = person.copy()
    holed[len(person) // 2 :] = np.nan
    recordings = {
        "person": person,
        "late": np.concatenate([person, machine]),
        "call": np.stack([person[: len(machine)], machine], 1),
        "music": music,
        "jingle": np.concatenate([music, machine]),
        "holed": holed,
    }
    return {name: write(folder / f"{name}.wav", audio, subtype="FLOAT") for name, audio in recordings.items()}


@pytest.fixture(autouse=True)
def private_folders(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees the library or the feature cache of the person who runs it."""
    monkeypatch.setenv("TRACECLI_LIBRARY", str(tmp_path / "library"))
    monkeypatch.setenv("TRACECLI_FEATURES", str(tmp_path_factory.getbasetemp() / "features"))


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def tracecli(capfd, monkeypatch):
    """Run the CLI in this process, which spares each test the import of torch.

    A Python warning that a user would see fails the test. It is recorded, since a raised one might be caught.
    """

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["tracecli", *map(str, arguments)])
        with warnings.catch_warnings(record=True) as shown, pytest.raises(SystemExit) as stop:
            warnings.simplefilter("always")
            for hidden in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
                warnings.simplefilter("ignore", hidden)
            main()
        assert not shown, "\n".join(map(str, shown))
        return Run(stop.value.code or 0, *capfd.readouterr())

    return run
