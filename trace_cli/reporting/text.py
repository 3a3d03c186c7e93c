"""Users' text, made safe to show."""


def printable(text: object) -> str:
    """Spell out control characters and undecodable bytes, so that a name cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))
