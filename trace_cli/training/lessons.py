"""What a student sees of a clip and what the encoder makes of it, frame by frame, through the cache."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import torch

from trace_cli.audio.degrading import DEGRADING_VERSION
from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import WINDOWING_VERSION
from trace_cli.errors import TraceError, UsageError
from trace_cli.features.extraction import Extractor, Request, degraded_windows
from trace_cli.features.filterbank import FilterBank
from trace_cli.features.hardware import choose_precision
from trace_cli.features.shelves import Shelf
from trace_cli.features.w2vbert import W2vBert
from trace_cli.training.job import Progress

TEACHER = "teacher"  # the extractor's branch


def lesson_shelf(extractor: Extractor) -> Shelf:
    """An entry is a copy's first window, as float16 [T, 160 + values]: the input, then the answer."""
    branches = extractor.branches
    settings = {
        **branches.settings[TEACHER],
        "kind": "lesson",
        "audio": [WINDOWING_VERSION, DEGRADING_VERSION],
    }
    return Shelf(
        extractor.cache, settings | {"precision": choose_precision(branches.device, branches.precision)}
    )


def prepare_lessons(extractor: Extractor, requests: Sequence[Request], progress: Progress) -> list[Path]:
    """The file of each request that holds speech."""
    paths = []
    with closing(
        extractor.branches.map(partial(_lesson, extractor, lesson_shelf(extractor)), requests)
    ) as lessons:
        for done, path in enumerate(lessons, 1):
            paths += [path] if path else []
            progress("encoding", done, len(requests))
    return paths


def _lesson(extractor: Extractor, shelf: Shelf, request: Request) -> Path | None:
    path, condition = request
    sha256, view = file_sha256(path), extractor.view(condition)
    if shelf.get(sha256, view) is None:
        try:
            windows = degraded_windows(read_samples(path, 0, 30), sha256, condition, extractor.degrader)
        except UsageError:
            raise
        except TraceError:
            return None
        if not windows:
            return None
        teacher, samples = extractor.branches.open(TEACHER), windows[0].samples
        assert isinstance(teacher, W2vBert)
        (frames,), length = FilterBank(teacher.device).frames_of([samples])
        answers = torch.nn.functional.layer_norm(answers := teacher.frames(samples), answers.shape[1:])
        shelf.put(sha256, view, torch.cat([frames, answers], 1)[:length].cpu().numpy().astype(np.float16))
    return shelf.path(sha256, view)
