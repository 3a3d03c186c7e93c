"""What `tracecli scan` shows while it runs: JSON lines or a table, messages, and a progress bar."""

import sys
import threading
import time
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any

from rich.console import Console
from tqdm import tqdm

from trace_cli.audio.inputs import plan_files
from trace_cli.bundled import is_bundled
from trace_cli.cli.telling import emit, tell
from trace_cli.reporting.terminal import Summary, VerdictTable
from trace_cli.scanning.events import BEHIND_SECONDS, Advance, Event, Ready
from trace_cli.verdict import Chunk, Record, to_json

_MEASURED_PATHS = 200
_MEMBER_ROOM = " " * 32  # listing an archive to measure its names could take minutes
_MOST_ERRORS_TOLD = 20


def announce(ready: Ready) -> None:
    tracing, tracer, setup = ready.tracing, ready.tracing.tracer, ready.provenance
    own = "" if is_bundled(tracer.model.folder) else f" (not a bundled one: {tracer.model.folder})"
    tell(
        f"Model {setup.model}{own} on {setup.device} ({setup.precision}), scorer {tracer.scorer}, "
        f"library {tracing.library_path} ({len(tracer.enrolled.sources)} enrolled)."
    )
    for warning in tracing.warnings:
        tell(f"Warning: {warning}")


class Display:
    def __init__(self, paths: list[str], as_json: bool, live: bool) -> None:
        self._paths, self._as_json, self._live = paths, as_json, live
        self._console = Console(soft_wrap=True) if sys.stdout.isatty() and not as_json else None
        self._table: VerdictTable | None = None
        self._bar: Any = None
        self._behind = self._alarmed = False
        self._began = time.monotonic()
        self.summary = Summary()

    def show(self, event: Event) -> None:
        if isinstance(event, Advance):
            if self._bar is not None:
                self._bar.update(event.size)
        elif isinstance(event, Ready):
            self._begin(event)
        elif isinstance(event, Chunk):
            self._record(event)
            self._pace(event.behind_seconds)
            self._alarm(event)
        elif event.verdict is None:
            self.summary.skipped += 1
        else:
            self.summary.add(verdict := event.verdict, event.reused)
            self._record(verdict)
            if (
                verdict.verdict == "error"
                and not self._console
                and self.summary.verdicts["error"] <= _MOST_ERRORS_TOLD
            ):
                with self._bar_hidden():
                    tell(f"Error: {verdict.path}: {verdict.message}")

    def summarise(self) -> None:
        if self._console and self._table:
            with self._bar_hidden():
                self._console.print(self._table.legend())
        for line in self.summary.lines(time.monotonic() - self._began):
            tell(line)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _begin(self, ready: Ready) -> None:
        announce(ready)
        if sys.stderr.isatty() and not self._live:
            self._bar = tqdm(unit="B", unit_scale=True, smoothing=0.05, leave=False, dynamic_ncols=True)
            threading.Thread(target=self._measure, daemon=True).start()

    def _measure(self) -> None:
        """Walking a million files takes a while, and the scan need not wait for it."""
        self._bar.total = sum(job.size for job in plan_files(self._paths))

    def _record(self, record: Record) -> None:
        if self._as_json:
            with self._bar_hidden() if sys.stdout.isatty() else nullcontext():
                emit(to_json(record))
        elif self._console:
            with self._bar_hidden():
                if self._table is None:
                    first = islice(plan_files(self._paths), _MEASURED_PATHS)
                    paths = (j.path + _MEMBER_ROOM * (j.wanted == "members") for j in first if not j.skipped)
                    self._table = VerdictTable(self._console.width, paths)
                    self._console.print(self._table.header())
                for row in self._table.rows(record):
                    self._console.print(row)

    def _alarm(self, chunk: Chunk) -> None:
        if chunk.running and chunk.running.since is not None and not self._alarmed:
            self._alarmed = True
            tell(f"Alarm: the stream holds synthetic speech, from about {chunk.running.since:.0f} s.")

    def _pace(self, behind: float) -> None:
        if not self._behind and behind > BEHIND_SECONDS:
            self._behind = True
            tell(f"Warning: {behind:.0f} s behind the stream. No audio is skipped; --model lite is faster.")
        elif self._behind and behind < 1:
            self._behind = False
            tell("Caught up with the stream.")

    def _bar_hidden(self) -> AbstractContextManager[object]:
        return nullcontext() if self._bar is None else tqdm.external_write_mode()
