"""`tracecli compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, LibraryOption, ModelOption, PrecisionOption
from trace_cli.cli.telling import JsonOption, clip_progress, conclude, counted, show, show_json

if TYPE_CHECKING:
    from trace_cli.linking.comparison import Comparison, Ratio

_NEUTRAL = 0.3  # a ratio within 2 of 1


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="A file, or a folder or archive of one source.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    as_json: JsonOption = False,
    model: ModelOption = "default",
    library: LibraryOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Weigh whether two recordings come from the same synthesis system.

    Gives likelihood ratios for the source and for each factor. It compares systems, never speakers, and
    abstains when a side is human.

    \b
    Examples:
      tracecli compare call.wav note.m4a
      tracecli compare campaign_a campaign_b --json
    """
    from trace_cli.linking import comparison

    loaded = load_model(model, device, precision)
    with clip_progress() as progress:
        done = comparison.compare(a, b, model=loaded, library=library, progress=progress)
    if as_json:
        show_json({"schema": 1, **asdict(done)})
    else:
        _show(done)
    conclude(done.warnings, done.left_out)


def _show(done: Comparison) -> None:
    for name, side in (("A", done.a), ("B", done.b)):
        files = counted(side.compared + side.human, "file")
        show(f"{name}: {side.path} ({files}: {side.synthetic:,} shown synthetic, {side.human:,} human)")
    show()
    if done.source is None:
        show(f"No ratio: {done.reason}")
    for question, ratio in {"source": done.source, **done.factors}.items() if done.source else ():
        if ratio is None:
            show(
                f"{question.capitalize()}: no ratio. The model's dev data has too few sources that share one."
            )
        else:
            _show_ratio(question, ratio)
    show()
    show(done.scope)


def _show_ratio(question: str, ratio: Ratio) -> None:
    size = abs(ratio.log10_lr)
    limit = (
        "the most that the calibration data can support"
        if size >= ratio.bound
        else f"bound ±{ratio.bound:.1f}"
    )
    show(f"{question.capitalize()}: log10 LR {ratio.log10_lr:+.2f} ({limit})")
    show(f"  H1: {ratio.same}. H2: {ratio.different}.")
    likelier, other = ("H1", "H2") if ratio.log10_lr > 0 else ("H2", "H1")
    if size < _NEUTRAL:
        show("  The audio is about as probable under either.")
    else:
        times = float(f"{10**size:.2g}")
        show(f"  The audio is about {times:,g} times as probable under {likelier} as under {other}.")
