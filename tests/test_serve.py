import hashlib
import io
import json
import logging
import re
import shutil
import signal
import socket
import sys
import tempfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from http.client import HTTPConnection

import av
import jsonschema
import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families
from scan_inputs import EXAMPLES, LITE, NAMES, RATE, pcm, speech, start, until, write
from starlette.exceptions import HTTPException
from starlette.requests import Request
from websockets import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from trace_cli import Scanner, calibrate, enroll, to_dict, to_json
from trace_cli.serving import calls
from trace_cli.serving.access import Access
from trace_cli.serving.limits import Limits
from trace_cli.serving.running import Server, bound_socket
from trace_cli.serving.service import Service

CLIP = (EXAMPLES / "flite.flac").read_bytes()
TOKEN = "0123456789abcdef"
RAW = f"raw_rate={RATE}"


class Client:
    def __init__(self, port):
        self.port = port

    def connection(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=60))

    def silent(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def ask(self, method, path, body=None, headers=()):
        with self.connection() as connection:
            connection.request(method, path, body, dict(headers))
            reply = connection.getresponse()
            return reply.status, (
                json.load(reply) if "json" in reply.headers["content-type"] else reply.read()
            )

    def post(self, body, query="", headers=()):
        return self.ask("POST", f"/v1/scan?{query}", body, headers)

    def form(self, *parts):
        body = b"".join(b"--cut\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n" % part for part in parts)
        return self.post(body + b"--cut--\r\n", headers={"Content-Type": "multipart/form-data; boundary=cut"})

    @contextmanager
    def begun(self, length):
        """An upload whose headers are sent."""
        with self.connection() as connection:
            connection.request("POST", "/v1/scan", headers={"Content-Length": str(length)})
            yield connection

    def call(self, query="", **options):
        return connect(f"ws://127.0.0.1:{self.port}/v1/stream?{query}", proxy=None, **options)

    def refused_call(self, query="", **options):
        with pytest.raises(InvalidStatus) as refusal, self.call(query, **options):
            pass
        return refusal.value.response.status_code

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("GET", "/metrics")[1].decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def rest(call):
    """The records still to come, and the code that the call closes with."""
    records = []
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            records.append(json.loads(call.recv(60)))
    return records, closed.value.rcvd.code


def whole_call(client, data, query="", frame=640):
    with client.call(query) as call:
        with suppress(ConnectionClosed):  # the server may end it first
            for at in range(0, len(data), frame):
                call.send(data[at : at + frame])
            call.send("end")
        return rest(call)


def findings(record):
    segments = [(each["start"], each["end"], each["verdict"]) for each in record["segments"]]
    score = pytest.approx(record["synthetic"]["score"], abs=0.01)
    return [record[key] for key in ("sha256", "verdict", "source", "audio", "provenance")], segments, score


@contextmanager
def serving(scanner, token=None, **limits):
    faults, ready = [], threading.Event()
    server = Server(Service(scanner, Limits(**limits), faults.append), Access("127.0.0.1", token))
    with bound_socket("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.serve_on, args=(listener, ready.set), daemon=True)
        thread.start()
        assert ready.wait(120)
        client = Client(listener.getsockname()[1])
        client.faults = faults
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join(60)
    assert not thread.is_alive() and not faults


@pytest.fixture(autouse=True)
def no_tracebacks(monkeypatch):
    logged = []
    for name in "uvicorn.error", "asyncio":
        monkeypatch.setattr(logging.getLogger(name), "handle", logged.append)
    yield
    assert not [(record.getMessage(), record.exc_info) for record in logged if record.exc_info]


@pytest.fixture(scope="module")
def scanner(tmp_path_factory):
    return Scanner("lite", library=tmp_path_factory.mktemp("library"))


@pytest.fixture
def client(scanner):
    with serving(scanner) as client:
        yield client


def test_a_crowd_gets_the_verdicts_of_scan_and_bad_files_harm_nobody(client, scanner):
    stored = dict(zip(NAMES, map(to_dict, scanner.scan([EXAMPLES / name for name in NAMES])), strict=True))
    bodies = {name: (EXAMPLES / name).read_bytes() for name in NAMES} | {"empty": b"", "text": b"hello " * 99}
    asked = [(name, f"{name}-{copy}") for copy in range(4) for name in bodies]
    with ThreadPoolExecutor(len(asked)) as pool:
        answers = list(pool.map(lambda each: client.post(bodies[each[0]], f"id={each[1]}"), asked))
    document = client.ask("GET", "/openapi.json")[1]
    schema = document["paths"]["/v1/scan"]["post"]["responses"]["200"]["content"]["application/json"][
        "schema"
    ]
    validator = jsonschema.Draft202012Validator({**schema, "components": document["components"]})
    for (name, own), (status, record) in zip(asked, answers, strict=True):
        validator.validate(record)
        assert record["path"] == own
        if name in stored:
            assert (status, findings(record)) == (200, findings(stored[name]))
        else:
            assert (status, record["reason"]) == (422, {"empty": "empty_file", "text": "not_audio"}[name])
    assert client.metric("tracecli_verdicts_total") == len(asked)
    assert client.metric("tracecli_verdicts_total", verdict="error") == 8
    assert client.metric("tracecli_setup_info", model="lite") == 1


def test_forms_and_wrong_requests(client):
    status, record = client.form((b'name="file"; filename="caf\xc3\xa9.flac"', CLIP))
    assert (status, record["path"], record["sha256"]) == (200, "café.flac", hashlib.sha256(CLIP).hexdigest())
    file = b'name="file"; filename="a"', CLIP
    for parts in (
        [],
        [file, file],
        [(b'name="audio"; filename="a"', CLIP)],
        [(b'name="raw_rate"', b"8000"), file],
    ):
        status, answer = client.form(*parts)
        assert status == 400 and "named `file`" in answer["detail"]
    for query in "raw_rate=7", "raw_rate=fast", "raw_format=mp3", "id=" + "x" * 300, "path=flite.flac":
        status, answer = client.post(CLIP, query)
        assert status == client.refused_call(query) == 400
        assert query.partition("=")[0] in answer["detail"].replace(" ", "_")
    assert client.post(b"", f"id={EXAMPLES / 'flite.flac'}")[1]["reason"] == "empty_file"
    playlist = f"ffconcat version 1.0\nfile '{EXAMPLES / 'flite.flac'}'\n"
    assert client.post(playlist.encode())[1]["reason"] == "not_audio"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("note.flac", CLIP)
    status, record = client.post(packed.getvalue())
    assert status == 422 and "one by one" in record["message"]


def test_a_call_gets_chunks_as_it_goes_and_then_the_verdict_of_its_file(client, scanner):
    data = pcm(np.concatenate([speech(0), speech(2), speech(0)]))
    with client.call(f"id=call-1&{RAW}") as call:
        for at in range(0, 12 * RATE, 333):  # frames may split a sample
            call.send(data[at : min(at + 333, 12 * RATE)])
        first = json.loads(call.recv(60))
        call.send(b"")
        call.send(data[12 * RATE :])
        call.send("end")
        (*chunks, final), code = rest(call)
    assert code == 1000 and {(c["record"], c["path"]) for c in [first, *chunks]} == {("chunk", "call-1")}
    assert findings(final) == findings(client.post(data, RAW)[1])
    records, code = whole_call(client, (EXAMPLES / "piper-ljspeech.opus").read_bytes())
    (stored,) = scanner.scan(EXAMPLES / "piper-ljspeech.opus")
    assert (code, findings(records[-1])) == (1000, findings(to_dict(stored)))
    (record,), code = whole_call(client, data[:8000])
    assert (record["reason"], code) == ("not_audio", 1007)
    with client.call(RAW) as call:
        call.send('{"event": "start"}')
        assert rest(call)[1] == 1003


@pytest.mark.parametrize(("format", "isolated"), [("ulaw", False), ("g722", True)])
def test_a_telephone_call_and_which_codecs_are_kept_out_of_the_server(
    client, scanner, tmp_path, monkeypatch, format, isolated
):
    codec, rate, muxer = ("g722", RATE, "g722") if isolated else ("pcm_mulaw", 8000, "mulaw")
    with av.open(path := tmp_path / f"call.{format}", "w", muxer) as container:
        stream = container.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(speech()[None], "flt", "mono")
        frame.rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    (stored,) = scanner.scan(path)
    here, open_here = [], av.open
    monkeypatch.setattr(av, "open", lambda *given, **named: here.append(1) or open_here(*given, **named))
    (*_, final), code = whole_call(client, path.read_bytes(), f"raw_format={format}&raw_rate={rate}", 160)
    assert (code, final["verdict"], final["audio"]) == (1000, stored.verdict, to_dict(stored)["audio"])
    assert bool(here) != isolated and final["passage"] is None
    for query in (f"id={path.name}", f"id={path.name}&raw_rate={rate}"):
        status, uploaded = client.post(path.read_bytes(), query)
        assert (status, uploaded["verdict"], uploaded["audio"]) == (200, stored.verdict, final["audio"])


def test_limits_are_answered_at_once(scanner, tmp_path):
    with serving(scanner, megabytes=1, seconds=8, uploads=1, calls=1) as client:
        with client.begun(2 << 20) as upload:
            assert upload.getresponse().status == 413
        assert client.post(iter([bytes(1 << 19)] * 3))[0] == 413  # with no length given
        status, record = client.post(
            write(tmp_path / "a.flac", np.zeros(600 * RATE), container="FLAC").read_bytes()
        )
        assert (status, record["reason"]) == (413, "over_limit")
        with client.begun(len(CLIP)) as upload, client.call(RAW) as call:
            until(lambda: client.metric("tracecli_callers") == 2)
            assert client.post(CLIP)[0] == client.refused_call() == 429
            upload.send(CLIP)
            assert upload.getresponse().status == 200
            call.send(pcm(np.tile(speech(), 5)))
            records, code = rest(call)
        assert code == 1009 and "may last 8 s" in records[-1]["warnings"][-1]
        assert client.metric("tracecli_refused_total", status="429") == 2
    with serving(scanner, megabytes=1) as client:
        records, code = whole_call(
            client, write(tmp_path / "a.wav", np.zeros(40 * RATE)).read_bytes(), "", 1 << 19
        )
        assert code == 1009 and "limit is 1 MB" in records[-1]["warnings"][-1]
        assert records[-1]["passage"] == {"start": 0, "end": pytest.approx((1 << 19) / RATE, abs=0.01)}


def test_idle_callers_are_sent_away_and_a_call_keeps_its_verdict(scanner):
    with serving(scanner, idle_seconds=1) as client, client.begun(10) as upload, client.call(RAW) as call:
        call.send(pcm(speech()))
        records, code = rest(call)
        assert (
            code == 1008 and records[-1]["contains_synthetic"] and "No audio" in records[-1]["warnings"][-1]
        )
        assert upload.getresponse().status == 408


def test_stalled_and_vanished_callers_harm_nobody_and_leave_nothing(scanner, tmp_path, monkeypatch):
    long = write(tmp_path / "long.wav", np.tile(speech(), 200)).read_bytes()
    (spool := tmp_path / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spool))
    with serving(scanner) as client:
        others = set(threading.enumerate())
        with client.begun(len(long)) as half, client.begun(len(long)) as whole:
            half.send(long[: 2 << 20])
            with client.call(RAW) as raw, client.call() as coded:
                for call in raw, coded:
                    call.send(long[: 1 << 18])
                    call.recv(60)
                assert client.post(CLIP)[0] == client.ask("POST", "/card", CLIP)[0] == 200
                assert not list(spool.iterdir())
                raw.socket.shutdown(socket.SHUT_RDWR)
            whole.send(long)
        until(lambda: client.metric("tracecli_refused_total", status="499") == 2)
        until(lambda: not client.metric("tracecli_callers"))
        assert client.post(CLIP)[0] == 200 and client.metric("tracecli_verdicts_total") == 3
        feeding = ("(_work)", "(_run)")
        until(
            lambda: not [each for each in {*threading.enumerate()} - others if each.name.endswith(feeding)],
            30,
        )


def test_a_caller_who_never_reads_is_dropped_and_holds_up_nobody(scanner, monkeypatch):
    monkeypatch.setattr(
        calls, "to_json", lambda record: to_json(record) + " " * (8 << 20)
    )  # fills any buffer
    with serving(scanner, idle_seconds=1) as client, client.call(RAW, max_size=None, max_queue=1) as call:
        call.send(pcm(np.tile(speech(), 6)))
        call.send("end")
        assert client.post(CLIP)[0] == 200
        until(lambda: not client.metric("tracecli_callers"))
        assert client.metric("tracecli_verdicts_total") == 1
        call.socket.shutdown(socket.SHUT_RDWR)
        with suppress(ConnectionClosed):
            list(call)


def test_a_new_enrolment_or_calibration_needs_no_restart(tmp_path):
    with serving(Scanner("lite")) as client:
        before = client.post(CLIP)[1]
        with client.call() as call:
            call.send(write(tmp_path / "a.wav", np.tile(speech(), 3)).read_bytes()[:-2])
            call.recv(60)
            enroll([EXAMPLES / "flite.flac"], "mine", model="lite")
            assert (before["enrolled"], client.post(CLIP)[1]["enrolled"]) == (None, "mine")
            call.send("end")
            assert rest(call)[0][-1]["provenance"] == before["provenance"]
        other = "energy" if before["scorer"] != "energy" else "maxlogit"
        calibrate(other, model="lite")
        assert client.post(CLIP)[1]["scorer"] == other

        file = tmp_path / "library" / "library.sqlite"
        whole = file.read_bytes()
        file.write_bytes(b"damaged" * 999)
        status, answer = client.post(CLIP)
        assert (
            status == 503 and str(tmp_path) not in answer["detail"] and str(file) in str(client.faults.pop())
        )
        with client.call(RAW) as call:
            assert rest(call) == ([], 1011) and client.faults.pop()
        file.write_bytes(whole)
        assert client.post(CLIP)[1]["enrolled"] == "mine"


def test_the_token_and_foreign_pages(scanner):
    good = {"Authorization": f"Bearer {TOKEN}"}
    with serving(scanner, TOKEN) as client:
        for headers in {}, {"Authorization": "Bearer é"}, {"Authorization": f"Bearer {TOKEN}0"}:
            assert client.post(CLIP, headers=headers)[0] == 401
        assert client.refused_call() == 401
        paths = "/", "/healthz", "/metrics", "/openapi.json"
        assert [client.ask("GET", path)[0] for path in paths] == [200, 200, 401, 401]
        assert client.post(CLIP, headers=good | {"Origin": f"http://127.0.0.1:{client.port}"})[0] == 200
        for foreign in {"Host": "other.example"}, {"Origin": "http://other.example"}:
            assert client.post(CLIP, headers=good | foreign)[0] == 403
        assert client.refused_call(additional_headers=good, origin="http://other.example") == 403
        with client.call(additional_headers=good) as call:
            call.send("end")
            assert rest(call)[0][0]["reason"] == "empty_file"


@pytest.mark.parametrize(
    ("listening", "host", "origin", "allowed"),
    [
        ("127.0.0.1", "LOCALHOST:80", "http://localhost:80", True),
        ("::1", "[::1]:80", None, True),
        ("127.0.0.1", "proxy.example", "https://proxy.example", True),
        ("127.0.0.1", "127.0.0.1:80", "https://proxy.example", True),
        ("0.0.0.0", "192.0.2.1:80", None, True),
        ("127.0.0.1", "192.0.2.1:80", None, False),
        ("0.0.0.0", "other.example", "http://other.example", False),
        ("127.0.0.1", "127.0.0.1.other.example", None, False),
        ("127.0.0.1", "other.example@localhost", None, False),
        ("127.0.0.1", "", None, False),
        ("127.0.0.1", "localhost:80", "http://localhost:3000", False),
        ("127.0.0.1", "localhost:80", "null", False),
    ],
)
def test_which_names_are_the_servers_own(listening, host, origin, allowed):
    headers = [(b"host", host.encode())] + [(b"origin", (origin or "").encode())] * bool(origin)
    with nullcontext() if allowed else pytest.raises(HTTPException, match="403"):
        access = Access(listening, TOKEN, ["Proxy.example"])
        access.check(Request({"type": "http", "path": "/", "headers": headers}))


def test_it_does_not_start_unsafely_or_in_vain(tracecli, monkeypatch):
    with bound_socket("127.0.0.1", 0) as taken:
        run = tracecli("serve", "--port", taken.getsockname()[1])
    assert run.status == 1 and "another --host or --port" in run.err
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    for host in "0.0.0.0", "::", "", "other.example":
        run = tracecli("serve", "--host", host)
        assert run.status == 2 and "TRACECLI_TOKEN" in run.err
    monkeypatch.setenv("TRACECLI_TOKEN", "")
    assert "at least 16" in tracecli("serve", "--host", "0.0.0.0").err
    monkeypatch.setitem(sys.modules, "trace_cli.serving.running", None)
    assert "pip install fastapi" in tracecli("serve").err


@contextmanager
def served(*options):
    with start("serve", "--port", 0, *options, *LITE, text=True) as process:
        try:
            lines = (line for line in process.stderr if "Listening" in line)
            yield process, Client(int(re.search(r"127.0.0.1:(\d+)", next(lines))[1]))
        finally:
            process.kill()


def test_sigterm_finishes_what_was_accepted():
    with served() as (process, client):
        with client.begun(len(CLIP)) as upload, client.call(RAW) as call:
            call.send(pcm(np.tile(speech(), 3)))
            call.recv(60)
            process.send_signal(signal.SIGTERM)
            records, code = rest(call)
            upload.send(CLIP)
            assert upload.getresponse().status == 200
        seconds = pytest.approx(3 * len(speech()) / RATE, 0.01)
        assert code == 1001 and records[-1]["audio"]["seconds"] == seconds
        assert (process.wait(60), process.stderr.read()) == (0, "Stopped.\n")


def test_connections_that_finish_no_request_are_closed():
    with served("--max-idle", 1) as (_, client), client.connection() as used:
        used.request("GET", "/healthz")
        used.getresponse().read()
        used.send(b"GET /hea")
        with client.silent() as silent, client.silent() as dripping:
            with pytest.raises(ConnectionError):
                until(lambda: not dripping.send(b"G"), 60)
            assert silent.recv(1) == used.sock.recv(1) == b""


def test_the_oldest_silent_connections_make_room_and_work_goes_on():
    with served("--max-idle", 600) as (_, client), ExitStack() as stack:
        upload, call = stack.enter_context(client.begun(len(CLIP))), stack.enter_context(client.call(RAW))
        until(lambda: client.metric("tracecli_callers") == 2)
        silent = [stack.enter_context(client.silent()) for _ in range(Limits().waiting + 1)]
        assert silent[0].recv(1) == b""
        assert client.post(CLIP)[0] == 200
        upload.send(CLIP)
        call.send(pcm(speech()))
        call.send("end")
        assert (upload.getresponse().status, rest(call)[1]) == (200, 1000)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_dropping_files_on_the_page_in_a_browser(scanner, tmp_path):
    (marked := tmp_path / "<img src=x onerror=alert(1)> & é#.flac").write_bytes(CLIP)
    (broken := tmp_path / "broken.wav").write_bytes(b"broken")
    (stored,) = scanner.scan(marked)
    with serving(scanner, TOKEN) as client, sync_playwright() as playwright:
        page, asked = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(home := f"http://127.0.0.1:{client.port}/")
        page.set_input_files("#picker", broken)
        assert "token" in page.inner_text("#cards .notice")

        page.fill("#token", TOKEN)
        tools = page.context.new_cdp_session(page)
        data = {"items": [], "files": [str(marked), str(broken)], "dragOperationsMask": 1}
        for kind in "dragEnter", "dragOver", "drop":
            tools.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 200, "data": data})
        page.get_by_text("3 of 3 done.").wait_for()

        judged, failed = page.locator("article").all()
        assert stored.verdict in judged.get_attribute("class") and "error" in failed.get_attribute("class")
        assert marked.name in judged.inner_text() and not page.locator("[onerror]").count()
        excerpt = judged.locator("audio").first
        excerpt.evaluate("audio => { audio.preload = 'auto' }")
        until(lambda: excerpt.evaluate("audio => audio.duration > 1"), 60)
        assert judged.locator("image").count() and all(url.startswith((home, "data:")) for url in asked)
