"""`tracecli evaluate`."""

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, PrecisionOption
from trace_cli.cli.stages import CacheOption, NoiseOption, RoomsOption, SkipMissingOption, warn
from trace_cli.cli.telling import emit
from trace_cli.errors import UsageError
from trace_cli.reporting.text import printable
from trace_cli.version import __version__
from trace_cli.writing import written_atomically


class SplitChoice(StrEnum):
    train = "train"
    dev = "dev"
    eval = "eval"
    extra = "extra"
    all = "all"


def evaluate(
    corpora: Annotated[
        list[Path],
        typer.Argument(metavar="MANIFEST...", help="CSV manifests, protocol files or corpus folders."),
    ],
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="A bundled model (default, lite) or a folder. Repeat to compare."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    split: Annotated[SplitChoice, typer.Option("--split", help="The clips to score.")] = SplitChoice.eval,
    conditions: Annotated[
        list[str] | None,
        typer.Option(
            "--condition",
            help="clean (the default), opus, mp3, aac, telephone, noise, room, denoised, codec, random, "
            "or a chain such as room+opus. Repeat to compare.",
        ),
    ] = None,
    scorer: Annotated[
        str | None, typer.Option("--scorer", help="maxlogit, sme, energy or msp. Default: the model's own.")
    ] = None,
    details: Annotated[bool, typer.Option("--details", help="When comparing, print every table.")] = False,
    plots: Annotated[
        Path | None, typer.Option("--plots", file_okay=False, help="A folder for plots.")
    ] = None,
    save_rates: Annotated[
        Path | None,
        typer.Option(
            "--save-rates", file_okay=False, help="Write metrics.json to this model folder, for reports."
        ),
    ] = None,
    scores: Annotated[
        Path | None,
        typer.Option("--scores", dir_okay=False, help="A CSV file for each clip's verdict and scores."),
    ] = None,
    noise: NoiseOption = None,
    rooms: RoomsOption = None,
    skip_missing: SkipMissingOption = False,
    cache: CacheOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Measure a model's error rates on labelled clips.

    The model is judged alone: enrolled sources and calibrations play no part.

    \b
    Examples:
      tracecli evaluate manifest.csv --model runs/mine --plots plots --scores scores.csv
      tracecli evaluate manifest.csv --model runs/a --model runs/b --json
      tracecli evaluate MLAAD M-AILABS --model runs/mine --condition clean --condition telephone
    """
    from trace_cli.corpora.reading import read_corpus
    from trace_cli.training.backgrounds import degrader_for

    models, conditions = (
        list(dict.fromkeys(models or ["default"])),
        list(dict.fromkeys(conditions or ["clean"])),
    )
    if save_rates and len(models) > 1:
        raise UsageError("--save-rates writes the rates of one model. Give --model once.")
    if scores:
        _check_scores_path(scores)
    degrader = degrader_for(corpora, noise, rooms)
    for condition in conditions:
        degrader.steps(condition)
    clips = read_corpus(corpora, None if split == "all" else [split], warn if skip_missing else None)
    for folder in filter(None, (plots, save_rates, scores and scores.parent)):
        folder.mkdir(parents=True, exist_ok=True)  # fail now, not after hours of extraction

    from tqdm import tqdm

    from trace_cli.evaluation.channels import ChannelRates
    from trace_cli.evaluation.clip_rows import score_rows
    from trace_cli.evaluation.protocol import EVALUATION_SCHEMA, evaluate_model
    from trace_cli.features.extraction import Extractor
    from trace_cli.reporting.spreadsheet import as_csv
    from trace_cli.verdicts.tracer import Tracer

    tracers = [Tracer(load_model(model, device, precision), scorer=scorer) for model in models]
    results, rates = [], ChannelRates()
    rows: list[dict[str, object]] = []
    for number, (model, tracer) in enumerate(zip(models, tracers, strict=True), 1):
        extractor = Extractor(tracer.model.settings.branches, device, precision, cache, degrader)
        for condition in conditions:
            title = printable(f"{model} ({condition})")
            with tqdm(total=len(clips), desc=title, unit="clip", disable=None, leave=False) as bar:
                result, outcomes = evaluate_model(tracer, extractor, clips, condition, bar.update)
            for warning in result["warnings"]:
                warn(f"{title}: {warning}")
            results.append({"model": model, **result})
            rates.add(condition, outcomes)
            if scores:
                copy = {"model": model, "condition": condition}
                rows += [{**copy, **row} for row in score_rows(clips, outcomes.findings)]
            if plots:
                from trace_cli.evaluation.plots import plot_all

                names = [f"{number}-{Path(model).name}"] * (len(models) > 1) + [condition] * (
                    len(conditions) > 1
                )
                plot_all(
                    plots.joinpath(*(re.sub(r"[^\w+-]", "-", n) for n in names)), outcomes, tracer, title
                )
    if scores:
        with written_atomically(scores) as draft:
            draft.write_bytes(as_csv(rows, marked=False).encode())
    if save_rates:
        rates.save(save_rates, results[0], split)
    if as_json:
        run = {"schema": EVALUATION_SCHEMA, "version": __version__, "corpora": list(map(str, corpora))}
        emit(json.dumps({**run, "split": split, "results": results}, indent=1, allow_nan=False))
    else:
        _print_tables(results, details)


def _check_scores_path(path: Path) -> None:
    """Earlier scores may be replaced, but a slip must not cost a manifest or a recording."""
    header = b'"model","condition","path",'
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(header)) in (header, b""):
                return
    if path.exists():
        raise UsageError(f"{path} exists, and is not a file of scores. Give --scores a new name.")


def _print_tables(results: list[dict[str, Any]], details: bool) -> None:
    from rich.console import Console

    from trace_cli.reporting.metric_tables import LEGEND, comparison_tables, detail_tables

    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, 140)
    for result in results if details or len(results) == 1 else ():
        console.print(*detail_tables(result))
    if len(results) > 1:
        console.print(*comparison_tables(results, console.width))
    console.print(LEGEND, markup=False)
