"""The record of a scan that lies beside its output."""

import json
import os
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from trace_cli.audio.members import holder
from trace_cli.errors import TraceError
from trace_cli.verdict import Passage
from trace_cli.writing import writing_to

SUFFIX = ".run.json"
RUN_SCHEMA = 1


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def run_path(output: Path) -> Path:
    return output.with_name(output.name + SUFFIX)


@dataclass(kw_only=True)
class RunRecord:
    schema: int = RUN_SCHEMA
    command: list[str]
    directory: str  # what relative paths start from
    started: str
    ended: str | None = None
    finished: bool = False
    records: int = 0
    reused: int = 0
    output_sha256: str | None = None
    model: str  # its folder
    earlier_runs: list[dict[str, Any]] = field(default_factory=list)  # those whose records were reused
    resuming: list[str] = field(default_factory=list)  # earlier outputs that an unfinished run draws on
    skipped: list[dict[str, str]] = field(default_factory=list)
    passage: Passage | None = None  # all that was examined of each recording
    trust: str = ""  # the certificates of `--trust`, in PEM
    tracing: dict[str, Any]  # the enrolled references, scorer and thresholds

    def write(self, output: Path) -> None:
        path = run_path(output)
        draft = path.with_name(path.name + ".part")
        try:
            with writing_to(path):
                draft.write_text(json.dumps(asdict(self), indent=1, allow_nan=False) + "\n")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    @staticmethod
    def read(output: Path) -> RunRecord | None:
        from pydantic import TypeAdapter

        path = run_path(output)
        try:
            run = TypeAdapter(RunRecord).validate_python(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise TraceError(
                f"{path} is damaged. Restore it, or move it away to go on without it."
            ) from error
        if run.schema != RUN_SCHEMA:
            raise TraceError(f"{path} was written by a newer tracecli. Upgrade to use it.")
        return run


def locate(path: str, run: RunRecord | None, root: Path | None = None) -> Path:
    """Where a record's file is now. `root` stands for the scan's folder, or for any folder above the file."""
    recorded = Path(run.directory if run else "") / path
    if root is None:
        return next(filter(_exists, [recorded, Path(path)]), recorded)
    parts = Path(path).parts[bool(Path(path).anchor) :]
    tails = [root.joinpath(*parts[first:]) for first in range(len(parts)) if ".." not in parts[first:]]
    return next(filter(_exists, tails), root / Path(path).name)


def _exists(path: Path) -> bool:
    return os.path.exists(holder(path))  # noqa: PTH110 (Path.exists can raise)
