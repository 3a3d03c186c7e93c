"""The output of an earlier scan, as a source of records to reuse."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from trace_cli.errors import TraceError
from trace_cli.scanning.run_record import RunRecord, run_path
from trace_cli.verdict import Verdict, from_json


class Earlier:
    """Holds only where each record is, so that a million cost little memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.run = None
        self._unique = False  # whether it holds anything that a scan of files would not write again
        try:
            self.run = RunRecord.read(path)
        except TraceError:
            self._unique = True
        self._offsets: dict[int, int] = {}
        self._open: dict[int, int] = {}  # how many of a path's records the new output has yet to supersede
        offset = 0
        with path.open("rb") as file:
            for line in file:
                if verdict := _verdict(line):
                    key = hash(verdict.path)
                    self._offsets[key] = offset
                    self._open[key] = self._open.get(key, 0) + 1
                elif line.endswith(b"\n") or not line.startswith(b"{"):
                    self._unique = True
                offset += len(line)

    @property
    def superseded(self) -> bool:
        return not self._unique and not self._open

    def find(self, path: str) -> Verdict | None:
        if (offset := self._offsets.get(hash(path))) is None:
            return None
        with self.path.open("rb") as file:
            file.seek(offset)
            verdict = _verdict(file.readline())
        return verdict if verdict and verdict.path == path else None

    def supersede(self, new: Verdict) -> None:
        """A record is not lost if the new output repeats it, or tries again where it failed."""
        key = hash(new.path)
        if key in self._open and (old := self.find(new.path)) and (old == new or old.verdict == "error"):
            self._open[key] -= 1
            if not self._open[key]:
                del self._open[key]

    def set_aside(self) -> None:
        names = (self.path.with_stem(f"{self.path.stem}.earlier-{number}") for number in count(1))
        self.move(next(name for name in names if not name.exists() and not run_path(name).exists()))

    def move(self, target: Path) -> None:
        self.path.replace(target)
        with suppress(FileNotFoundError):
            run_path(self.path).replace(run_path(target))
        self.path = target

    def remove(self) -> None:
        self.path.unlink()
        run_path(self.path).unlink(missing_ok=True)


def _verdict(line: bytes) -> Verdict | None:
    try:
        record = from_json(line)
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, Verdict) else None
