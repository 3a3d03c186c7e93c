"""The paths of archives' members, such as `chat.zip!/PTT-0001.opus`."""

import os
from pathlib import Path, PurePosixPath

SEPARATOR = "!/"
_LONGEST_NAME = 1024


def split_member(path: Path) -> tuple[Path, str]:
    """The file that holds a path's bytes, and the member within it, which is empty for a plain file."""
    text = path.as_posix()
    if SEPARATOR in text and not os.path.lexists(path):
        at = -1
        while (at := text.find(SEPARATOR, at + 1)) >= 0:  # a folder's name may end in "!" too
            if os.path.isfile(text[:at]):  # noqa: PTH113 (Path.is_file can raise)
                return Path(text[:at]), text[at + len(SEPARATOR) :]
    return path, ""


def holder(path: Path) -> Path:
    """The file itself, or the outermost archive of a member."""
    return split_member(path)[0]


def joined(outer: str, inner: str) -> str:
    """Either may be empty."""
    return SEPARATOR.join(filter(None, (outer, inner)))


class MemberNames:
    """Gives each member of one archive its own name, which stays inside the archive if read as a path."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def add(self, stored: str) -> str:
        parts = stored[-_LONGEST_NAME:].replace("\\", "/").replace("\0", "%00").split("/")
        name = "/".join("%2E%2E" if part == ".." else part for part in parts if part not in ("", "."))
        name = unique = name.replace(SEPARATOR, "%21/") or "_"
        while unique in self._uses:
            self._uses[name] += 1
            suffix = PurePosixPath(name).suffix
            unique = f"{name.removesuffix(suffix)}#{self._uses[name]}{suffix}"
        self._uses[unique] = 1
        return unique
