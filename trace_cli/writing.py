"""Writing a file whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def writing_to(path: Path | str) -> Iterator[None]:
    """The system's error for a failed write, such as that of a full disk, names no file. This one does."""
    try:
        yield
    except OSError as error:
        if error.filename is not None or isinstance(error.__cause__, OSError):  # it is named already
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror or error}") from error


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with writing_to(path):
            yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    """A link is followed, and a device or a pipe is written to, not replaced."""
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():
        with writing_to(path):
            path.write_bytes(data)
    else:
        with written_atomically(path.resolve()) as draft:
            draft.write_bytes(data)
