"""`tracecli serve` against its four targets: latency, throughput, live calls and memory (Linux).

python benchmarks/serving.py WORKLOAD

The callers run on this machine too, and take some of its cores' time from the server.
"""

import argparse
import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import uvloop
from timing import time_command, tree_kilobytes
from websockets.asyncio.client import connect
from websockets.frames import Frame, Opcode
from workload import write

from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import SAMPLE_RATE, WINDOW_SECONDS

TRACECLI = sys.executable, "-m", "trace_cli"
PARTS = ["latency", "throughput", "calls", "memory"]
FLAT = 0.02  # growth over the last nine tenths of the requests


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    @property
    def megabytes(self) -> float:
        """With its decoders."""
        return tree_kilobytes(self.pid) * 1024 / 1e6

    @property
    def cpu_seconds(self) -> float:
        """With its decoders, those that have ended too."""
        listings = Path(f"/proc/{self.pid}/task").glob("*/children")
        pids = [self.pid, *(pid for listing in listings for pid in listing.read_text().split())]
        ticks = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15] for pid in pids)
        return sum(int(tick) for each in ticks for tick in each) / os.sysconf("SC_CLK_TCK")

    def post(self, bodies: list[bytes], callers: int) -> list[float]:
        """The seconds that each took. A caller sends its next when it has its answer."""
        waiting = iter(bodies)

        def caller(_: int) -> list[float]:
            times = []
            with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
                for body in waiting:
                    began = time.perf_counter()
                    connection.request("POST", "/v1/scan", body)
                    answer = (reply := connection.getresponse()).read()
                    assert reply.status == 200, answer
                    times.append(time.perf_counter() - began)
            return times

        with ThreadPoolExecutor(callers) as pool:
            return [each for times in pool.map(caller, range(callers)) for each in times]


@contextmanager
def serving(model: str) -> Iterator[Server]:
    command = [*TRACECLI, "serve", "--port=0", f"--model={model}", "--max-calls=5000", "--max-uploads=5000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (port := re.search(r"Listening on .*:(\d+)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            yield Server(process.pid, int(port[1]))
        finally:
            process.send_signal(signal.SIGTERM)


def report(text: str, target: str, met: bool) -> None:
    print(f"{text}\n  target, {target}: {'met' if met else 'MISSED'}", flush=True)


def batch_speed(options: argparse.Namespace, files: dict[Path, float]) -> float:
    """Without the start-up, which a server does not pay either."""
    scan = *TRACECLI, "scan", "--model", options.model
    start_up = min(time_command(*scan, options.workload / "one.wav").seconds for _ in range(2))
    whole, audio = time_command(*scan, *files).seconds, sum(files.values())
    speed = audio / (whole - start_up)
    print(f"scan, {len(files):,} files: {speed:.1f}× real time ({audio / whole:.1f}× with its start-up)")
    return speed


def latency(server: Server, options: argparse.Namespace) -> None:
    first, *times = server.post([(options.workload / "one.wav").read_bytes()] * (options.singles + 1), 1)
    median, slow = np.percentile(times, [50, 95])
    text = f"One 5 s file: median {median:.3f} s, 95% within {slow:.3f} s, the very first {first:.3f} s"
    report(text, "about 0.2 s (within a tenth)", median <= 0.22)


def throughput(server: Server, options: argparse.Namespace, files: dict[Path, float], batch: float) -> None:
    bodies, began = [path.read_bytes() for path in files], time.perf_counter()
    times = server.post(bodies, options.callers)
    speed = sum(files.values()) / (time.perf_counter() - began)
    text = (
        f"{options.callers} callers: {speed:.1f}× real time, {speed / batch:.0%} of scan; "
        f"95% answered within {np.percentile(times, 95):.2f} s; {server.megabytes:.0f} MB"
    )
    report(text, "90% of scan", speed >= 0.9 * batch)


async def call(server: Server, audio: bytes, delay: float, frame_seconds: float) -> list[tuple[float, float]]:
    """For each chunk, the seconds since its last sample was spoken, and those that the server owns to."""
    size = 2 * round(frame_seconds * SAMPLE_RATE)
    # Made ahead, to leave the cores to the server.
    frames = [
        Frame(Opcode.BINARY, audio[at : at + size]).serialize(mask=True) for at in range(0, len(audio), size)
    ]
    await asyncio.sleep(0)  # until every call has its frames
    await asyncio.sleep(delay)
    url = f"ws://127.0.0.1:{server.port}/v1/stream?raw_rate={SAMPLE_RATE}"
    async with connect(url, proxy=None) as socket:
        began = time.monotonic()

        async def speak() -> None:
            for number, frame in enumerate(frames, 1):
                await asyncio.sleep(began + number * frame_seconds - time.monotonic())
                socket.transport.write(frame)
            await socket.send("end")

        speaking = asyncio.create_task(speak())
        *chunks, (_, final) = [(time.monotonic() - began, json.loads(line)) async for line in socket]
        await speaking
    assert final["record"] == "file" and final["verdict"] != "error", final
    return [(at - chunk["end"], chunk["behind_seconds"]) for at, chunk in chunks]


async def calls(server: Server, options: argparse.Namespace, batch: float) -> None:
    count, length = options.calls or int(np.ceil(0.6 * batch)), round(options.call_seconds * SAMPLE_RATE)
    speech = (read_samples(options.workload / "long.mp3", 0, 600).clip(-1, 1) * 32767).astype("<i2")
    random, cpu = np.random.default_rng(0), server.cpu_seconds
    audio = [speech[at : at + length].tobytes() for at in random.integers(0, len(speech) - length, count)]
    frame, delays = options.frame_ms / 1000, random.uniform(0, WINDOW_SECONDS, count)
    going = asyncio.gather(*(call(server, *each, frame) for each in zip(audio, delays, strict=True)))
    await asyncio.sleep(0.9 * options.call_seconds)
    megabytes = await asyncio.to_thread(lambda: server.megabytes)
    late, behind = np.concatenate(await going).T
    share = (server.cpu_seconds - cpu) / (count * options.call_seconds)
    print(
        f"{count} calls of {options.call_seconds:g} s, {count / batch:.0%} of scan's real-time factor, in "
        f"{options.frame_ms} ms frames: {len(late):,} chunks; {share:.2%} of a core each; {megabytes:.0f} MB"
    )
    for name, delays in ("by behind_seconds", behind), ("after their last sample, lookahead included", late):
        median, slow = np.percentile(delays, [50, 95])
        text = f"Chunks {name}: {np.mean(delays < 1):.1%} under 1 s, median {median:.2f} s, 95% {slow:.2f} s"
        report(text, "95% at 60% of scan", count >= 0.6 * batch and np.mean(delays < 1) >= 0.95)


def memory(server: Server, options: argparse.Namespace, scratch: Path) -> None:
    speech, bodies = read_samples(options.workload / "one.wav", 1, 2.2), []
    for suffix in "wav", "flac", "opus":
        write(path := scratch / f"short.{suffix}", [speech])
        bodies.append(path.read_bytes())
    tenth, sizes, cpu = options.requests // 10, [], server.cpu_seconds
    for _ in range(10):
        server.post([bodies[number % len(bodies)] for number in range(tenth)], options.callers)
        sizes.append(server.megabytes)
    text = (
        f"{10 * tenth:,} requests of 1.2 s to {options.memory_model}, MB after each tenth: "
        f"{' '.join(f'{size:.0f}' for size in sizes)}; "
        f"{100 * (server.cpu_seconds - cpu) / tenth:.1f} ms of CPU each"
    )
    report(text, f"flat (within {FLAT:.0%} of the first)", sizes[-1] <= (1 + FLAT) * sizes[0])


def main(options: argparse.Namespace, scratch: Path) -> None:
    short = list(json.loads((options.workload / "workload.json").read_text())["short"].items())
    files = {options.workload / "short" / name: seconds for name, seconds in short[: options.files]}
    parts = set(options.parts)
    batch = batch_speed(options, files) if parts & {"throughput", "calls"} else 0.0
    if parts - {"memory"}:
        with serving(options.model) as server:
            if "latency" in parts:
                latency(server, options)
            if "throughput" in parts:
                throughput(server, options, files, batch)
            if "calls" in parts:
                uvloop.run(calls(server, options, batch))
    if "memory" in parts:
        with serving(options.memory_model) as server:
            memory(server, options, scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", type=Path, help="a folder made by workload.py")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="default")
    parser.add_argument("--singles", type=int, default=30, help="requests, for latency")
    parser.add_argument("--files", type=int, default=800, help="for throughput")
    parser.add_argument("--callers", type=int, default=32)
    parser.add_argument("--calls", type=int, help="default: 60%% of scan's real-time factor")
    parser.add_argument("--call-seconds", type=float, default=40)
    parser.add_argument("--frame-ms", type=int, default=20)
    parser.add_argument("--requests", type=int, default=20_000, help="for memory")
    parser.add_argument("--memory-model", default="lite", help="with very short files, to be quick")
    for name in "OMP_NUM_THREADS", "TRACECLI_TOKEN":
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRACECLI_LIBRARY"] = str(Path(folder) / "library")
        main(parser.parse_args(), Path(folder))
