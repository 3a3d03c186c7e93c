"""`tracecli embed`."""

from pathlib import Path
from typing import Annotated

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, ModelOption, PrecisionOption
from trace_cli.cli.telling import clip_progress, conclude, counted, tell
from trace_cli.errors import TraceError


def embed(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files, folders or archives.")],
    out: Annotated[Path, typer.Option("--out", dir_okay=False, help="The .npz file to write.")],
    windows: Annotated[
        bool, typer.Option("--windows", help="A row for each window of up to 4 s, in place of each file.")
    ] = False,
    model: ModelOption = "default",
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Write the model's embeddings of recordings, for NumPy.

    \b
    Examples:
      tracecli embed clips --out clips.npz
      tracecli embed call.wav --windows --out call.npz
    """
    from trace_cli.evaluation import embeddings

    embeddings.check_embeddings_path(out)
    loaded = load_model(model, device, precision)
    with clip_progress() as progress:
        done = embeddings.embed(paths, model=loaded, windows=windows, progress=progress)
    rows, width = done.embeddings.shape
    if rows:
        done.save(out)
        tell(f"{counted(rows, 'embedding')} of {width:,} numbers in {out}.")
    conclude([], done.left_out)
    if not rows:
        raise TraceError(f"No file had any sound to embed, so {out} was not written.")
