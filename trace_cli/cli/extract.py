"""`tracecli extract`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from trace_cli.cli.loading import fetch_encoders
from trace_cli.cli.options import DeviceOption, PrecisionOption
from trace_cli.cli.scan import RayOption
from trace_cli.cli.stages import (
    CacheOption,
    NoiseOption,
    RoomsOption,
    SetOption,
    SkipMissingOption,
    stage_bars,
    warn,
)
from trace_cli.errors import TraceError
from trace_cli.reporting.text import printable


def extract(
    corpora: Annotated[list[Path], typer.Argument(metavar="MANIFEST", help="One corpus or several.")],
    recipe: Annotated[str, typer.Option("--recipe", help="Whose features to compute.")] = "default",
    changes: SetOption = None,
    conditions: Annotated[
        list[str] | None,
        typer.Option("--condition", help="May be repeated. Default: those that train and evaluate read."),
    ] = None,
    splits: Annotated[
        list[str] | None, typer.Option("--split", help="train, dev, eval or extra. Default: all.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", dir_okay=False, help="A new JSONL file that lists labels and .npy files."),
    ] = None,
    noise: NoiseOption = None,
    rooms: RoomsOption = None,
    skip_missing: SkipMissingOption = False,
    cache: CacheOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
    ray: RayOption = None,
) -> None:
    """Fill the feature cache that train and evaluate read. What is already there is kept.

    \b
    Examples:
      tracecli extract corpus/manifest.csv
      tracecli extract corpus/ --recipe gated-fusion-w2vbert --condition clean --out index.jsonl
    """
    from trace_cli.corpora.reading import read_corpus
    from trace_cli.features.extraction import Extractor
    from trace_cli.features.ray_extractor import ClusterExtractor
    from trace_cli.ray_pool import connect
    from trace_cli.training.backgrounds import degrader_for
    from trace_cli.training.caching import check_index_path, fill_cache, write_index
    from trace_cli.training.recipes import load_recipe

    chosen = load_recipe(recipe, changes or [])
    if out:
        check_index_path(out)
    clips = read_corpus(corpora, splits, warn if skip_missing else None)
    degrader = degrader_for(corpora, noise, rooms)
    with ExitStack() as stack:
        if ray is None:
            fetch_encoders(chosen.branches)
            extractor = Extractor(chosen.branches, device, precision, cache, degrader)
        else:
            pool = stack.enter_context(connect(ray, device))
            extractor = ClusterExtractor(pool, chosen.branches, precision, cache, degrader)
        progress = stack.enter_context(stage_bars())
        features, owners = fill_cache(extractor, clips, chosen, conditions, progress, warn)
    if out:
        write_index(out, features, owners)
    done = f"{len(features)} windows of {len(features.starts)} copies of clips are in {extractor.cache}."
    typer.echo(printable(done), err=True)
    if features.failed:
        raise TraceError(f"{len(features.failed)} copies gave no features; see the warning above.")
