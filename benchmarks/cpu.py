"""Time whole commands side by side on the CPU: `tracecli scan`, the tuned peer and the paper pipeline."""

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import median

from timing import Timing, time_command

HERE = Path(__file__).parent
TRACECLI = (sys.executable, "-m", "trace_cli")
PROGRAMS = ("default", "lite", "peer", "paper")
NAMES = {"default": "`scan`", "lite": "`scan --model lite`", "peer": "tuned peer", "paper": "paper pipeline"}


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.programs = arguments, arguments.programs
        # A new output each time: a scan would resume an old one.
        self._outputs = (scratch / f"{number}.jsonl" for number in count())
        self.last_outputs: dict[str, Path] = {}

    def run(self, program: str, paths: list[Path]) -> Timing:
        self.last_outputs[program] = output = next(self._outputs)
        command = {
            "default": (*TRACECLI, "scan", "--device", "cpu", "--model", self.arguments.model),
            "lite": (*TRACECLI, "scan", "--device", "cpu", "--model", self.arguments.lite),
            "peer": (sys.executable, HERE / "tuned_peer.py"),
            "paper": (sys.executable, HERE / "paper_pipeline.py", "--seconds", self.arguments.paper_seconds),
        }[program]
        return time_command(*command, *paths, "--out", output)

    def start_up(self, file: Path) -> Iterator[str]:
        """Also warms every cache for the cases that follow."""
        runs = {
            '`python -c "import torch"`': lambda: time_command(sys.executable, "-c", "import torch"),
            "`--help`": lambda: time_command(*TRACECLI, "--help"),
        }
        for program in self.programs:
            if program != "paper":
                runs[f"{NAMES[program]}, one 5 s file"] = lambda program=program: self.run(program, [file])
        rounds = [[run().seconds for run in runs.values()] for _ in range(1 + self.arguments.repeats)]
        seconds = [median(column[1:]) for column in zip(*rounds, strict=True)]
        yield f"\n| start-up (median of {self.arguments.repeats}) | seconds | × `import torch` |"
        yield "|---|---|---|"
        for name, value in zip(runs, seconds, strict=True):
            yield f"| {name} | {value:.2f} | {value / seconds[0]:.2f} |"

    def case(self, title: str, paths: list[Path], audio: float, limit: float | None) -> Iterator[str]:
        timings, notes = {}, []
        # In turn, since a shared machine's speed drifts.
        rounds = [
            {name: self.run(name, paths) for name in self.programs} for _ in range(self.arguments.rounds)
        ]
        if {"default", "peer"} <= set(self.programs):
            ratios = (f"{each['peer'].seconds / each['default'].seconds:.2f}" for each in rounds)
            notes.append(f"`scan` × tuned peer, by round: {', '.join(ratios)}.")
        for program in self.programs:
            ordered = sorted((each[program] for each in rounds), key=lambda timing: timing.seconds)
            timings[program] = timing = ordered[len(ordered) // 2]
            if program == "paper":
                part = json.loads(timing.output)
                rest = (audio / part["audio_seconds"] - 1) * part["loop_seconds"]
                timings[program] = replace(timing, seconds=timing.seconds + rest)
                notes.append(
                    f"The paper pipeline ran on the first {part['audio_seconds']:.0f} s; its loop was "
                    f"scaled up, its start-up ({timing.seconds - part['loop_seconds']:.0f} s) counted once."
                )
            elif program == "default":
                records = map(json.loads, self.last_outputs[program].read_text().splitlines())
                speech = sum(record["audio"]["speech_seconds"] for record in records)
                notes.append(f"`scan` judged {speech / audio:.1%} of the audio.")
                if limit:
                    notes.append(
                        f"It ran at {audio / timing.seconds / limit:.0%} of the matrix-multiply limit."
                    )
        rivals = [program for program in ("peer", "paper") if program in timings]
        columns = [title, "seconds", "× real time", *(f"× {NAMES[rival]}" for rival in rivals), "peak MB"]
        yield f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|"
        for program, timing in timings.items():
            ratios = [f"{timings[rival].seconds / timing.seconds:.2f}" for rival in rivals]
            cells = [
                f"{timing.seconds:.1f}",
                f"{audio / timing.seconds:.1f}",
                *ratios,
                f"{timing.megabytes:.0f}",
            ]
            yield f"| {NAMES[program]} | {' | '.join(cells)} |"
        yield "\n" + " ".join(notes)

    def report(self) -> Iterator[str]:
        folder, cases = self.arguments.workload, self.arguments.cases
        workload = json.loads((folder / "workload.json").read_text())
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        yield f"{processor[1] if processor else os.uname().machine}, {len(os.sched_getaffinity(0))} cores."
        limit = json.loads(
            time_command(sys.executable, HERE / "limit.py", "--model", self.arguments.model).output
        )
        rates = ", ".join(f"{name} {rate}" for name, rate in limit["tera_operations_per_second"].items())
        yield f"Matrix-multiply limit, in 10¹² operations a second: {rates}."
        if speed := limit["times_real_time"]:
            yield f"In {limit['precision']}, that would run the dense layers at {speed:.0f}× real time."
        if "start" in cases:
            yield from self.start_up(folder / "one.wav")
        if "short" in cases:
            short = dict(list(workload["short"].items())[: self.arguments.files])
            paths = (
                [folder / "short" / name for name in short] if self.arguments.files else [folder / "short"]
            )
            audio = sum(short.values())
            yield from self.case(f"{len(short):,} files, {audio / 60:.0f} min", paths, audio, speed)
        if "long" in cases:
            audio = workload["long"]
            yield from self.case(f"one recording, {audio / 60:.0f} min", [folder / "long.mp3"], audio, speed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="a folder made by workload.py")
    parser.add_argument(
        "--cases", nargs="+", choices=["start", "short", "long"], default=["start", "short", "long"]
    )
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    parser.add_argument("--files", type=int, help="use only this many of the short files")
    parser.add_argument("--paper-seconds", type=float, default=90, help="audio given to the paper pipeline")
    parser.add_argument("--repeats", type=int, default=3, help="of each start-up timing")
    parser.add_argument("--rounds", type=int, default=3, help="of each case, whose median is given")
    parser.add_argument("--model", default="default")
    parser.add_argument("--lite", default="lite")
    os.environ.pop("OMP_NUM_THREADS", None)  # every program gets every core
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRACECLI_LIBRARY"] = str(Path(scratch) / "library")
        for line in Bench(parser.parse_args(), Path(scratch)).report():
            print(line, flush=True)
