"""The page where a person drops files, and the cards that it shows."""

import hashlib
import shutil
from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO

from jinja2 import Template
from markupsafe import Markup
from starlette.responses import HTMLResponse

from trace_cli.reporting.fragment import card_html
from trace_cli.reporting.page import card_style
from trace_cli.verdict import Verdict

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing


def home(needs_token: bool) -> HTMLResponse:
    script = Path(__file__).with_suffix(".js").read_text("utf-8")
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    policy = (
        "default-src 'none'; connect-src 'self'; img-src data:; media-src data:; style-src 'unsafe-inline'; "
        f"script-src 'sha256-{b64encode(hashlib.sha256(script.encode()).digest()).decode()}'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    html = template.render(style=Markup(card_style()), script=Markup(script), needs_token=needs_token)
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})


def card(verdict: Verdict, upload: BinaryIO, tracing: Tracing) -> str:
    if verdict.verdict == "error":
        return card_html(verdict, None, tracing)
    with TemporaryDirectory(prefix="tracecli-") as folder:  # the spectrogram's decoder needs a path
        with (path := Path(folder) / "upload").open("wb") as copy:
            upload.seek(0)
            shutil.copyfileobj(upload, copy)
        return card_html(verdict, path, tracing)
