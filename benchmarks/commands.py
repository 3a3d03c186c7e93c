"""Time every command, and the Python API, on a small and a large input. Prints a Markdown table.

python benchmarks/commands.py WORKLOAD [MANIFEST]
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import time_command

API = "import sys, trace_cli; trace_cli.scan(sys.argv[1])"


def on_files(files: list[Path], folder: Path) -> Iterator[tuple[str, list[object]]]:
    """Each side of a comparison is half of the files."""
    audio, verdicts = folder / "audio", folder / "verdicts.jsonl"
    for number, file in enumerate(files):
        (side := audio / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, side)
    os.environ["TRACECLI_LIBRARY"] = str(folder / "library")
    yield "`scan`", ["scan", audio, "--out", verdicts]
    yield "`scan`, resumed", ["scan", audio, "--out", verdicts]
    yield "`trace_cli.scan`", [audio]
    yield "`verify`", ["verify", verdicts]
    yield "`report`, HTML", ["report", verdicts, "--out", folder / "report.html"]
    yield "`report`, CSV", ["report", verdicts, "--out", folder / "report.csv"]
    yield "`compare`", ["compare", audio / "a", audio / "b"]
    yield "`cluster`", ["cluster", audio]
    yield "`enroll`", ["enroll", audio, "--name", "timed"]
    yield "`sources`", ["sources"]
    yield "`calibrate`", ["calibrate", "--scorer", "sme"]


def on_corpus(manifest: Path, folder: Path) -> Iterator[tuple[str, list[object]]]:
    yield (
        "`extract`, dev, clean, empty cache",
        ["extract", manifest, "--split", "dev", "--condition", "clean", "--cache", folder / "cache"],
    )
    yield "`train default`, cached", ["train", "default", "--data", manifest, "--out", folder / "model"]
    yield "`evaluate`, cached", ["evaluate", manifest, "--model", folder / "model"]


def seconds(name: str, arguments: list[object]) -> str:
    program = ("-c", API) if "trace_cli." in name else ("-m", "trace_cli")
    return f"{time_command(sys.executable, *program, *arguments).seconds:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", type=Path, help="a folder made by workload.py")
    parser.add_argument("manifest", type=Path, nargs="?", help="a corpus that `extract` has already cached")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2, 200])
    options = parser.parse_args()
    os.environ.pop("OMP_NUM_THREADS", None)
    files = sorted(path for path in (options.workload / "short").rglob("*") if path.is_file())
    rows: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            for name, arguments in on_files(files[-size:], Path(scratch) / str(size)):
                rows.setdefault(name, []).append(seconds(name, arguments))
        print("| seconds |", *(f"{size:,} files |" for size in options.sizes))
        print("|---" * (1 + len(options.sizes)) + "|")
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        if options.manifest:
            print("\n| on the corpus | seconds |\n|---|---|")
            for name, arguments in on_corpus(options.manifest, Path(scratch)):
                print(f"| {name} | {seconds(name, arguments)} |", flush=True)
