"""`tracecli evaluate`."""

import json
import re
from enum import StrEnum
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, PrecisionOption
from trace_cli.cli.stages import CacheOption, NoiseOption, RoomsOption, SkipMissingOption, warn
from trace_cli.cli.telling import emit
from trace_cli.errors import UsageError
from trace_cli.reporting.text import printable
from trace_cli.version import __version__
from trace_cli.writing import written_atomically

if TYPE_CHECKING:
    from trace_cli.evaluation.score_file import ScoreFile


class SplitChoice(StrEnum):
    train = "train"
    dev = "dev"
    eval = "eval"
    extra = "extra"
    all = "all"


class Direction(StrEnum):
    synthetic = "synthetic"
    human = "human"


def evaluate(
    corpora: Annotated[
        list[Path],
        typer.Argument(metavar="MANIFEST", help="CSV manifests, protocol files or corpus folders."),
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
    against: Annotated[
        list[Path] | None,
        typer.Option(
            "--against",
            exists=True,
            dir_okay=False,
            help="Another detector's score file, to compare on the same clips. May be repeated.",
        ),
    ] = None,
    higher: Annotated[
        list[Direction] | None,
        typer.Option("--higher", help="What a higher score means in --against: once, or for each file."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--against-column", help="The scores' column, by name or from 1, if there are several."),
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
      tracecli evaluate keys/DF/CM/trial_metadata.txt --against score.txt --higher human
    """
    from trace_cli.corpora.reading import choose_clips, list_corpus
    from trace_cli.evaluation.score_file import read_other_scores
    from trace_cli.training.backgrounds import degrader_for

    models, conditions = (
        list(dict.fromkeys(models or ["default"])),
        list(dict.fromkeys(conditions or ["clean"])),
    )
    if save_rates and len(models) > 1:
        raise UsageError("--save-rates writes the rates of one model. Give --model once.")
    if scores:
        _check_scores_path(scores, against or [])
    files = _score_files(against or [], higher or [], columns or [])
    if files and "clean" not in conditions:
        raise UsageError("--against holds scores of the clips as they are. Add --condition clean.")
    degrader = degrader_for(corpora, noise, rooms)
    for condition in conditions:
        degrader.steps(condition)
    listed = list_corpus(corpora)
    clips = choose_clips(listed, None if split == "all" else [split], warn if skip_missing else None)
    others = [read_other_scores(file, clips, listed) for file in files]
    for warning in (warning for other in others for warning in other.warnings):
        warn(warning)
    for folder in filter(None, (plots, save_rates, scores and scores.parent)):
        folder.mkdir(parents=True, exist_ok=True)  # fail now, not after hours of extraction

    from tqdm import tqdm

    from trace_cli.evaluation.against import compare_detectors
    from trace_cli.evaluation.channels import ChannelRates
    from trace_cli.evaluation.clip_rows import score_rows
    from trace_cli.evaluation.protocol import EVALUATION_SCHEMA, evaluate_model
    from trace_cli.features.extraction import Extractor
    from trace_cli.metrics import DCF
    from trace_cli.reporting.spreadsheet import as_csv
    from trace_cli.verdicts.tracer import Tracer

    tracers = [Tracer(load_model(model, device, precision), scorer=scorer) for model in models]
    if others and any(tracer.model.assumes_synthetic for tracer in tracers):
        raise UsageError("A model that assumes synthetic input detects nothing. Leave out --against.")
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
            beside = others if condition == "clean" else []
            if beside:
                result["against"] = [compare_detectors(outcomes, other) for other in beside]
            results.append({"model": model, **result})
            rates.add(condition, outcomes)
            if scores:
                copy = {"model": model, "condition": condition}
                rows += [{**copy, **row} for row in score_rows(clips, outcomes.findings, beside)]
            if plots:
                from trace_cli.evaluation.plots import plot_against, plot_all

                names = [f"{number}-{Path(model).name}"] * (len(models) > 1) + [condition] * (
                    len(conditions) > 1
                )
                folder = plots.joinpath(*(re.sub(r"[^\w+-]", "-", n) for n in names))
                plot_all(folder, outcomes, tracer, title)
                for place, other in enumerate(beside, 1):
                    plot_against(folder / f"det-against-{place}.png", outcomes, other, title)
    if scores:
        with written_atomically(scores) as draft:
            draft.write_bytes(as_csv(rows, marked=False).encode())
    if save_rates and (lost := rates.save(save_rates, results[0], split)):
        warn(f"The earlier metrics.json did not name this model, so these were not kept: {', '.join(lost)}.")
    if as_json:
        run = {"schema": EVALUATION_SCHEMA, "version": __version__, "corpora": list(map(str, corpora))}
        emit(json.dumps({**run, "split": split, "dcf": DCF, "results": results}, indent=1, allow_nan=False))
    else:
        _print_tables(results, details)


def _score_files(paths: list[Path], higher: list[Direction], columns: list[str]) -> list[ScoreFile]:
    from trace_cli.evaluation.score_file import ScoreFile

    if paths and not higher:
        raise UsageError(
            "Say what a higher score means in --against: --higher human, as in ASVspoof's score files, "
            "or --higher synthetic."
        )
    for option, values in (("--higher", higher), ("--against-column", columns)):
        if values and (not paths or len(values) not in (1, len(paths))):
            raise UsageError(f"{option} describes --against FILE. Give it once, or once for each file.")
    return list(map(ScoreFile, paths, cycle(higher), cycle(columns or [""])))


def _check_scores_path(path: Path, against: list[Path]) -> None:
    """Earlier scores may be replaced, but a slip must not cost a manifest or a recording."""
    if path.exists() and any(map(path.samefile, against)):
        raise UsageError(f"{path} is also given to --against. Give --scores a new name.")
    header = b'"model","condition","path",'
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(header)) in (header, b""):
                return
    if path.exists():
        raise UsageError(f"{path} exists, and is not a file of scores. Give --scores a new name.")


def _print_tables(results: list[dict[str, Any]], details: bool) -> None:
    from rich.console import Console

    from trace_cli.reporting.metric_tables import LEGEND, against_tables, comparison_tables, detail_tables

    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, 140)
    for result in results if details or len(results) == 1 else ():
        console.print(*detail_tables(result))
    if len(results) > 1:
        console.print(*comparison_tables(results, console.width))
    for table in (table for result in results for table in against_tables(result)):
        console.print(table)
    console.print(LEGEND, markup=False)
