"""A file sent by HTTP: taken within the limits, judged, and forgotten."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, closing
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from trace_cli.audio.messages import STANDARD_INPUT
from trace_cli.scanning.in_memory import memory_job
from trace_cli.serving.limits import ID_LENGTH, Limits
from trace_cli.serving.service import Options, Service
from trace_cli.verdict import Verdict

_IN_MEMORY_BYTES = 1 << 20  # more goes to a temporary file that has no name
_ONE_FILE = "Send the recording as the body, or as a form's only part, named `file`."


@asynccontextmanager
async def judged_upload(
    service: Service, request: Request, options: Options
) -> AsyncIterator[tuple[Verdict, BinaryIO]]:
    _check_size(int(request.headers.get("content-length", 0)), service.limits)
    scope = options.scope()
    with service.place("upload"):
        async with _received(request, service.limits) as upload:
            name = options.id or (upload.filename or STANDARD_INPUT)[:ID_LENGTH]
            job = memory_job(upload.file, scope, name, live=False)
            job.longest, began = service.limits.seconds, time.monotonic()
            judging = asyncio.create_task(service.judge(job))
            leaving = asyncio.ensure_future(request.receive())  # after the body, only a disconnection comes
            try:
                await asyncio.wait([judging, leaving], return_when=asyncio.FIRST_COMPLETED)
            finally:
                leaving.cancel()
                abandoned = judging.cancel()
            if abandoned:
                raise ClientDisconnect
            service.metrics.upload_seconds.observe(time.monotonic() - began)
            yield judging.result(), upload.file


def status_of(verdict: Verdict) -> int:
    """A file that was not judged must not pass for one that is not synthetic."""
    return 200 if verdict.verdict != "error" else 413 if verdict.reason == "over_limit" else 422


@asynccontextmanager
async def _received(request: Request, limits: Limits) -> AsyncIterator[UploadFile]:
    body = _body(request, limits)
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
            upload = UploadFile(cast(BinaryIO, file))
            async for data in body:
                await upload.write(data)
            await upload.seek(0)
            yield upload
        return
    try:
        form = await MultiPartParser(request.headers, body, max_files=1, max_fields=0).parse()
    except MultiPartException as error:
        raise HTTPException(400, f"{error.message} {_ONE_FILE} Options go in the query.") from error
    if not isinstance(part := form.get("file"), UploadFile):
        await form.close()
        raise HTTPException(400, _ONE_FILE)
    with closing(part.file):
        yield part


async def _body(request: Request, limits: Limits) -> AsyncGenerator[bytes]:
    pieces, size, deadline = request.stream(), 0, time.monotonic() + limits.arrival_seconds
    while True:
        try:
            async with asyncio.timeout(min(limits.idle_seconds, deadline - time.monotonic())):
                data = await anext(pieces, None)
        except TimeoutError:
            message = f"An upload may pause for {limits.idle_seconds} s, and take {limits.arrival_seconds} s."
            raise HTTPException(408, message, {"Connection": "close"}) from None
        if data is None:
            return
        _check_size(size := size + len(data), limits)
        yield data


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.megabytes << 20:
        raise HTTPException(413, f"The limit is {limits.megabytes} MB. Send the audio track alone, or parts.")
