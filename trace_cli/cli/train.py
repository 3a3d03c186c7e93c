"""`tracecli train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.cli.loading import fetch_encoders
from trace_cli.cli.options import DeviceOption, PrecisionOption
from trace_cli.cli.stages import (
    CacheOption,
    NoiseOption,
    RoomsOption,
    SetOption,
    SkipMissingOption,
    stage_bars,
    warn,
)
from trace_cli.reporting.text import printable

if TYPE_CHECKING:
    from trace_cli.training.gains import Gain


def train(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="A bundled recipe's name, or a YAML file.")],
    data: Annotated[list[Path], typer.Option("--data", help="A corpus. Repeat it to join several.")],
    out: Annotated[Path, typer.Option("--out", file_okay=False, help="Folder for the model.")],
    start: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Adapt this model, and keep its sources.")
    ] = None,
    epochs: Annotated[int | None, typer.Option("--epochs", min=1, help="Default: the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option("--seed", min=0, help="Default: the recipe's.")] = None,
    changes: SetOption = None,
    noise: NoiseOption = None,
    rooms: RoomsOption = None,
    release: Annotated[
        bool, typer.Option("--release", help="Fit on every split. Eval then says nothing about the model.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the model in --out.")] = False,
    skip_missing: SkipMissingOption = False,
    cache: CacheOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Fit a model on a corpus's train split, and calibrate it on dev.

    After an interruption, the same command goes on from the last epoch.

    \b
    Examples:
      tracecli train default --data corpus/manifest.csv --out my-model
      tracecli train default --from default --data mine.csv --out adapted
      tracecli train prototypes-2b --data corpus/ --out 2b --set prototype_weight=0.1 --seed 1
    """
    from trace_cli.corpora.reading import read_corpus
    from trace_cli.features.extraction import Extractor
    from trace_cli.model.folder import Model
    from trace_cli.training.backgrounds import degrader_for
    from trace_cli.training.gains import read_gains
    from trace_cli.training.recipes import load_recipe
    from trace_cli.training.run import train_model

    changes = [*(changes or []), *([] if seed is None else [f"seed={seed}"])]
    chosen = load_recipe(recipe, changes)
    if epochs and "epochs" in type(chosen).model_fields:
        chosen = load_recipe(recipe, [*changes, f"epochs={epochs}"])
    elif epochs:
        warn(f"{chosen.name} is not fitted in epochs, so --epochs has no effect.")
    clips = read_corpus(data, on_missing=warn if skip_missing else None)
    base = Model.load(start, device, precision) if start else None
    branches = base.settings.branches if base else chosen.branches
    extractor = Extractor(branches, device, precision, cache, degrader_for(data, noise, rooms))
    fetch_encoders(branches)
    with stage_bars() as progress:
        trained = train_model(
            chosen,
            clips,
            extractor,
            out,
            base=base,
            release=release,
            force=force,
            progress=progress,
            warn=warn,
        )
    if base:
        _show(read_gains(out))
    name = f"an adaptation of {base.settings.name}" if base else chosen.name
    outcome = f"Wrote {name} to {out}." if trained else f"{out} already holds this model."
    typer.echo(printable(f"{outcome} Use it with --model {out}"), err=True)


def _show(gains: list[Gain]) -> None:
    typer.echo(f"{'On your clips, each held out':<36}{'clips':>6}{'before':>9}{'after':>9}")
    for gain in gains:
        change = "  better" if gain.better else "  worse" if gain.worse else ""
        typer.echo(f"{gain.measure:<36}{gain.clips:>6}{gain.before:>9.1%}{gain.after:>9.1%}{change}")
    if not any(gain.better for gain in gains):
        typer.echo("Nothing was gained beyond chance. Keep the model that you started from, or add clips.")
