"""Peak memory of `scan` as a recording grows from 1 hour to 10, and a folder from 10,000 files to 100,000.

python benchmarks/memory.py WORKLOAD [--model lite]
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import time_command
from workload import write

from trace_cli.audio.recording import read_samples


def inputs(workload: Path, folder: Path, cases: list[str], spoken: int) -> Iterator[tuple[str, Path]]:
    for hours in (1, 10) if "hours" in cases else ():
        (path := folder / f"{hours}.mp3").write_bytes((workload / "long.mp3").read_bytes() * hours)
        yield f"{hours} h", path
    speech = read_samples(workload / "one.wav", 1, 2.2)
    for count in (10_000, 100_000) if "files" in cases else ():
        for number in range(count):
            part = folder / str(count) / str(number // 1000)
            if number % 1000:
                (part / f"{number}.wav").hardlink_to(part / "first.wav")
            else:
                write(part / "first.wav", [speech * (number // 1000 % spoken == 0)])
        yield f"{count:,} files of 1.2 s", folder / str(count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", type=Path, help="a folder made by workload.py")
    parser.add_argument("--model", default="default")
    parser.add_argument("--cases", nargs="+", choices=["hours", "files"], default=["hours", "files"])
    parser.add_argument("--spoken", type=int, default=1, help="one folder of 1,000 in this many is speech")
    options = parser.parse_args()
    os.environ.pop("OMP_NUM_THREADS", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRACECLI_LIBRARY"] = str(Path(scratch) / "library")
        for name, path in inputs(options.workload, Path(scratch), options.cases, options.spoken):
            scan = ("scan", path, "--model", options.model, "--out", f"{path}.jsonl")
            print(
                f"{name}: {time_command(sys.executable, '-m', 'trace_cli', *scan).megabytes:.0f} MB",
                flush=True,
            )
