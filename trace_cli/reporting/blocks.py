"""What a report is made of. Its words are written once, as these, and HTML and PDF only lay them out."""

from dataclasses import dataclass, field
from typing import Literal

# The ink and the wash of each outcome.
_RED, _GREY = ("#b3261e", "#fbeae8"), ("#566070", "#eceff3")
TONES = {
    "known_source": _RED,
    "unknown_source": _RED,
    "mixed": _RED,
    "resynthesised": ("#7a3aa6", "#f3eafa"),
    "human": ("#17665a", "#e2f3ef"),
    "inconclusive": ("#8a5d0b", "#fbf1d9"),
    "no_speech": _GREY,
    "error": _GREY,
    "unjudged": _GREY,
}


@dataclass(frozen=True)
class Badge:
    tone: str
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "lead", "small", "notice"] = "plain"
    kind: Literal["text"] = "text"


@dataclass(frozen=True)
class Fact:
    """`lead` comes before the text, in bold. `code` follows it, to be copied exactly."""

    label: str
    text: str = ""
    lead: str = ""
    code: str = ""


@dataclass(frozen=True)
class Facts:
    rows: list[Fact]
    kind: Literal["facts"] = "facts"


@dataclass(frozen=True)
class Table:
    """`widths` are the columns' shares."""

    headings: list[str]
    widths: list[int]
    rows: list[list[str | Badge]]
    kind: Literal["table"] = "table"


@dataclass(frozen=True)
class Figure:
    """`svg` is the inside of an `<svg>` of any width. It is not escaped, so holds no user's text."""

    svg: str
    height: int
    description: str
    kind: Literal["figure"] = "figure"


@dataclass(frozen=True)
class Player:
    name: str
    caption: str
    mp3: bytes
    kind: Literal["player"] = "player"


Block = Text | Facts | Table | Figure | Player


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Card:
    """`answers` open it, and `sections` bear them out."""

    number: int
    name: str
    badge: Badge
    answers: list[Block]
    sections: list[Section] = field(default_factory=list)
