"""The settings of the default model's fit."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from trace_cli.methods.factored.parts import columns_of
from trace_cli.training.recipes import Recipe

Question = Literal[
    "speech",
    "pristine",
    "noisy",
    "reverberant",
    "synthesised",
    "clean-synthesised",
    "noisy-synthesised",
    "rough-synthesised",
    "resynthesised",
]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ExpertRecipe(_Part):
    inputs: list[str] = Field(min_length=1)
    width: int = Field(gt=0)
    shrinkage: float = Field(gt=0, le=1)
    # Its share of a cosine on clean speech, on degraded speech, and optionally in noise and in a room.
    weights: list[PositiveFloat] = Field([1.0, 1.0], min_length=2, max_length=4)
    conditions: list[str] | None = None  # None for all of the recipe's
    # The weight of all conditions beside those. With none, any two telephone calls look alike to it.
    leak: float = Field(0.0, ge=0)


class ProbeRecipe(_Part):
    inputs: dict[str, float] = Field(min_length=1)  # each with its scale
    penalty: float = Field(gt=0)
    caution: float = Field(1.0, gt=0)  # how much more a wrong yes costs than a wrong no
    axes: int = Field(1280, gt=0)  # the most principal axes that it reads of each input
    conditions: list[str] | None = None  # None for all of the recipe's; with none of them, it is left out


class FactorRecipe(_Part):
    experts: dict[str, float]
    penalty: float = Field(gt=0)


class FactoredRecipe(Recipe):
    experts: dict[str, ExpertRecipe] = Field(min_length=1)
    probes: dict[Question, ProbeRecipe] = Field({})
    factors: dict[str, FactorRecipe] = Field({})
    crowd_penalty: float = Field(0.07, gt=0)
    least_ratio: float = Field(1.0, ge=1)
    folds: int = Field(5, ge=2)
    episodes: int = Field(16, gt=0)  # for each fold
    dev_rows: int = Field(4200, gt=0)

    @model_validator(mode="after")
    def _connected(self) -> Self:
        parts: list[tuple[str, ExpertRecipe | ProbeRecipe]] = [*self.experts.items(), *self.probes.items()]
        for name, part in parts:
            if missing := {columns_of(name)[0] for name in part.inputs} - set(self.branches):
                raise ValueError(f"{name} reads {min(missing)}, which is not a branch")
        for name, expert in self.experts.items():
            if expert.conditions and not set(expert.conditions) & set(self.conditions):
                raise ValueError(f"none of the conditions of {name} is among the recipe's")
        if strays := set(self.factors) - {"architecture", "dataset"}:
            raise ValueError(f"the factors are architecture and dataset, not {min(strays)}")
        for name, factor in self.factors.items():
            if not set(factor.experts) & set(self.experts):
                raise ValueError(f"{name} reads none of the experts")
        return self
