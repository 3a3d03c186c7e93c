"""The settings of the default method's fit. docs/model.md explains each."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from trace_cli.corpora.clip import Clip
from trace_cli.methods.default.network import QUARTERS_BRANCH
from trace_cli.training.recipes import Recipe, Settings
from trace_cli.training.sampling import chosen_copies


class ProjectionRecipe(Settings):
    width: int = Field(gt=0, le=8000)  # the most principal axes to keep
    shrinkage: float = Field(gt=0, le=1)  # 1 is no whitening


class RidgeRecipe(Recipe):
    projections: dict[str, ProjectionRecipe] = Field(min_length=1)  # by branch
    penalty: PositiveFloat = 0.65
    detector: dict[str, PositiveFloat] = Field(
        min_length=1
    )  # the branches that it reads, each with its scale
    detector_penalty: PositiveFloat = 0.15
    leak: float = Field(0.1, gt=0, le=1)  # a degraded copy's weight in the fits for untouched speech
    copies: PositiveFloat = 2.0  # of n clips from one place, about this many times √n get each degraded copy
    nonspeech_weight: PositiveFloat = 0.25  # against speech, which is never judged once it is passed over
    quarters: bool = False  # score each quarter of a window too, if the detector reads the encoder
    splices: int = Field(2, gt=0)  # for each of about √n of a place's n clips
    quarter_penalty: PositiveFloat = 2.0
    least_ratio: float = Field(1.0, ge=1)
    folds: int = Field(5, ge=2)
    dev_rows: int = Field(3200, gt=0)

    @property
    def quartered(self) -> str | None:
        """The branch that is pooled over quarters as well."""
        encoders = (name for name in self.detector if self.branches[name].get("kind") == "w2vbert")
        return next(encoders, None) if self.quarters else None

    def copies_read(self, clips: Sequence[Clip]) -> list[tuple[Clip, str]]:
        return chosen_copies(clips, self.conditions, self.copies)

    @model_validator(mode="after")
    def _connected(self) -> Self:
        if strays := set(self.projections) - set(self.branches):
            raise ValueError(f"projections has {min(strays)}, which is not a branch")
        if strays := set(self.detector) - set(self.projections):
            raise ValueError(f"detector reads {min(strays)}, which has no projection")
        self.branches.pop(QUARTERS_BRANCH, None)
        if self.quartered:
            self.branches[QUARTERS_BRANCH] = {**self.branches[self.quartered], "over": "quarters"}
        return self
