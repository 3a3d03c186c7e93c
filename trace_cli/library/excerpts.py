"""The first speech of each of many files, for the commands that treat a file as one clip."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from trace_cli.audio.finding import Found, find_recordings
from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.recording import AudioError, Recording, open_recording
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.errors import TraceError, UsageError
from trace_cli.library.references import Progress
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed

EXCERPT_SECONDS = 16.0  # reading stops at the window that reaches this much speech
_FILES_PER_TASK = 4
T = TypeVar("T")


@dataclass(frozen=True)
class Excerpt:
    path: Path
    sha256: str
    windows: list[np.ndarray]

    @property
    def seconds(self) -> float:
        return sum(map(len, self.windows)) / SAMPLE_RATE


@dataclass(frozen=True)
class LeftOut:
    """A file that took no part. It `failed` if it could not be read."""

    path: Path
    message: str
    failed: bool = False


@dataclass(frozen=True)
class Heard:
    path: Path
    sha256: str
    windows: Observed


def list_files(paths: Iterable[Path | str], most: int) -> list[Path]:
    """Files, folders and patterns as a list of files, each once."""
    given = list(paths)
    found = (entry.path for entry in find_recordings(given) if isinstance(entry, Found))
    files = list(islice(found, most + 1))
    if len(files) > most:
        raise UsageError(f"That is more than {most:,} files, the most for one call. Give fewer.")
    if not files:
        raise TraceError(f"No audio was found in {', '.join(map(str, given))}.")
    return list(dict.fromkeys(files))


def read_excerpt(path: Path) -> Excerpt | LeftOut:
    windows: list[np.ndarray] = []
    try:
        if path.exists() and not path.is_file():
            return LeftOut(path, "Not a regular file. Save it to one first.", failed=True)
        with open_recording(path) as file:
            for window in Recording(file).windows():
                windows.append(window.samples)
                if sum(map(len, windows)) >= EXCERPT_SECONDS * SAMPLE_RATE:
                    break
        return Excerpt(path, file_sha256(path), windows) if windows else LeftOut(path, "It holds no speech.")
    except (AudioError, OSError) as error:
        return LeftOut(path, str(error).removeprefix(f"{path}: "), failed=True)


def observe_excerpts(model: Model, excerpts: Sequence[Excerpt]) -> list[Heard]:
    observed = model.observe([window for excerpt in excerpts for window in excerpt.windows])
    ends = np.cumsum([len(excerpt.windows) for excerpt in excerpts])
    return [
        Heard(e.path, e.sha256, observed[end - len(e.windows) : end])
        for e, end in zip(excerpts, ends, strict=True)
    ]


def map_excerpts(
    model: Model,
    files: Sequence[Path],
    work: Callable[[list[Excerpt]], list[T]],
    progress: Progress | None = None,
) -> Iterator[T | LeftOut]:
    """A result for each file, in order. `work` takes a few excerpts at a time, on every core."""

    def task(start: int) -> list[T | LeftOut]:
        read = [read_excerpt(path) for path in files[start : start + _FILES_PER_TASK]]
        excerpts = [entry for entry in read if isinstance(entry, Excerpt)]
        results = iter(work(excerpts) if excerpts else ())
        return [next(results) if isinstance(entry, Excerpt) else entry for entry in read]

    starts = range(0, len(files), _FILES_PER_TASK)
    with model.branches.threads() as threads:
        pool = ThreadPoolExecutor(threads)
        try:
            for start, results in zip(starts, pool.map(task, starts), strict=True):
                yield from results
                if progress:
                    progress(start + len(results), len(files))
        finally:
            pool.shutdown(cancel_futures=True)
