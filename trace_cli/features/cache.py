"""Features on disk, keyed by audio content and settings, as plain NumPy files."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from trace_cli.writing import written_atomically

CACHE_FORMAT = 1


def default_cache() -> Path:
    return Path(os.environ.get("TRACECLI_FEATURES") or platformdirs.user_cache_path("tracecli") / "features")


class Shelf:
    """One branch's features: `<sha256[:2]>/<sha256>.<view>.npy`, each float32 [windows, ...]."""

    def __init__(self, cache: Path, settings: Mapping[str, Any]) -> None:
        self.description = json.dumps({"format": CACHE_FORMAT, **settings}, sort_keys=True)
        self.folder = (
            cache / f"{settings['kind']}-{hashlib.sha256(self.description.encode()).hexdigest()[:12]}"
        )

    def path(self, sha256: str, view: str) -> Path:
        return self.folder / sha256[:2] / f"{sha256}.{view.replace(':', '-')}.npy"

    def get(self, sha256: str, view: str) -> np.ndarray | None:
        """None where the entry is absent, or was cut short by a power failure."""
        try:
            return np.load(self.path(sha256, view))
        except (FileNotFoundError, EOFError, ValueError):
            return None

    def put(self, sha256: str, view: str, features: np.ndarray) -> None:
        path = self.path(sha256, view)
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "settings.json").write_text(self.description)
        with written_atomically(path) as draft, draft.open("wb") as file:
            np.save(file, features)
