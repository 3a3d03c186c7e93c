"""Folders that keep filling: each file once it has finished arriving, and again only if it changes."""

import os
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trace_cli.audio.finding import Found, find_recordings
from trace_cli.audio.inputs import Input
from trace_cli.errors import UsageError
from trace_cli.identity import file_state
from trace_cli.scanning.events import Done, content_key

_POLL_SECONDS = 0.5
_POLL_SHARE = 0.05  # of a core, however large the folders grow
_DOUBTFUL = 20  # times as long, for a file that looks like a transfer's placeholder
_PARTIAL_SUFFIXES = frozenset({".crdownload", ".download", ".filepart", ".part", ".partial", ".tmp"})


@dataclass
class _Seen:
    state: tuple[int, ...]
    settles: float
    taken: bool = False


class Watcher:
    """It polls, since network drives send no notifications."""

    def __init__(self, folders: list[Input], settle_seconds: float) -> None:
        if wrong := [folder for folder in folders if not Path(folder).is_dir()]:
            raise UsageError(f"--watch takes folders that exist, and {wrong[0]} is not one.")
        self._folders, self._settle = [Path(folder) for folder in folders], settle_seconds
        self._stopped = threading.Event()
        self._told: dict[int, int] = {}  # hashes alone, so that a million files cost little memory

    def stop(self) -> None:
        self._stopped.set()

    def arrivals(self) -> Iterator[Found]:
        seen: dict[Found, _Seen] = {}
        pause = 0.0
        while not self._stopped.wait(pause):
            began, now = time.thread_time(), time.monotonic()
            files = (
                found for found in find_recordings(self._folders, probe=False) if isinstance(found, Found)
            )
            seen = {found: self._look(found.path, seen.get(found)) for found in files}
            settled = [found for found, file in seen.items() if not file.taken and file.settles <= now]
            open_files = _being_written() if settled else set()
            pause = max(_POLL_SECONDS, (time.thread_time() - began) / _POLL_SHARE)
            for found in settled:
                # Its turn may come long after the folder was read.
                if seen[found] is self._look(found.path, seen[found]):
                    seen[found].taken = os.path.realpath(found.path) not in open_files
                    if seen[found].taken:
                        yield found

    def is_news(self, done: Done) -> bool:
        """Not if a file was only touched, or if it is still changing, and so will come again."""
        if done.verdict and done.verdict.reason == "changed_while_read":
            return False
        key, before = hash(done.job.path), self._told.get(hash(done.job.path))
        self._told[key] = content_key(done.verdict)
        return self._told[key] != before

    def _look(self, path: Path, before: _Seen | None) -> _Seen:
        state: tuple[int, ...] = ()
        empty = False
        with suppress(OSError):  # the decoder reports the cause
            state, empty = file_state(status := path.stat()), not status.st_size
        if before and before.state == state:
            return before
        doubtful = empty or path.name.startswith(".") or path.suffix.lower() in _PARTIAL_SUFFIXES
        return _Seen(state, time.monotonic() + self._settle * (_DOUBTFUL if doubtful else 1))


def _being_written() -> set[str]:
    """What Linux shows this user of the files that are open for writing, however long their writers pause."""
    paths = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is someone else's
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    if link.lstat().st_mode & stat.S_IWUSR:
                        paths.add(str(link.readlink()))
    return paths
