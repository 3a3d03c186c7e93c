"""The routes."""

import json
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from trace_cli.errors import TraceError
from trace_cli.serving import page
from trace_cli.serving.access import Access
from trace_cli.serving.calls import Call
from trace_cli.serving.service import Options, Service
from trace_cli.serving.uploads import judged_upload, status_of
from trace_cli.verdict import json_schema, to_json
from trace_cli.version import __version__

_DESCRIPTION = """Is a recording synthetic speech, and which system made it?

Live audio goes to the WebSocket `/v1/stream`, with the query of `/v1/scan`. Send binary messages, and then
the text `end`. It answers with a `Chunk` for each window, and at last the `Verdict`."""
_INVALID = RequestValidationError, WebSocketRequestValidationError


def build_app(service: Service, access: Access) -> ASGIApp:
    # FastAPI's own pages of documentation load scripts from the internet.
    app = FastAPI(title="tracecli", version=__version__, description=_DESCRIPTION, docs=None)
    home = page.home(needs_token=bool(access.token))

    @app.post("/v1/scan")
    async def scan(request: Request, options: Annotated[Options, Query()]) -> Response:
        """Judge one recording."""
        async with judged_upload(service, request, options) as (verdict, _):
            return Response(to_json(verdict) + "\n", status_of(verdict), media_type="application/json")

    @app.websocket("/v1/stream")
    async def stream(socket: WebSocket, options: Annotated[Options, Query()]) -> None:
        await Call(service, socket).answer(options)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Nothing answers until the model has judged a test sound. This needs no token."""
        service.check_open()
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """In Prometheus's text format."""
        service.metrics.set_up(service.scanner.judge.provenance)
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def front() -> Response:
        return home

    @app.post("/card", include_in_schema=False)
    async def card(request: Request, options: Annotated[Options, Query()]) -> Response:
        async with judged_upload(service, request, options) as (verdict, file):
            html = await service.in_thread(lambda: page.card(verdict, file, service.scanner.tracing))
            return HTMLResponse(html, status_of(verdict))

    async def refusal(_: HTTPConnection, error: Exception) -> Response:
        """To a WebSocket too: it gets this in place of its handshake."""
        if isinstance(error, _INVALID):
            faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
            error = HTTPException(400, " ".join(faults))
        elif isinstance(error, ClientDisconnect):
            error = HTTPException(499, "The caller left.")
        elif not isinstance(error, HTTPException):
            error = HTTPException(503, service.fault(error))
        service.metrics.refused.labels(error.status_code).inc()
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)

    for kind in (HTTPException, *_INVALID, ClientDisconnect, TraceError, OSError):
        app.add_exception_handler(kind, refusal)
    _describe(app.openapi(), access)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        answer: ASGIApp = app
        try:
            access.check(connection)
        except HTTPException as error:
            answer = await refusal(connection, error)
        await answer(scope, receive, send)

    return guarded


def _describe(document: dict[str, Any], access: Access) -> None:
    """What FastAPI cannot see, since the body is read as a stream and records have their own serialiser."""
    records = json.dumps(json_schema()["$defs"]).replace("#/$defs/", "#/components/schemas/")
    document["components"] = {"schemas": json.loads(records)}
    if access.token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    record = {"application/json": {"schema": {"$ref": "#/components/schemas/Verdict"}}}
    document["paths"]["/v1/scan"]["post"] |= {
        "requestBody": {
            "required": True,
            "content": {
                "application/octet-stream": {"schema": file},
                "multipart/form-data": {"schema": form},
            },
        },
        "responses": {
            "200": {"description": "The file record.", "content": record},
            "413": {"description": "Too large, with a `detail`; or too long, with a record."},
            "422": {"description": "The file could not be read: a record of `error`.", "content": record},
            "429": {"description": "Too many uploads at once."},
            "default": {"description": "Refused, with the cause in `detail`."},
        },
    }
