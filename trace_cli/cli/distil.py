"""`tracecli distil`."""

from pathlib import Path
from typing import Annotated

import typer

from trace_cli.bundled import bundled_folder
from trace_cli.cli.loading import fetch_encoders
from trace_cli.cli.options import DeviceOption, PrecisionOption
from trace_cli.cli.stages import CacheOption, NoiseOption, RoomsOption, SetOption, stage_bars, warn
from trace_cli.cli.telling import tell
from trace_cli.errors import UsageError


def distil(
    data: Annotated[
        list[Path], typer.Argument(metavar="MANIFEST", help="Corpora, of which train and dev are used.")
    ],
    out: Annotated[Path, typer.Option("--out", dir_okay=False, help="A new .safetensors file.")],
    recipe: Annotated[
        Path | None, typer.Option("--recipe", help="A YAML file. Default: a small student.")
    ] = None,
    changes: SetOption = None,
    noise: NoiseOption = None,
    rooms: RoomsOption = None,
    cache: CacheOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Teach a small network to imitate the encoder, for models that need no download.

    After an interruption, the same command goes on from the last epoch.

    \b
    Examples:
      tracecli distil corpus/manifest.csv --out student.safetensors --set epochs=200
    """
    from trace_cli.corpora.reading import read_corpus
    from trace_cli.features.extraction import Extractor
    from trace_cli.training import distilling
    from trace_cli.training.backgrounds import degrader_for
    from trace_cli.training.lessons import TEACHER
    from trace_cli.training.recipes import read_recipe, validated

    if out.exists():  # features are cached under a student's name
        raise UsageError(f"{out} exists. Give --out a new name.")
    recipe = recipe or bundled_folder("recipes") / "students" / "small.yaml"
    chosen = validated(distilling.StudentRecipe, read_recipe(recipe, changes or []), recipe)
    clips, branches = (
        read_corpus(data, ["train", "dev"]),
        {TEACHER: {"kind": "w2vbert", "taps": [chosen.tap]}},
    )
    extractor = Extractor(branches, device, precision, cache, degrader_for(data, noise, rooms))
    fetch_encoders(branches)
    with stage_bars() as progress:
        history = distilling.distil(chosen, clips, extractor, out, progress, warn)
    tell(f"Wrote {out}. It explains {1 - history[-1]['unexplained']:.0%} of the encoder's frames.")
