"""Which clip another program means by a name: with or without its folders and its extension."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import Path

from trace_cli.audio.finding import MEDIA_SUFFIXES


class ClipIds:
    """Give it all of a corpus, so that an id from another split is not taken for a namesake in this one."""

    def __init__(self, paths: Iterable[Path]) -> None:
        parts = {path: _parts(os.path.abspath(path)) for path in paths}  # noqa: PTH100 (links stay as named)
        levels = zip(*{tuple(each[:-1]) for each in parts.values()}, strict=False)
        root = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        self._whole: dict[str, list[Path]] = defaultdict(list)  # by the path below the corpus's root
        self._endings: dict[str, list[Path]] = defaultdict(list)
        for path, (*folders, name) in parts.items():
            for form in {name, _stem(name)}:
                below = [*folders[root:], form]
                self._whole["/".join(below)].append(path)
                for start in range(len(below)):
                    self._endings["/".join(below[start:])].append(path)
        self._stems = {_stem(each[-1]) for each in parts.values()}
        self._names_differ = len(self._stems) == len(parts)

    def may_name(self, text: str) -> bool:
        return _stem(_parts(text)[-1]) in self._stems

    def resolve(self, ids: Collection[str]) -> dict[str, list[Path]]:
        """For each id, every clip that it may mean.

        Folders below the corpus's root must agree, unless names alone tell all clips apart, and all ids.
        """
        parts = {text: _parts(text) for text in ids}
        by_name = self._names_differ and len({_stem(each[-1]) for each in parts.values()}) == len(parts)
        return {text: self._find(each[-1:] if by_name else each) for text, each in parts.items()}

    def _find(self, parts: list[str]) -> list[Path]:
        for name in (parts[-1], _stem(parts[-1])):  # a detector may have read a copy in another format
            own = [*parts[:-1], name]
            below_a_root = (self._whole.get("/".join(own[start:])) for start in range(1, len(own)))
            if found := self._endings.get("/".join(own)) or next(filter(None, below_a_root), None):
                return found
        return []


def _parts(text: str) -> list[str]:
    parts = unicodedata.normalize("NFC", text).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")] or [""]


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in MEDIA_SUFFIXES else name
