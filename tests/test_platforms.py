"""What differs on Windows and on network drives, imitated here."""

import os
import subprocess
from pathlib import Path, PureWindowsPath

import pytest
from scan_inputs import EXAMPLES, LITE, folder_of

from trace_cli.audio.decoder import Decoder


def test_windows_keeps_ctrl_c_from_the_decoder(monkeypatch):
    start, flags = subprocess.Popen.__init__, []

    def on_windows(process, command, creationflags=0, **options):
        flags.append(creationflags)
        start(process, command, **options)

    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess.Popen, "__init__", on_windows)
    Decoder().close()
    assert flags == [0x200]


def test_a_drive_that_numbers_every_file_0(tracecli, tmp_path, monkeypatch):
    def unnumbered(path, **options):
        status = os.stat(path, **options)  # noqa: PTH116
        return os.stat_result((status.st_mode, 0, *status[2:]))

    case, out, page = tmp_path / "case", tmp_path / "verdicts.jsonl", tmp_path / "report.html"
    first, _ = (folder_of(case / name, 1) / "000.wav" for name in ("a", "b"))
    (case / "b" / "loop").symlink_to(case)
    monkeypatch.setattr(Path, "stat", unnumbered)
    assert [Path(record["path"]).parent.name for record in tracecli("scan", case, *LITE).records] == [
        "a",
        "b",
    ]

    for _ in range(2):  # an earlier output is not taken for an input
        assert tracecli("scan", first, "--out", out, *LITE).status == 0
        assert tracecli("report", out, "--out", page).status == 0
    assert tracecli("report", out, "--out", out).status == 2

    assert tracecli("enroll", first, "--name", "new", *LITE).status == 0
    assert tracecli("sources", "export", tmp_path / "export").status == 0
    assert tracecli("sources", "import", tmp_path / "export").status == 0


@pytest.mark.skipif(os.name != "posix", reason="takes //tmp/folder for a server and its share")
def test_a_library_on_a_unc_path(tracecli, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "as_uri", lambda path: PureWindowsPath(f"/{path}").as_uri())
    library = ("--library", tmp_path / "a library #1")
    assert tracecli("enroll", EXAMPLES / "flite.flac", "--name", "on-a-share", *library, *LITE).status == 0
    assert "on-a-share" in tracecli("sources", *library, *LITE).out
