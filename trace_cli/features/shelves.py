"""Features on disk, keyed by audio content and settings, as plain NumPy and JSON files."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from trace_cli.audio.outline import Outline
from trace_cli.writing import write_file, written_atomically

CACHE_FORMAT = 1


def default_cache() -> Path:
    return Path(os.environ.get("TRACECLI_FEATURES") or platformdirs.user_cache_path("tracecli") / "features")


class _Folder:
    """Entries made with one set of settings: `<sha256[:2]>/<sha256>.<view><suffix>`."""

    suffix: str

    def __init__(self, cache: Path, settings: Mapping[str, Any]) -> None:
        self.description = json.dumps({"format": CACHE_FORMAT, **settings}, sort_keys=True)
        self.folder = (
            cache / f"{settings['kind']}-{hashlib.sha256(self.description.encode()).hexdigest()[:12]}"
        )

    def path(self, sha256: str, view: str) -> Path:
        return self.folder / sha256[:2] / f"{sha256}.{view.replace(':', '-')}{self.suffix}"

    def _draft(self, sha256: str, view: str) -> AbstractContextManager[Path]:
        path = self.path(sha256, view)
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(self.folder / "settings.json", self.description)
        return written_atomically(path)


class Shelf(_Folder):
    """One branch's features, each entry float32 [windows, ...]."""

    suffix = ".npy"

    def get(self, sha256: str, view: str) -> np.ndarray | None:
        """None where the entry is absent, or damaged: a power failure cuts a file short, or leaves zeros."""
        try:
            features = np.load(self.path(sha256, view))
        except FileNotFoundError, EOFError, ValueError:
            return None
        return features if features.any() and np.isfinite(features).all() else None

    def put(self, sha256: str, view: str, features: np.ndarray) -> None:
        stored = io.BytesIO()  # writing to a file itself, NumPy does not say why it failed
        np.save(stored, features)
        with self._draft(sha256, view) as draft:
            draft.write_bytes(stored.getvalue())


class Outlines(_Folder):
    """Where each entry's windows lie. Judging a clip needs that, and fitting on it does not."""

    suffix = ".json"

    def get(self, sha256: str, view: str) -> Outline | None:
        try:
            return Outline.from_dict(json.loads(self.path(sha256, view).read_bytes()))
        except FileNotFoundError, KeyError, TypeError, ValueError:
            return None

    def put(self, sha256: str, view: str, outline: Outline) -> None:
        # An outline costs only a decoding, so a cache that is read-only must still serve its features.
        with suppress(OSError), self._draft(sha256, view) as draft:
            draft.write_text(json.dumps(asdict(outline)))
