"""Recipes: validated YAML that says which method to fit, on which features."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from trace_cli.bundled import bundled_folder
from trace_cli.corpora.clip import Clip
from trace_cli.errors import UsageError
from trace_cli.model.interface import ENROLLED_CONDITIONS
from trace_cli.model.methods import METHODS, fit_module
from trace_cli.verdicts.scorers import SCORERS

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Settings(BaseModel):
    """Any part of a recipe. It has no key of its own, since their order enters the digest of a run."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Recipe(Settings):
    """What every method needs. A subclass adds its own settings."""

    kinds: ClassVar[tuple[str, ...]] = ("synthetic", "human")  # of the clips that it fits on

    name: str = Field(min_length=1)
    method: str
    branches: dict[str, dict[str, Any]] = Field(min_length=1)
    conditions: list[str] = Field(["clean"], min_length=1)  # the copies of each clip to fit on
    seed: Seed = 0
    scorer: str = "maxlogit"

    @field_validator("scorer")
    @classmethod
    def _known_scorer(cls, scorer: str) -> str:
        if scorer not in SCORERS:
            raise ValueError(f"choose from {', '.join(SCORERS)}")
        return scorer

    @property
    def dev_conditions(self) -> list[str]:
        """Thresholds must hold in a voice note and a call too."""
        return list(dict.fromkeys([*ENROLLED_CONDITIONS, *self.conditions]))

    def copies_read(self, clips: Sequence[Clip]) -> list[tuple[Clip, str]]:
        """Each clip and condition that a fit on `clips` reads."""
        return [
            (clip, condition)
            for clip in clips
            if clip.kind in self.kinds
            for condition in (self.dev_conditions if clip.split == "dev" else self.conditions)
        ]


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled_folder("recipes").glob("*.yaml"))}


def load_recipe(recipe: str | Path, changes: Sequence[str] = ()) -> Recipe:
    """A bundled name or a YAML file, after `key=value` changes whose keys may be dotted."""
    values = read_recipe(recipe, changes)
    method = values.get("method")
    if not isinstance(method, str) or method not in METHODS:
        raise UsageError(f"Recipe {recipe}: `method` must be one of {', '.join(METHODS)}.")
    return validated(fit_module(method).RECIPE, values, recipe)


def read_recipe(recipe: str | Path, changes: Sequence[str]) -> dict[str, Any]:
    values = _read(str(recipe), Path(), ())
    for change in changes:
        _apply(values, change)
    return values


def validated[S: BaseModel](kind: type[S], values: dict[str, Any], recipe: str | Path) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = "\n".join(f"  {_explain(fault, kind)}" for fault in error.errors())
        raise UsageError(f"Recipe {recipe} is not valid:\n{faults}") from error


def _read(recipe: str, beside: Path, heirs: tuple[Path, ...]) -> dict[str, Any]:
    """A recipe's keys, over those of the recipe that it `extends`. The name is not inherited."""
    bundled = bundled_recipes()
    path = bundled.get(recipe, beside / recipe)
    if not path.is_file():
        raise UsageError(f"No recipe {recipe}. Give a YAML file, or one of: {', '.join(bundled)}.")
    if path.resolve() in heirs:
        raise UsageError(f"Recipe {recipe} extends itself.")
    values = _parse(path.read_bytes(), f"Recipe {recipe}")
    if not isinstance(values, dict):
        raise UsageError(f"Recipe {recipe} must hold `key: value` lines.")
    parent = values.pop("extends", None)
    inherited = _read(str(parent), path.parent, (*heirs, path.resolve())) if parent else {}
    return {**inherited, "name": path.stem, **values}


def _apply(values: dict[str, Any], change: str) -> None:
    key, equals, text = change.partition("=")
    if not equals:
        raise UsageError(f"--set takes key=value, not {change}.")
    *parents, last = key.split(".")
    for parent in parents:
        values = values.setdefault(parent, {})
        if not isinstance(values, dict):
            raise UsageError(f"Cannot set {key}: {parent} has no keys under it.")
    values[last] = _parse(text, f"The value of {key}")


def _parse(text: str | bytes, what: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UsageError(f"{what} is not valid YAML: {error}") from error


def _explain(fault: Any, kind: type[BaseModel]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        return f"{key}: {fault['msg']}" if key else fault["msg"]
    near = get_close_matches(key, kind.model_fields, 1)
    return f"{key}: no such key. " + (
        f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(kind.model_fields)}."
    )
