"""Fonts that between them can draw a PDF's text."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
import typst
from fontTools.ttLib import TTFont, TTLibError

_BUNDLED = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
_MAIN = "DejaVu Sans"  # comes with matplotlib, and has Latin, Greek, Cyrillic, Hebrew, Arabic and more
_UNDRAWN = set("\u200c\u200d") | set(map(chr, range(0xFE00, 0xFE10)))  # joiners and variation selectors


@dataclass(frozen=True)
class Fonts:
    """`families` are in the order to try them in. None of them has the characters in `missing`."""

    book: typst.Fonts
    families: list[str]
    missing: set[str]


def choose_fonts(characters: set[str]) -> Fonts:
    """The computer's own fonts are read only for what the bundled one lacks."""
    missing = characters - _UNDRAWN - _drawn_by(str(_BUNDLED / "DejaVuSans.ttf"), 0, characters)
    book = typst.Fonts(
        include_system_fonts=bool(missing), include_embedded_fonts=False, font_paths=[_BUNDLED]
    )
    drawn: dict[str, set[str]] = {}
    for font in sorted(book.fonts(), key=lambda font: (font.style != "normal", abs(font.weight - 400))):
        # A "last resort" font claims every character, and draws a box.
        boxes = "lastresort" in font.family.lower().replace(" ", "")
        if missing and font.path and font.family not in drawn and not boxes:
            drawn[font.family] = _drawn_by(font.path, font.index, missing)
    families = [_MAIN]
    for family in sorted(drawn, key=lambda family: (-len(drawn[family]), "Sans" not in family, family)):
        if drawn[family] & missing:
            families.append(family)
            missing = missing - drawn[family]
    return Fonts(book, families, missing)


def _drawn_by(path: str, index: int, characters: set[str]) -> set[str]:
    try:
        with TTFont(path, fontNumber=index, lazy=True) as font:
            codes = font.getBestCmap() or {}
    except TTLibError, KeyError:
        return set()
    return {character for character in characters if ord(character) in codes}
