"""The download, against a stand-in hub on loopback that holds a tiny checkpoint."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save

from trace_cli.errors import TraceError
from trace_cli.features import weights

TENSORS = {f"part{index}.weight": np.full(1000, index, np.float32) for index in range(5)}
CHECKPOINT = save(TENSORS)


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.server.requests.append(self.path)
        body = CHECKPOINT[first : last + 1]
        self.server.authorisations.append(self.headers["Authorization"])
        self.send_response(
            self.server.first_statuses.pop(0) if self.server.first_statuses else self.server.status
        )
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(self.server.spoil(body) if first > 8 else body)

    def log_message(self, *_):
        pass


def part(index):
    entry = {"weight": {"data_offsets": [0, 4000], "dtype": "F32", "shape": [1000]}}
    header = json.dumps(entry, separators=(",", ":")).encode().ljust(72)
    file = len(header).to_bytes(8, "little") + header + TENSORS[f"part{index}.weight"].tobytes()
    return weights.Part(f"part-{index}", f"part{index}.", 4000, hashlib.sha256(file).hexdigest())


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.status, server.spoil = [], 206, bytes
    server.authorisations, server.first_statuses = [], []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, revision: f"{url}/{revision}")
    monkeypatch.setattr(weights, "PARTS", tuple(map(part, range(5))))
    monkeypatch.setattr(weights, "HEADER_BYTES", int.from_bytes(CHECKPOINT[:8], "little"))
    monkeypatch.setattr(weights, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.delenv("TRACECLI_ENCODER", raising=False)
    monkeypatch.setenv("HF_TOKEN", "made-up")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    yield server
    server.shutdown()
    server.server_close()


def test_only_the_layers_in_use_are_fetched_and_only_once(hub):
    seen = []
    folder = weights.ensure_encoder(2, lambda *counts: seen.append(counts))
    assert [load_file(path)["weight"][0] for path in sorted(folder.iterdir())] == [0, 1, 2]
    assert seen[-1] == (12000, 12000)
    weights.ensure_encoder(2)
    assert hub.requests == [f"/{weights.REVISION}"] * 4


def test_a_downloaded_folder_serves_a_machine_with_no_network(hub, tracecli, tmp_path, monkeypatch):
    run = tracecli("download", "--layers", 3, "--to", tmp_path / "stick")
    assert run.status == 0
    assert "TRACECLI_ENCODER" in run.err
    hub.requests.clear()
    monkeypatch.setenv("TRACECLI_ENCODER", str(tmp_path / "stick"))
    assert weights.ensure_encoder(3) == tmp_path / "stick"
    with pytest.raises(TraceError, match="download --layers 4"):
        weights.ensure_encoder(4)
    assert not hub.requests


def test_the_users_token_is_sent_and_a_busy_hub_is_asked_again(hub, tracecli):
    hub.first_statuses = [429, 503, 206, 503, 429]
    assert tracecli("download", "--layers", 1).status == 0
    assert hub.authorisations == ["Bearer made-up"] * 7


def test_download_repairs_just_the_damaged_file(hub, tracecli):
    path = weights.PARTS[1].path(weights.ensure_encoder())
    good = path.read_bytes()
    path.write_bytes(good[:-1] + b"!")
    hub.requests.clear()
    assert tracecli("download").status == 0
    assert path.read_bytes() == good
    assert len(hub.requests) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"spoil": lambda body: body[:-1] + b"!"}, "SHA-256"),
        ({"spoil": lambda body: body[:100]}, "could not be downloaded"),
        ({"status": 200}, "status 200"),
        ({"status": 403}, "status 403"),
        ({"status": 503}, "503"),
    ],
)
def test_a_failed_download_leaves_nothing_and_names_the_remedy(hub, tracecli, tmp_path, fault, cause):
    vars(hub).update(fault)
    run = tracecli("download")
    assert run.status == 1
    assert cause in run.err
    assert "tracecli download --to DIR" in run.err
    assert not list((tmp_path / "cache").glob("*"))


def test_with_no_network_the_error_says_what_to_do(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(TraceError, match="TRACECLI_ENCODER=DIR"):
        weights.ensure_encoder()
