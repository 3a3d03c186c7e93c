"""What a student sees of a clip and what the encoder makes of it, frame by frame, through the cache."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import torch

from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.recording import read_samples
from trace_cli.errors import TraceError, UsageError
from trace_cli.features.extraction import NO_SPEECH, Extractor, Request, degraded_windows
from trace_cli.features.shelves import Shelf
from trace_cli.features.w2vbert import W2vBert
from trace_cli.training.job import Progress, Warn, warn_of_failures

TEACHER = "teacher"  # the extractor's branch


def prepare_lessons(
    extractor: Extractor, requests: Sequence[Request], progress: Progress, warn: Warn
) -> list[Path]:
    """A file for each request that holds speech: its first window's inputs and answers, [T, 160 + values]."""
    shelf = extractor.shelf({**extractor.branches.settings[TEACHER], "kind": "lesson"})
    paths, failed = [], {}
    with closing(extractor.branches.map(partial(_lesson, extractor, shelf), requests)) as lessons:
        for index, lesson in enumerate(lessons):
            if isinstance(lesson, Path):
                paths.append(lesson)
            else:
                failed[index] = lesson
            progress("encoding", index + 1, len(requests))
    warn_of_failures(requests, failed, warn)
    return paths


def _lesson(extractor: Extractor, shelf: Shelf, request: Request) -> Path | str:
    """Its file, or why it has none."""
    path, condition = request
    try:
        sha256, view = file_sha256(path), extractor.view(condition)
        if shelf.get(sha256, view) is not None:
            return shelf.path(sha256, view)
        windows = degraded_windows(read_samples(path, 0, 30), sha256, condition, extractor.degrader)
    except UsageError:
        raise
    except (TraceError, OSError) as error:
        return str(error)
    if not windows:
        return NO_SPEECH
    teacher = extractor.branches.open(TEACHER)
    assert isinstance(teacher, W2vBert)
    inputs, answers = teacher.frames(windows[0].samples)
    lesson = torch.cat([inputs, torch.nn.functional.layer_norm(answers, answers.shape[1:])], 1)
    shelf.put(sha256, view, lesson.cpu().numpy().astype(np.float16))
    return shelf.path(sha256, view)
