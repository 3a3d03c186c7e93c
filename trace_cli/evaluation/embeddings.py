"""A model's own embeddings of any recordings, for use from NumPy."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trace_cli.audio.feed import Feed
from trace_cli.audio.inputs import Input, list_recordings, one_or_many
from trace_cli.audio.messages import Job
from trace_cli.audio.windows import Place
from trace_cli.errors import UsageError
from trace_cli.library.excerpts import LeftOut
from trace_cli.library.opening import as_model
from trace_cli.library.references import Progress
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdicts.judging import Judged, Scored, judge_feed
from trace_cli.verdicts.tracer import Tracer
from trace_cli.writing import written_atomically

EMBEDDINGS_FORMAT = 1
MOST_FILES = 1_000_000
_LABELS = {
    "path": np.str_,
    "sha256": np.str_,
    "verdict": np.str_,
    "track": np.int64,
    "start": np.float64,
    "end": np.float64,
    "seconds": np.float64,
    "is_speech": np.bool_,
}


@dataclass(frozen=True)
class Embeddings:
    """Arrays with a row for each file, or for each window, in the order given."""

    embeddings: np.ndarray  # float32 [N, I], unit rows
    path: np.ndarray
    sha256: np.ndarray
    verdict: np.ndarray  # of the whole file, with no library
    track: np.ndarray  # -1 for a row that pools several
    start: np.ndarray
    end: np.ndarray
    seconds: np.ndarray  # of audio behind the row
    is_speech: np.ndarray
    model_sha256: str
    left_out: list[LeftOut]

    def save(self, out: Path | str) -> None:
        """As an .npz file that `numpy.load` opens without pickle."""
        check_embeddings_path(out := Path(out))
        arrays = {name: getattr(self, name) for name in ("embeddings", *_LABELS, "model_sha256")}
        arrays["left_out"] = np.array([(str(e.path), e.message) for e in self.left_out], str).reshape(-1, 2)
        with written_atomically(out.resolve()) as draft, draft.open("wb") as file:
            np.savez(file, tracecli_embeddings=EMBEDDINGS_FORMAT, **arrays)


def check_embeddings_path(out: Path) -> None:
    """Only earlier embeddings are ever replaced."""
    if out.suffix != ".npz":
        raise UsageError(f"Embeddings are written as a NumPy archive, so {out} must end in .npz.")
    if not out.parent.is_dir():
        raise UsageError(f"There is no folder {out.parent}. Create it first.")
    if out.is_file():
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(out) as archive:
            if "tracecli_embeddings.npy" in archive.namelist():
                return
    if out.exists():
        raise UsageError(f"{out} exists, and is not the output of `embed`. Give another name.")


def embed(
    paths: Input | Iterable[Input],
    *,
    model: str | Path | Model = "default",
    windows: bool = False,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> Embeddings:
    """Of whatever `scan` reads. With `windows`, a row for each window in place of each file."""
    jobs = list_recordings(one_or_many(paths), MOST_FILES)
    loaded = as_model(model, device, precision)
    vectors, labels, left_out = bytearray(), [], []  # grows in place, where joining arrays would double it
    for done, rows in enumerate(_embed_jobs(jobs, Tracer(loaded), windows), 1):
        if isinstance(rows, LeftOut):
            left_out.append(rows)
        else:
            vectors += rows.vectors.astype(np.float32).tobytes()
            labels += rows.labels
        if progress:
            progress(done, len(jobs))
    columns: dict[str, np.ndarray] = {
        name: np.array([row[name] for row in labels], kind) for name, kind in _LABELS.items()
    }
    matrix = np.frombuffer(vectors, np.float32).reshape(len(labels), -1 if labels else 0)
    return Embeddings(matrix, **columns, model_sha256=loaded.sha256, left_out=left_out)


def speech_rows(windows: Observed) -> np.ndarray:
    """The windows that stand for a recording: those of speech, or all if it has none."""
    speech = windows.evidence.speech >= 0
    return np.flatnonzero(speech if speech.any() else ~speech)


@dataclass(frozen=True)
class _Rows:
    vectors: np.ndarray
    labels: list[dict[str, object]]


def _embed_jobs(jobs: list[Job], tracer: Tracer, windows: bool) -> Iterator[_Rows | LeftOut]:
    """In order."""
    held: dict[Job, list[tuple[Place, Observed]]] = defaultdict(list)
    feed = Feed(jobs, sum(job.live for job in jobs))
    with closing(feed), closing(judge_feed(feed, tracer.model, lambda _: tracer)) as events:
        for event in events:
            if isinstance(event, Scored):
                finite = np.flatnonzero(np.isfinite(event.observed.identities).all(1))
                held[event.job] += [(event.pieces[i].window.place, event.observed[[int(i)]]) for i in finite]
            else:
                job = event.ending.job
                yield from feed.in_order(job, _rows(event, held.pop(job, []), windows))


def _rows(judged: Judged, held: list[tuple[Place, Observed]], windows: bool) -> _Rows | LeftOut:
    ending, path = judged.ending, judged.ending.job.path
    if judged.judgement is None:
        return LeftOut(Path(path), ending.message or "", failed=True)
    finding = judged.judgement.finding
    if not held:
        return LeftOut(Path(path), finding.message or "")
    held.sort(key=lambda window: (window[0].track, window[0].start))
    runs = [[place] for place, _ in held]
    observed = Observed.join([each for _, each in held])
    speech = observed.evidence.speech >= 0
    if not windows:
        rows = speech_rows(observed)
        runs, observed, speech = [[held[i][0] for i in rows]], observed[rows].pooled(), speech[rows[:1]]
    labels: list[dict[str, object]] = [
        {
            "path": path,
            "sha256": ending.sha256,
            "verdict": finding.verdict,
            "track": run[0].track if run[0].track == run[-1].track else -1,
            "start": min(place.start for place in run),
            "end": max(place.end for place in run),
            "seconds": seconds,
            "is_speech": is_speech,
        }
        for run, seconds, is_speech in zip(runs, observed.evidence.seconds, speech, strict=True)
    ]
    return _Rows(observed.identities, labels)
