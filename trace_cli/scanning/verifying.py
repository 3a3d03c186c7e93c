"""Check stored verdicts against the evidence, by scanning it again as recorded."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.messages import STANDARD_INPUT, Job, file_job
from trace_cli.audio.scope import Scope
from trace_cli.bundled import model_folder, model_sha256
from trace_cli.errors import TraceError, UsageError
from trace_cli.library.database import FILE_NAME
from trace_cli.library.opening import Tracing, open_tracing
from trace_cli.model.folder import Model
from trace_cli.scanning.events import Done
from trace_cli.scanning.marks import read_trust
from trace_cli.scanning.run_record import RunRecord, locate, run_path
from trace_cli.scanning.scanner import Scanner
from trace_cli.verdict import EXPIRED, Credentials, Verdict, read_verdicts, to_dict

Status = Literal[
    "reproduced",
    "drifted",
    "drifted_across_threshold",
    "differs",
    "setup_changed",
    "evidence_changed",
    "evidence_missing",
    "not_checked",
]

SAME = 1e-3
# Of the larger of a score and 1. Another processor rounds differently; another number format more so.
DRIFT, DRIFT_BETWEEN_PRECISIONS = 0.1, 0.5
_WORDING = {"path", "message", "warnings", "problems", "provenance"}
_RANKINGS = {"candidates", "best_guess", "channel"}  # near ties swap under drift


@dataclass(frozen=True)
class Check:
    path: str
    status: Status
    message: str = ""

    @property
    def passed(self) -> bool:
        return self.status in ("reproduced", "drifted", "not_checked")


class Verification:
    """`faults` are those of the verdict file as a whole, and `notes` what limits the check."""

    def __init__(
        self,
        verdicts: Path,
        root: Path | None = None,
        model: str | None = None,
        library: Path | None = None,
        device: str = "auto",
        load: Callable[[Path, str, str], Model] = Model.load,
        trust: Iterable[Path] = (),
    ) -> None:
        self._verdicts, self._root = verdicts, root
        self.total = sum(1 for _ in read_verdicts(verdicts))
        if not self.total:
            raise TraceError(f"{verdicts} holds no verdicts.")
        first = next(read_verdicts(verdicts))
        self._run = run = RunRecord.read(verdicts)
        self._trust = read_trust(trust) or (run.trust if run else "")
        self.faults: list[str] = []
        self.notes: list[str] = []
        if run and run.output_sha256 and run.output_sha256 != file_sha256(verdicts):
            self.faults.append(f"{verdicts} was altered: its hash is not the one in its run record.")
        elif run and not run.finished:
            self.notes.append("The scan did not finish, so it may not cover all of the evidence.")
        folder = model_folder(model) if model else _recorded_model(first, run)
        try:
            loaded = load(folder, device, first.provenance.precision)
        except UsageError:  # this hardware lacks that number format
            loaded = load(folder, device, "auto")
        if run and loaded.sha256 == first.provenance.model_sha256:
            tracing = Tracing.restore(loaded, run.tracing)
        else:
            tracing = self._reopened(loaded, library, first)
        self._scanner = Scanner.opened_by(lambda: tracing)

    def _reopened(self, model: Model, library: Path | None, first: Verdict) -> Tracing:
        """Recorded references suit only their own model, so another takes them from the scan's library."""
        recorded, enrolled = Tracing.recorded_library(self._run.tracing) if self._run else (None, [])
        if library is None and recorded and os.access(recorded / FILE_NAME, os.R_OK):
            library = recorded
        tracing = open_tracing(model, library, first.scorer)
        cause = "The model has changed" if self._run else f"There is no {run_path(self._verdicts).name}"
        self.notes.append(f"{cause}, so the library in {tracing.library_path} is used as it is today.")
        self.notes += tracing.warnings
        if lost := sorted(set(enrolled) - set(tracing.owners.values())):
            self.notes.append(
                f"The scan had enrolled sources that are missing now: {', '.join(lost)}. Their recordings "
                "may get another name, or none. Give the library that holds them with --library."
            )
        return tracing

    def checks(self) -> Iterator[Check]:
        waiting: deque[Verdict] = deque()

        def jobs() -> Iterator[Job]:
            for old in read_verdicts(self._verdicts):
                waiting.append(old)
                if old.path == STANDARD_INPUT:
                    yield Job(path=old.path, skipped="It was a stream. Compare its hash with that of a copy.")
                elif old.sha256 is None:
                    yield Job(path=old.path, skipped="The scan could not read it, so it has no hash.")
                else:
                    job = file_job(old.path, locate(old.path, self._run, self._root))
                    yield replace(Scope.of_verdict(old).imposed(job), trust=self._trust)

        with closing(self._scanner.run(jobs())) as events:
            for done in (event for event in events if isinstance(event, Done)):
                old = waiting.popleft()
                yield (
                    compare(old, done.verdict)
                    if done.verdict
                    else Check(old.path, "not_checked", done.skipped or "")
                )


def compare(old: Verdict, new: Verdict) -> Check:
    if new.sha256 is None:
        return Check(old.path, "evidence_missing", f"{new.message} If it has moved, give --root.")
    if new.sha256 != old.sha256:
        return Check(old.path, "evidence_changed", f"Its SHA-256 is now {new.sha256}.")
    if lapsed := _lapsed(old, new):
        check = compare(old, replace(new, marks=[lapsed, *new.marks[1:]]))
        return replace(check, message=f"{check.message} The signer's certificate has since expired.".strip())
    before, after = dict(_leaves(to_dict(old))), dict(_leaves(to_dict(new)))
    changed = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    numbers = [key for key in changed if type(before.get(key)) is float is type(after.get(key))]
    labels = [key for key in changed if key not in numbers]
    moved = max((abs(before[key] - after[key]) / max(1, abs(before[key])) for key in numbers), default=0.0)
    setup = [
        name.removesuffix("_sha256")
        for name in ("version", "model_sha256", "library_sha256", "trust_sha256")
        if getattr(old.provenance, name) != getattr(new.provenance, name)
    ]
    setup += ["enrolment"] * (old.enrolled != new.enrolled)
    if not labels and moved <= SAME:
        return Check(old.path, "reproduced", f"With another {' and '.join(setup)}." if setup else "")
    same_answer = (old.verdict, old.source) == (new.verdict, new.source)
    answer = (
        "The verdict is the same." if same_answer else f"It was {_answer(old)}, and is now {_answer(new)}."
    )
    if setup:
        return Check(old.path, "setup_changed", f"Not the recorded {' or '.join(setup)}. {answer}")
    same_precision = old.provenance.precision == new.provenance.precision
    if SAME / 1000 < moved <= (DRIFT if same_precision else DRIFT_BETWEEN_PRECISIONS):
        hardware = " and ".join(f"{v.provenance.device} {v.provenance.precision}" for v in (old, new))
        message = f"Scores moved by up to {moved:.2%} between {hardware}. {answer}"
        if all(_RANKINGS & set(key) for key in labels):
            return Check(old.path, "drifted", message)
        if _crossed(old, new):
            return Check(old.path, "drifted_across_threshold", message)
    fields = ", ".join(sorted({str(key[0]) for key in changed}))
    return Check(old.path, "differs", f"The same evidence and setup give another {fields}. {answer}")


def _lapsed(old: Verdict, new: Verdict) -> Credentials | None:
    """The new credentials as they stood at the scan, if their certificate has expired since."""
    match old.marks, new.marks:
        case [Credentials() as then, *_], [Credentials() as now, *_]:
            if EXPIRED in now.problems and EXPIRED not in then.problems:
                return replace(now, trusted=then.trusted, problems=then.problems)
    return None


def _leaves(value: Any, key: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            if name not in _WORDING:
                yield from _leaves(item, (*key, name))
    else:
        yield key, value


def _crossed(old: Verdict, new: Verdict) -> bool:
    """Whether a score changed sides, which explains a changed label."""

    def sides(verdict: Verdict) -> list[bool]:
        pairs: list[tuple[float, float]] = [(f.score, f.threshold) for f in verdict.factors.values()]
        if verdict.score is not None and verdict.threshold is not None:
            pairs.append((verdict.score, verdict.threshold))
        if ratio := verdict.synthetic:
            pairs += [(ratio.score, ratio.threshold), (ratio.score, ratio.human_threshold)]
        return [score >= threshold for score, threshold in pairs]

    return sides(old) != sides(new)


def _answer(verdict: Verdict) -> str:
    return f"{verdict.verdict} ({verdict.source})" if verdict.source else verdict.verdict


def _recorded_model(first: Verdict, run: RunRecord | None) -> Path:
    """The recorded folder or the bundled model of that name, whichever has the recorded hash."""
    folders = []
    names: list[str | Path] = [Path(run.model)] if run else []
    for name in [*names, first.provenance.model]:
        with suppress(UsageError):
            folders.append(model_folder(name))
    if not folders:
        raise UsageError(f"The model {first.provenance.model} is not here. Give its folder with --model.")
    return next((each for each in folders if model_sha256(each) == first.provenance.model_sha256), folders[0])
