"""The report as one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from trace_cli.reporting.blocks import TONES
from trace_cli.reporting.document import Document
from trace_cli.reporting.marks import declares_synthetic
from trace_cli.reporting.text import printable
from trace_cli.reporting.wording import OUTCOMES

TEMPLATES = Path(__file__).parent / "templates"


def page(document: Document) -> Iterator[str]:
    """In pieces, a card at a time."""
    script, verdicts = _read("report.js"), document.case.verdicts
    present = {verdict.verdict for verdict in verdicts}
    return (
        environment()
        .get_template("report.html")
        .generate(
            document=document,
            outcomes={outcome: title for outcome, (title, _) in OUTCOMES.items() if outcome in present},
            any_declare=any(map(declares_synthetic, verdicts)),
            declares_synthetic=declares_synthetic,
            style=Markup(card_style() + _read("report.css")),
            script=Markup(script),
            script_digest=hashlib.sha256(script.encode()).digest(),
        )
    )


def card_style() -> str:
    """The CSS of cards. It touches nothing outside an element of class `report`, which may be the body."""
    tones = (f".report .{name} {{ --tone: {ink}; --tint: {wash}; }}\n" for name, (ink, wash) in TONES.items())
    return _read("blocks.css") + "".join(tones)


@cache
def environment() -> Environment:
    made = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        # Escaping leaves alone the characters that reorder or hide text, and bytes that are not UTF-8.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    made.filters["base64"] = lambda data: Markup(base64.b64encode(data).decode())
    return made


def _read(name: str) -> str:
    return (TEMPLATES / name).read_text("utf-8")
