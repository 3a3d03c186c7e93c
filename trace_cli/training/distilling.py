"""Teaching a student to give the encoder's frames. It needs no labels."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from trace_cli.corpora.clip import Clip
from trace_cli.errors import TraceError
from trace_cli.features.extraction import Extractor
from trace_cli.features.filterbank import BANDS
from trace_cli.features.student import Student
from trace_cli.training.checkpoints import History
from trace_cli.training.job import Progress, Warn
from trace_cli.training.lessons import prepare_lessons
from trace_cli.training.loop import Schedule, descend
from trace_cli.training.sampling import chosen_copies
from trace_cli.writing import write_file

_INPUTS = 2 * BANDS
_SAMPLED_LESSONS = 1500  # to find the axes from
_POOLED = 3.0  # what the error in a crop's mean weighs against that in its frames: models read only means


class StudentRecipe(Schedule):
    name: str
    tap: str  # of the encoder
    conditions: list[str] = Field(min_length=1)
    copies: PositiveFloat  # as in the default method
    width: int = Field(gt=0)
    blocks: int = Field(gt=0)
    axes: int = Field(gt=0, le=1024)  # the tap's principal axes to imitate
    crop: int = Field(gt=0, le=190)  # frames


class _Pupil(nn.Module):
    """A student with the read-out that only training needs, which also sees a whole crop's mean."""

    def __init__(self, recipe: StudentRecipe) -> None:
        super().__init__()
        self.student = Student(recipe.width, recipe.blocks)
        self.near, self.far = nn.Linear(recipe.width, recipe.axes), nn.Linear(recipe.width, recipe.axes)

    def forward(self, frames: Tensor) -> Tensor:
        stream = self.student(frames)[0]
        return self.near(stream) + self.far(stream.mean(1, keepdim=True))


def distil(
    recipe: StudentRecipe,
    clips: Sequence[Clip],
    extractor: Extractor,
    out: Path,
    progress: Progress,
    warn: Warn,
) -> History:
    """Writes the student to `out`, going on from the last epoch of the same recipe and audio."""
    copies = chosen_copies(clips, recipe.conditions, recipe.copies)
    paths = prepare_lessons(extractor, [(clip.path, condition) for clip, condition in copies], progress, warn)
    paths = [path for path in paths if len(np.load(path, "r")) >= recipe.crop]
    if len(paths) < recipe.batch_size:
        raise TraceError(
            f"Only {len(paths)} copies of clips have {recipe.crop / 50:g} s of speech. Add clips."
        )
    device = extractor.branches.device
    mean, axes = (values.to(device) for values in _axes(paths, recipe.axes))

    def steps(epoch: int, rng: np.random.Generator) -> Iterator[dict[str, Tensor]]:
        while True:
            lessons = [
                np.load(paths[i], "r") for i in rng.choice(len(paths), recipe.batch_size, replace=False)
            ]
            crops = [
                lesson[rng.integers(len(lesson) - recipe.crop + 1) :][: recipe.crop] for lesson in lessons
            ]
            batch = torch.from_numpy(np.stack(crops)).to(device).float()
            errors = pupil(batch[..., :_INPUTS]) - (batch[..., _INPUTS:] - mean) @ axes
            unexplained = errors.square().mean()
            yield {"loss": unexplained + _POOLED * errors.mean(1).square().mean(), "unexplained": unexplained}

    torch.manual_seed(recipe.seed)
    pupil = _Pupil(recipe).to(device)
    run = hashlib.sha256(repr([recipe, [path.name for path in paths]]).encode()).hexdigest()[:12]
    work = out.with_name(f"{out.name}.unfinished-{run}")
    work.mkdir(parents=True, exist_ok=True)
    history = descend(recipe, pupil, steps, len(paths), work, progress)
    write_file(out, pupil.student.to_bytes())
    shutil.rmtree(work)
    return history


def _axes(paths: Sequence[Path], count: int) -> tuple[Tensor, Tensor]:
    """The answers' mean, and their principal axes, half whitened so that faint ones count too."""
    sample = paths[:: len(paths) // _SAMPLED_LESSONS + 1]
    answers = torch.from_numpy(np.concatenate([np.load(path)[::10, _INPUTS:] for path in sample])).float()
    variances, axes = torch.linalg.eigh(answers.T.cov())
    variances, axes = variances[-count:].clamp(min=1e-6), axes[:, -count:]
    return answers.mean(0), axes * variances**-0.25 / variances.sqrt().mean().sqrt()
