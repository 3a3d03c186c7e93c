"""Features of labelled clips, clean or degraded, through the cache."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trace_cli.audio.degrading import DEGRADING_VERSION, Degrader
from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.info import AudioInfo
from trace_cli.audio.outline import Outline
from trace_cli.audio.recording import read_recording, read_samples
from trace_cli.audio.windows import WINDOWING_VERSION, Window, speech_windows
from trace_cli.errors import TraceError, UsageError
from trace_cli.features.branches import BranchSet, BranchSettings
from trace_cli.features.hardware import choose_precision
from trace_cli.features.shelves import Outlines, Shelf, default_cache

Request = tuple[Path, str]  # a file and a condition
NO_SPEECH = "no speech"
_REQUESTS_PER_TASK = 12
_AUDIO = {"audio": [WINDOWING_VERSION, DEGRADING_VERSION]}


@dataclass(frozen=True)
class Features:
    """A row for each window of each request. Rows stay on disk until they are loaded."""

    requests: Sequence[Request]
    hashes: list[str]
    owner: np.ndarray  # [rows], the index of each row's request, ascending
    failed: dict[int, str]  # why a request has no rows
    shelves: dict[str, Shelf]
    views: list[str]

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each request that has rows."""
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    def load(
        self, rows: Sequence[int] | np.ndarray | None = None, names: Sequence[str] | None = None
    ) -> dict[str, Tensor]:
        """By default, every row of every branch."""
        chosen = np.arange(len(self)) if rows is None else np.asarray(rows)
        owners = self.owner[chosen]
        places = list(zip(owners, chosen - np.searchsorted(self.owner, owners), strict=True))
        loaded = {}
        for name in self.shelves if names is None else names:
            arrays = {i: np.load(self.shelves[name].path(self.hashes[i], self.views[i])) for i in set(owners)}
            loaded[name] = torch.from_numpy(np.stack([arrays[i][window] for i, window in places]))
        return loaded


@dataclass(frozen=True)
class _Entry:
    sha256: str
    windows: int = 0
    outline: Outline | None = None
    fault: str = NO_SPEECH  # why there is no window


class Extractor:
    """Computes whatever the cache lacks, so a run that was killed goes on where it stopped."""

    def __init__(
        self,
        branches: BranchSettings,
        device: str = "auto",
        precision: str = "auto",
        cache: Path | None = None,
        degrader: Degrader | None = None,
    ) -> None:
        self.branches = BranchSet(branches, device, precision)
        self.cache = cache or default_cache()
        self.degrader = degrader or Degrader()
        self._open_shelves(choose_precision(self.branches.device, precision))

    def _open_shelves(self, precision: str) -> None:
        """`precision` is a number format, never `auto`, whose meaning differs between machines."""
        self._precision = precision
        self.outlines = Outlines(self.cache, {"kind": "outline", **_AUDIO})
        self.shelves = {name: self.shelf(settings) for name, settings in self.branches.settings.items()}

    def shelf(self, settings: Mapping[str, Any]) -> Shelf:
        """For what is computed with `settings`, from this extractor's audio and in its precision."""
        return Shelf(self.cache, {**settings, **_AUDIO, "precision": self._precision})

    def extract(self, requests: Sequence[Request], progress: Callable[[int], None] | None = None) -> Features:
        return self._extract(requests, progress, outlined=False)[0]

    def extract_outlined(
        self, requests: Sequence[Request], progress: Callable[[int], None] | None = None
    ) -> tuple[Features, list[Outline | None]]:
        """With each request's outline, which is None where its file cannot be read."""
        return self._extract(requests, progress, outlined=True)

    def _extract(
        self, requests: Sequence[Request], progress: Callable[[int], None] | None, outlined: bool
    ) -> tuple[Features, list[Outline | None]]:
        views = [self.view(condition) for _, condition in requests]
        size = max(_REQUESTS_PER_TASK, self.branches.batcher.usual // 2)
        tasks = [range(len(requests))[i : i + size] for i in range(0, len(requests), size)]
        entries: list[_Entry] = []
        filled = self.branches.map(
            lambda t: self._fill([(*requests[i], views[i]) for i in t], outlined), tasks
        )
        with closing(filled):
            for done in filled:
                entries += done
                if progress:
                    progress(len(done))
        failed = {i: entry.fault for i, entry in enumerate(entries) if not entry.windows}
        owner = np.repeat(np.arange(len(requests)), [entry.windows for entry in entries])
        features = Features(requests, [entry.sha256 for entry in entries], owner, failed, self.shelves, views)
        return features, [entry.outline for entry in entries]

    def view(self, condition: str) -> str:
        """A condition's name in the cache, which tells apart the noises and rooms that it draws on."""
        draws = any(step in condition for step in ("noise", "room", "random"))
        return f"{condition}.{self._backgrounds}" if draws else condition

    @cached_property
    def _backgrounds(self) -> str:
        hashes = [
            [file_sha256(path) for path in paths] for paths in (self.degrader.noises, self.degrader.rooms)
        ]
        return hashlib.sha256(repr(hashes).encode()).hexdigest()[:8]

    def _fill(self, task: list[tuple[Path, str, str]], outlined: bool) -> list[_Entry]:
        samples_of, hash_of = cache(read_samples), cache(file_sha256)
        results = []
        wanted: dict[tuple[str, ...], list[tuple[str, str, list[Window]]]] = {
            tuple(names): [] for names in self.branches.passes()
        }
        for path, condition, view in task:
            sha256 = ""
            try:
                sha256 = hash_of(path)
                stored = {name: shelf.get(sha256, view) for name, shelf in self.shelves.items()}
                outline = self.outlines.get(sha256, view) if outlined else None
                counts = {None if rows is None else len(rows) for rows in stored.values()}
                if outlined:
                    counts.add(len(outline.places) if outline else None)
                if len(counts) == 1 and (count := counts.pop()):
                    results.append(_Entry(sha256, count, outline))
                    continue
                if condition == "clean":
                    windows, info = read_recording(path)
                else:
                    windows = degraded_windows(samples_of(path), sha256, condition, self.degrader)
                    info = AudioInfo()
            except UsageError:
                raise
            except (TraceError, OSError) as error:
                results.append(_Entry(sha256, fault=str(error)))
                continue
            outline = Outline.of(windows, info)
            self.outlines.put(sha256, view, outline)
            results.append(_Entry(sha256, len(windows), outline if outlined else None))
            lacking = {name for name, rows in stored.items() if rows is None or len(rows) != len(windows)}
            for names, entries in wanted.items():
                if windows and lacking.intersection(names):
                    entries.append((sha256, view, windows))
        for names, entries in wanted.items():
            for name, rows in self._compute(names, [w.samples for *_, own in entries for w in own]).items():
                parts = rows.split([len(windows) for *_, windows in entries])
                for (sha256, view, _), part in zip(entries, parts, strict=True):
                    self.shelves[name].put(sha256, view, part.numpy())
        return results

    def _compute(self, names: Sequence[str], windows: Sequence[np.ndarray]) -> dict[str, Tensor]:
        def on_host(batch: Sequence[np.ndarray]) -> dict[str, Tensor]:
            return {name: rows.cpu() for name, rows in self.branches.compute(names, batch).items()}

        if not windows:
            return {}
        batches = self.branches.batcher.run(on_host, windows)
        return {name: torch.cat([batch[name] for batch in batches]) for name in names}


def degraded_windows(samples: np.ndarray, sha256: str, condition: str, degrader: Degrader) -> list[Window]:
    """The windows of a clip under a condition. The draw depends on the clip's content alone."""
    seed = int.from_bytes(hashlib.sha256(f"{sha256} {condition}".encode()).digest()[:4])
    return speech_windows(degrader(samples, condition, seed))
