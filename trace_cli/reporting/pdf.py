"""The report as a PDF, set by Typst."""

import json
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

import typst

from trace_cli.errors import UsageError
from trace_cli.reporting.blocks import TONES, Text
from trace_cli.reporting.document import Document
from trace_cli.reporting.fonts import choose_fonts
from trace_cli.reporting.page import TEMPLATES
from trace_cli.reporting.text import printable, spelled

# Typst holds every page in memory.
MOST_CARDS = 3_000
MOST_ROWS = 10_000


def pdf(document: Document) -> Iterator[bytes]:
    """Nothing is made until it is asked for, so that a refused output costs no time."""
    if len(document.rows) > (MOST_ROWS if document.options.summary_only else MOST_CARDS):
        raise UsageError(
            f"There are {len(document.rows):,} recordings. A PDF holds {MOST_CARDS:,} at most, or "
            f"{MOST_ROWS:,} with --summary-only. HTML has no limit."
        )
    parts = ("title", "reference", "particulars", "summary", "legend", "rows", "sections")
    data = _plain(
        {name: getattr(document, name) for name in parts}
        | {"examiner": document.options.examiner, "cards": list(document.cards()), "tones": TONES}
    )
    fonts = choose_fonts(set(json.dumps(data, ensure_ascii=False)))
    notices = []
    if fonts.missing:
        example = spelled(min(fonts.missing))
        notice = (
            f"This computer has no font for some characters, so the PDF gives their codes, such as {example}."
        )
        document.warn(f"{notice} Install a font for them, such as Noto, and make it again; or write HTML.")
        notices.append(Text(notice.replace("This computer has", "The computer that made this had"), "notice"))
    data |= {
        "fonts": fonts.families,
        "spelled": {character: spelled(character) for character in fonts.missing},
        "notices": _plain(notices),
    }
    made = typst.compile(
        TEMPLATES / "report.typ",
        font_paths=fonts.book,
        sys_inputs={"data": json.dumps(data)},
    )
    assert isinstance(made, bytes)
    yield made


def _plain(value: Any) -> Any:
    """JSON's own types, with nothing in the text that hides or reorders it."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict) or is_dataclass(value):
        items = value if isinstance(value, dict) else vars(value)
        return {key: _plain(item) for key, item in items.items()}
    return value
