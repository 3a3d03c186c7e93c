import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from trace_cli.cli.app import main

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
    """Run the CLI in this process, which spares each test the import of torch."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["tracecli", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code or 0, *capfd.readouterr())

    return run
