"""The identity of a piece of evidence."""

import hashlib
from pathlib import Path


def file_sha256(path: Path | str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
