"""`--ray` on a real cluster that is confined to this machine."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from scan_inputs import LITE, folder_of, running, start, until

from trace_cli.errors import UsageError
from trace_cli.ray_pool import Pool, plan_pool


def session_members(leader):
    members = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(entry.name)) == leader and running(entry.name):
                members.append(int(entry.name))
    return members


@pytest.fixture(scope="module")
def cluster():
    pytest.importorskip("ray")
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        # Even with statistics off, Ray's head asks cloud metadata services where it is, unless this file
        # says so, and reports that statistics are off, unless it has no URL.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", "nowhere")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only, on any system
        options = f"--port={port} --temp-dir={home} --num-cpus=2 --num-gpus=0 --object-store-memory=100000000"
        command = f"start --head --block --disable-usage-stats --include-dashboard=false {options}"
        with Path(home, "log").open("w") as log:
            head = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "ray.scripts.scripts",
                    *command.split(),
                    "--node-ip-address=127.0.0.1",
                ],
                env={**os.environ, "HOME": home, "PYTHONUNBUFFERED": "1"},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            until(lambda: "Ray runtime started" in Path(home, "log").read_text() or head.poll() is not None)
            assert head.poll() is None, Path(home, "log").read_text()
            yield f"127.0.0.1:{port}", head.pid
        finally:
            while members := session_members(head.pid):
                for pid in members:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            head.wait()


def test_a_scan_survives_its_workers_and_matches_a_local_one(tracecli, cluster, tmp_path):
    address, head = cluster
    case, out = folder_of(tmp_path / "case", 240), tmp_path / "verdicts.jsonl"
    (case / "050.wav").write_bytes(b"")
    (case / "notes.txt").write_text("notes")
    assert tracecli("enroll", case / "001.wav", case / "005.wav", "--name", "new", *LITE).status == 0

    with start("scan", "case", "--out", out, "--ray", address, *LITE, cwd=tmp_path) as process:
        until(lambda: (out.exists() and out.stat().st_size) or process.poll() is not None, 300)
        workers = [p for p in session_members(head) if b"_Worker" in Path(f"/proc/{p}/cmdline").read_bytes()]
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        written = out.read_bytes().count(b"\n")
        _, told = process.communicate(timeout=300)

    assert workers and written < 200, told.decode()
    assert process.returncode == 1 and b"Skipped 1 path" in told and b"Traceback" not in told, told.decode()
    spread, local = (
        [json.loads(line) for line in out.read_text().splitlines()],
        tracecli("scan", case, *LITE).records,
    )
    assert [str(tmp_path / record["path"]) for record in spread] == [record["path"] for record in local]
    for theirs, ours in zip(spread, local, strict=True):
        assert all(
            theirs[key] == ours[key] for key in ("sha256", "verdict", "source", "enrolled", "provenance")
        )
        assert theirs["score"] == pytest.approx(ours["score"], abs=1e-3)


def test_extract_fills_the_cache_that_a_local_run_reads(tracecli, cluster, tmp_path):
    folder_of(tmp_path / "corpus" / "system", 30)
    options = (
        "corpus",
        "--recipe",
        "lite",
        "--condition",
        "clean",
        "--condition",
        "opus",
        "--cache",
        "cache",
    )
    with start("extract", *options, "--ray", cluster[0], "--out", "ray.jsonl", cwd=tmp_path) as process:
        _, told = process.communicate(timeout=300)
    assert process.returncode == 0, told.decode()
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npy")}

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        assert tracecli("extract", *options, "--out", "local.jsonl").status == 0

    assert len(stored) >= 120 and stored == {
        path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npy")
    }
    assert (tmp_path / "ray.jsonl").read_text() == (tmp_path / "local.jsonl").read_text()


FATAL_TASK = """
import os, sys, warnings
from ray.util.annotations import RayDeprecationWarning
from trace_cli import ray_pool

ray_pool._RESTARTS = 1
with ray_pool.connect(sys.argv[1]) as pool:
    warnings.simplefilter("error", RayDeprecationWarning)
    list(pool.map(lambda device: os._exit, [1]))
"""


def test_a_task_that_kills_every_worker_is_given_up_without_deprecated_options(cluster):
    done = subprocess.run([sys.executable, "-c", FATAL_TASK, cluster[0]], capture_output=True, timeout=300)
    assert b"TraceError: On a Ray worker: A task ended every worker" in done.stderr, done.stderr.decode()


def test_a_cluster_that_is_not_there_is_a_quick_error(tracecli, tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = tracecli("scan", tmp_path, *LITE, "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
    assert run.status == 1 and "Cannot join" in run.err
    assert tracecli("scan", tmp_path, *LITE, "--ray", "local").status == 2


def test_each_gpu_gets_a_worker_and_its_share_of_cores():
    nodes = [{"CPU": 4.0}, {"CPU": 32.0, "GPU": 2.0}, {"CPU": 64.0, "GPU": 8.0}, {}]
    assert plan_pool(nodes, "auto") == Pool(10, 8, "cuda")
    assert plan_pool(nodes, "cpu") == Pool(50, 2, "cpu")
    with pytest.raises(UsageError, match="has none"):
        plan_pool(nodes[:1], "cuda")
