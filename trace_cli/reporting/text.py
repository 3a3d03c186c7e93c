"""Users' text, made safe to show."""

import re

# Persian, Indic scripts and emoji are spelt with these joiners. Beside ASCII they would only hide.
_JOINER = re.compile(r"(?<=[^\x00-\x7f\u200c\u200d])([\u200c\u200d])(?=[^\x00-\x7f\u200c\u200d])")


def printable(text: object) -> str:
    """Spell out control characters and undecodable bytes, so that a name cannot steer a terminal."""
    if (whole := str(text)).isprintable():
        return whole
    pieces = _JOINER.split(whole)
    pieces[::2] = ("".join(c if c.isprintable() else spelled(c) for c in piece) for piece in pieces[::2])
    return "".join(pieces)


def spelled(text: str) -> str:
    return text.encode("unicode_escape").decode()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
