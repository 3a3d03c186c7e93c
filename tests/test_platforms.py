"""What differs on Windows and on network drives, imitated here."""

import subprocess

from scan_inputs import EXAMPLES, LITE


def test_windows_keeps_ctrl_c_from_the_decoder(tracecli, monkeypatch):
    start, flags = subprocess.Popen.__init__, []

    def on_windows(process, command, creationflags=0, **options):
        if "-m" in command:
            flags.append(creationflags)
        start(process, command, **options)

    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess.Popen, "__init__", on_windows)
    assert tracecli("scan", EXAMPLES / "flite.flac", *LITE).status == 0
    assert set(flags) == {0x200}
