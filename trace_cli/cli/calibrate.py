"""`tracecli calibrate`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, LibraryOption, ModelOption, PrecisionOption, ScorerOption
from trace_cli.cli.telling import (
    JsonOption,
    clip_progress,
    conclude,
    counted,
    show,
    show_json,
    show_table,
    tell,
)
from trace_cli.errors import UsageError

if TYPE_CHECKING:
    from trace_cli.library.calibration import Calibrated
    from trace_cli.verdicts.operating import Operating

_RATES = {
    "false_naming": "unknown clips at or above τ (false naming)",
    "known_accepted": "known clips at or above τ (TPR)",
    "known_named": "known clips given the right name",
    "human_false_alarm": "people called synthetic (false alarm)",
    "false_clearance": "synthetic clips called human (false clearance)",
    "inconclusive": "clips left inconclusive",
}


def calibrate(
    scorer: ScorerOption = None,
    dev: Annotated[
        Path | None,
        typer.Option("--dev", metavar="MANIFEST", help="Your labelled clips. Default: the model's."),
    ] = None,
    false_naming: Annotated[
        float | None, typer.Option("--false-naming", help="Share of unknown clips named. Default: 0.05.")
    ] = None,
    tpr: Annotated[
        float | None, typer.Option("--tpr", help="Instead: share of known clips accepted.")
    ] = None,
    equal_error: Annotated[
        bool, typer.Option("--equal-error", help="Instead: make both errors equal.")
    ] = False,
    human_false_alarm: Annotated[
        float | None,
        typer.Option("--human-false-alarm", help="Share of people called synthetic. Default: 0.01."),
    ] = None,
    false_clearance: Annotated[
        float | None,
        typer.Option("--false-clearance", help="Share of synthesis called human. Default: 0.05."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            "--plot", metavar="DIR", file_okay=False, help="Draw score distributions and DET curves."
        ),
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Forget this model's calibrations, or only that of --scorer.")
    ] = False,
    as_json: JsonOption = False,
    model: ModelOption = "default",
    library: LibraryOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Set the thresholds, and the scorer that later scans use.

    \b
    Examples:
      tracecli calibrate --scorer sme
      tracecli calibrate --false-naming 0.02 --plot plots
      tracecli calibrate --dev my_calls.csv --human-false-alarm 0.005
      tracecli calibrate --reset
    """
    if (false_naming is not None) + (tpr is not None) + equal_error > 1:
        raise UsageError("--false-naming, --tpr and --equal-error each set τ. Give one of them.")
    rates = {
        "rate": false_naming if tpr is None else tpr,
        "human_false_alarm": human_false_alarm,
        "false_clearance": false_clearance,
    }
    asked = {name: rate for name, rate in rates.items() if rate is not None}
    if reset:
        if asked or equal_error or dev or plot:
            raise UsageError("--reset takes no targets, --dev or --plot. Calibrate in a second command.")
        return _reset(model, scorer, library)

    from trace_cli.library import calibration
    from trace_cli.verdicts.thresholds import Targets

    naming = Targets("tpr" if tpr is not None else "equal_error" if equal_error else "false_naming")
    if plot:
        plot.mkdir(parents=True, exist_ok=True)  # fail before anything is changed
    loaded = load_model(model, device, precision, encoder=dev is not None)
    with clip_progress() as progress:
        targets = replace(naming, **asked)  # type: ignore[arg-type]
        done = calibration.calibrate(scorer, targets, dev, model=loaded, library=library, progress=progress)
    if as_json:
        show_json({name: asdict(getattr(done, name)) for name in ("targets", "before", "after")})
    else:
        _show(done)
    if plot:
        from trace_cli.evaluation.dev_plots import plot_dev

        plot_dev(plot, done.tracer)
        tell(f"Plots: {plot}")
    tell(f"Scans with this model now use {done.after.scorer}; --reset undoes it. Library: {done.library}")
    conclude(done.warnings)


def _reset(model: str, scorer: str | None, library: Path | None) -> None:
    from trace_cli.bundled import model_folder, model_sha256, replaced_models
    from trace_cli.library.store import Library

    folder = model_folder(model)
    releases = [model_sha256(folder), *replaced_models(folder)]
    with Library.at(library).writing(create=False) as store:
        removed = sum(store.remove_calibrations(digest, scorer) for digest in releases)
        latest = store.contents().calibration(releases)
    now = f"the calibrated {latest.scorer}" if latest else "the model's own scorer and targets"
    show(f"Removed {counted(removed, 'calibration')}. Scans use {now}.")


def _show(done: Calibrated) -> None:
    before, after = done.before, done.after
    rows = [["scorer", before.scorer, after.scorer, ""]]
    limits = {"τ, to name a source": "source"}
    if not done.tracer.model.assumes_synthetic:
        limits |= {"synthetic score to call synthetic": "synthetic", "synthetic score to call human": "human"}
    for label, key in limits.items():
        rows.append([label, *(f"{getattr(point.thresholds, key):.6g}" for point in (before, after)), ""])
    for key, rate in after.rates.items():
        rows.append([_RATES[key], _rate(before, key), _rate(after, key), f"{rate.clips:,}"])
    show_table(["", "before", "after", "clips"], rows)
    show("Rates are on the dev data that set the thresholds, with 95% intervals.")


def _rate(point: Operating, key: str) -> str:
    rate = point.rates[key]
    return f"{rate.value:.1%} ({100 * rate.low:.1f} to {100 * rate.high:.1f})"
