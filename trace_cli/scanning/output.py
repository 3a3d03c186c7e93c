"""A scan's output file: locked, flushed record by record, resumable, and never written over."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trace_cli.audio.finding import MEDIA_SUFFIXES
from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.inputs import Input
from trace_cli.audio.messages import STANDARD_INPUT, Job
from trace_cli.audio.scope import Scope
from trace_cli.errors import TraceError, UsageError
from trace_cli.identity import file_identity
from trace_cli.scanning.earlier import Earlier
from trace_cli.scanning.events import Done, content_key
from trace_cli.scanning.marks import trust_sha256
from trace_cli.scanning.run_record import RunRecord, run_path, utc_now
from trace_cli.verdict import Passage, Provenance, Record, Verdict, from_json, to_json
from trace_cli.writing import writing_to

if TYPE_CHECKING:
    from trace_cli.library.opening import Tracing


class Output:
    """An earlier output is set aside, and its records are copied in their turn. So the order is the input's,
    and a kill at any moment loses nothing. It is removed only once the new output holds all that it did.

    With `appending`, an output of the same setup is added to instead: its files may be gone by now, and
    another program may be following it.
    """

    def __init__(
        self, path: Path, inputs: list[Input], appending: bool = False, passage: Passage | None = None
    ) -> None:
        # A device or a pipe takes records, but has no past and no neighbours.
        self._stored = path.is_file() or not path.exists()
        self.path = Path(os.path.realpath(path)) if self._stored else path
        _check_target(self.path, inputs)
        self.kept: list[Path] = []  # earlier outputs that hold something which this one does not
        self._earlier: list[Earlier] = []
        self._appending, self._passage = appending, passage
        self._continued: list[Earlier] = []  # this very file, if it is added to
        self._held: dict[int, int] = {}  # what it then held for each path
        self._closing = ExitStack()
        self._size = 0
        self._enrolled: set[str] = set()
        self._started = utc_now()
        self._run: RunRecord | None = None

    def __enter__(self) -> Output:
        if self._stored:
            with ExitStack() as stack:
                stack.enter_context(self._lock())
                if self.path.exists():
                    self._earlier = [latest := Earlier(self.path)]
                    names = latest.run.resuming if latest.run else []
                    paths = [self.path.with_name(name) for name in names if self._is_own(name)]
                    self._earlier += [Earlier(path) for path in paths if path.is_file() and path != self.path]
                self._closing = stack.pop_all()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._closing:
            if self._run and self._stored and not self._run.finished:
                with suppress(OSError):  # it must not hide the cause
                    self._close_run(self._run)

    @property
    def resuming(self) -> bool:
        return bool(self._earlier or self._continued)

    def annotated(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Leave out this scan's own files, and mark the jobs that have a record to reuse."""
        for job in jobs:
            folder, name = os.path.split(job.location)
            if not (self._is_own(name) and folder == str(self.path.parent)):
                earlier = self.earlier_verdict(job) if self.resuming and not job.live else None
                job.known = earlier.sha256 if earlier else None
                yield job

    def earlier_verdict(self, job: Job) -> Verdict | None:
        for earlier in self._continued + self._earlier:
            old = earlier.find(job.path)
            if old and old.verdict != "error" and self._has_this_setup(old):
                read_alike = Scope.of_verdict(old) == Scope.of_job(job)
                if read_alike and job.known in (None, old.sha256):
                    return old
        return None

    def begin(self, tracing: Tracing, provenance: Provenance, trust: str) -> None:
        self._tracing, self._provenance = tracing, replace(provenance, trust_sha256=trust_sha256(trust))
        records = self._take_up() if self._appending and self._earlier else 0
        with ExitStack() as undo:
            if self._earlier and not self._continued:
                self._earlier[0].set_aside()
                undo.callback(self._earlier[0].move, self.path)
            run = RunRecord(
                command=sys.argv,
                directory=str(Path.cwd()),
                started=self._started,
                records=records,
                earlier_runs=_runs_of(self._continued),
                model=str(tracing.tracer.model.folder.resolve()),
                resuming=[earlier.path.name for earlier in self._earlier],
                passage=self._passage,
                trust=trust,
                tracing=tracing.snapshot(),
            )
            new = self._stored and not self._continued
            self._file = self._closing.enter_context(self.path.open("xb" if new else "ab", 0))
            if new:
                undo.callback(self._discard)
            if self._stored:
                self._file.truncate(self._size)  # a kill may have torn the last line
                run.write(self.path)
            self._undo = undo.pop_all()
        self._run = run

    def add(self, done: Done) -> None:
        assert self._run
        if done.verdict is None:
            self._run.skipped.append({"path": done.job.path, "reason": done.skipped or ""})
            return
        if self._held.pop(hash(done.verdict.path), None) != content_key(done.verdict):
            self.write(done.verdict)
            self._run.records += 1
        self._run.reused += done.reused
        self._note_enrolment(done.verdict)
        for earlier in self._earlier:
            earlier.supersede(done.verdict)

    def write(self, record: Record) -> None:
        line = (to_json(record) + "\n").encode()
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._size)
                if not (
                    self._size or self._continued
                ):  # leave no empty output, least of all in the place of an earlier one
                    self._run = None
                    self._undo.close()
            raise TraceError(
                f"Cannot write {self.path}: {error.strerror}. "
                "Once that is put right, the same command goes on where it stopped."
            ) from error
        self._size += len(line)

    def finish(self) -> None:
        assert self._run
        if not self._stored:
            return
        with writing_to(self.path):
            os.fsync(self._file.fileno())
        run = replace(self._run, finished=True, resuming=[])
        run.earlier_runs = _runs_of(self._earlier if run.reused else []) + run.earlier_runs
        self._close_run(run)
        self._run = run
        for earlier in self._earlier:
            if earlier.superseded:
                earlier.remove()
            else:
                self.kept.append(earlier.path)

    def _take_up(self) -> int:
        """Go on at the end of the output, if all of it has this setup. Returns the records that it holds."""
        held, size, records = {}, 0, 0
        with self.path.open("rb") as file:
            for line in file:
                if records and not line.endswith(b"\n"):
                    break
                try:
                    old = from_json(line)
                except ValueError, RecursionError:
                    return 0
                if not (isinstance(old, Verdict) and line.endswith(b"\n") and self._has_this_setup(old)):
                    return 0
                held[hash(old.path)] = content_key(old)
                size, records = size + len(line), records + 1
                self._note_enrolment(old)
        self._continued, self._held, self._size = [self._earlier.pop(0)], held, size
        return records

    def _has_this_setup(self, old: Verdict) -> bool:
        setup = old.provenance.setup, old.scorer, old.passage
        return setup == (self._provenance, self._tracing.tracer.scorer, self._passage)

    def _note_enrolment(self, verdict: Verdict) -> None:
        if verdict.enrolled and verdict.sha256:
            self._enrolled.add(verdict.sha256)

    def _close_run(self, run: RunRecord) -> None:
        run.ended, run.output_sha256 = utc_now(), file_sha256(self.path)
        run.tracing = self._tracing.snapshot(self._enrolled)
        run.write(self.path)

    def _discard(self) -> None:
        self._file.close()
        self.path.unlink()
        run_path(self.path).unlink(missing_ok=True)

    def _is_own(self, name: str) -> bool:
        stem, suffix = re.escape(self.path.stem), re.escape(self.path.suffix)
        return bool(re.fullmatch(rf"{stem}(\.earlier-\d+)?{suffix}(\.lock|\.run\.json(\.part)?)?", name))

    def _lock(self) -> ExitStack:
        from filelock import FileLock, Timeout

        stack, path = ExitStack(), self.path.with_name(self.path.name + ".lock")
        try:
            stack.enter_context(FileLock(path, timeout=0, thread_local=False))
        except Timeout as error:
            raise TraceError(
                f"Another scan is writing {self.path}. Wait for it, or choose another --out."
            ) from error
        if os.name == "posix":  # removed while held; filelock refuses a lock on a file that has been removed
            stack.callback(path.unlink, missing_ok=True)
        return stack


def _runs_of(outputs: list[Earlier]) -> list[dict[str, Any]]:
    """The runs that wrote them, oldest first."""
    return [
        each
        for output in reversed(outputs)
        if (run := output.run)
        for each in (*run.earlier_runs, {"command": run.command, "started": run.started, "ended": run.ended})
    ]


def _check_target(path: Path, inputs: list[Input]) -> None:
    if path.is_dir():
        raise UsageError(f"--out names a folder. Give a file, such as {path / 'verdicts.jsonl'}.")
    if not path.parent.is_dir():
        raise UsageError(f"The folder of --out does not exist. Create {path.parent} first.")
    evidence = path.suffix.lower() in MEDIA_SUFFIXES
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(4096)
            evidence |= STANDARD_INPUT in inputs and os.path.sameopenfile(0, file.fileno())
        given = [Path(os.path.realpath(each)) for each in inputs]
        evidence |= any(each.is_file() and file_identity(each) == file_identity(path) for each in given)
        if head and not head.startswith(b'{"schema"'):
            evidence |= b"\0" in head or not head.isascii() or any(map(path.is_relative_to, given))
    if evidence:
        raise UsageError(f"{path} may be evidence, and --out never replaces it. Try --out verdicts.jsonl.")
