"""Time a whole command, and watch the memory of all its processes (Linux)."""

import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str


def tree_kilobytes(pid: int) -> int:
    """Proportional set size, which counts once a page that processes share."""
    total = 0
    with suppress(OSError):  # processes come and go
        total += sum(map(int, re.findall(r"\nPss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())))
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(tree_kilobytes(int(child)) for child in listing.read_text().split())
    return total


def time_command(*command: object) -> Timing:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(1.0):
            peak = max(peak, tree_kilobytes(process.pid))

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors)
        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        # The kernel's own high-water mark catches a spike between two looks.
        megabytes = max(peak, usage.ru_maxrss) * 1024 / 1e6
        return Timing(seconds, megabytes, out.read())
