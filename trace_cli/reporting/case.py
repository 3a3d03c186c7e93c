"""A scan's verdicts with its run record, and writing reports without harming either, or the evidence."""

import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path

from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.members import holder
from trace_cli.errors import TraceError, UsageError
from trace_cli.identity import file_identity
from trace_cli.scanning.run_record import RunRecord, locate, run_path
from trace_cli.verdict import Verdict, read_verdicts
from trace_cli.writing import written_atomically

_HEARD_IN_PART = ("0.1.", "0.2.", "0.3.")  # these releases stopped wherever FFmpeg did, and said nothing


class Case:
    """`root` is where the evidence is now. `notices` are what a reader must know about the whole."""

    def __init__(self, path: Path, root: Path | None = None) -> None:
        if not path.is_file():
            raise UsageError(f"{path} is not a regular file. Save the verdicts with `tracecli scan --out`.")
        self.path, self._root = path, root
        self.verdicts = list(read_verdicts(path))
        if not self.verdicts:
            raise TraceError(f"{path} holds no verdicts. Give a file written by `tracecli scan --out`.")
        self.sha256 = file_sha256(path)
        self.run = RunRecord.read(path)
        self.notices = []
        if self.run and not self.run.finished:
            self.notices.append("The scan did not finish, so recordings may be missing from this report.")
        if self.run and self.run.output_sha256 not in (None, self.sha256):
            self.notices.append("The verdicts file has changed since the scan wrote it: its hash differs.")
        if any(verdict.passage for verdict in self.verdicts):
            self.notices.append("A finding marked 'passage only' says nothing of the rest of its recording.")
        cleared = (verdict for verdict in self.verdicts if verdict.verdict in ("human", "no_speech"))
        if any(verdict.provenance.version.startswith(_HEARD_IN_PART) for verdict in cleared):
            self.notices.append(
                "Before 0.4.0, tracecli could miss audio that was added to a file. Some of its findings here "
                "are 'Human' or 'No speech', so scan those again."
            )
        if any(verdict.assumes_synthetic for verdict in self.verdicts):
            self.notices.append("The model assumes that all speech is synthetic: it cannot tell a person.")

    def locate(self, verdict: Verdict) -> Path | None:
        """Only a regular file: opening a pipe would wait for ever."""
        path = locate(verdict.path, self.run, self._root)
        return path if os.path.isfile(holder(path)) else None  # noqa: PTH113 (Path.is_file can raise)

    def write(self, files: Mapping[Path, Iterable[str | bytes]]) -> None:
        """Each file appears whole or not at all, and none is written if any would replace an input."""
        if existing := [path for path in files if path.exists()]:
            self._check_replaceable(existing)
        for path, pieces in files.items():
            with written_atomically(path.resolve()) as draft, draft.open("wb") as file:
                file.writelines(piece.encode() if isinstance(piece, str) else piece for piece in pieces)

    def _check_replaceable(self, paths: list[Path]) -> None:
        inputs = [self.path, run_path(self.path), *map(self.locate, self.verdicts)]
        if self.run:
            inputs += [locate(skipped["path"], self.run, self._root) for skipped in self.run.skipped]
        identities = {_identity(holder(path)) for path in inputs if path}
        hashes = {verdict.sha256 for verdict in self.verdicts}  # evidence that has moved
        for path in paths:
            if not path.is_file():
                raise UsageError(f"{path} is not a regular file. Give --out a file name.")
            if _identity(path) in identities or (path.stat().st_size and file_sha256(path) in hashes):
                raise UsageError(
                    f"{path} is an input of this case, and is never replaced. Give another --out."
                )


def _identity(path: Path) -> Hashable:
    try:
        return file_identity(path)
    except OSError:
        return None
