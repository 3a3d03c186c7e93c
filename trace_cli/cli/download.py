"""`tracecli download`, and the progress bar of the download that a first run starts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from trace_cli.features import weights
from trace_cli.reporting.text import printable


def download(
    to: Annotated[
        Path | None,
        typer.Option("--to", file_okay=False, help="A folder to fill. Default: the one that scans read."),
    ] = None,
    layers: Annotated[
        int, typer.Option("--layers", min=1, max=weights.MAX_LAYERS, help="How many encoder layers.")
    ] = weights.DEFAULT_LAYERS,
) -> None:
    """Fetch the speech encoder ahead of time, or for a machine with no network.

    Files already there are checked, and fetched again only if damaged.

    \b
    Examples:
      tracecli download
      tracecli download --to /media/usb/encoder
      TRACECLI_ENCODER=/media/usb/encoder tracecli scan ./suspect_audio
    """
    folder = to or weights.encoder_folder()
    with _progress_bar() as progress:
        fetched = weights.download_encoder(folder, layers, progress)
    state = f"Fetched {fetched / 1e6:.0f} MB" if fetched else "Nothing to fetch"
    typer.echo(f"{state}; the encoder in {printable(str(folder))} matches its pinned hashes.", err=True)
    if folder != weights.encoder_folder():
        typer.echo("To use it, set TRACECLI_ENCODER to that folder, or to a copy of it.", err=True)


def fetch_encoder(layers: int = weights.DEFAULT_LAYERS) -> None:
    """For commands about to load the encoder: fetch it if it is missing, and show that happening."""
    with _progress_bar() as progress:
        weights.ensure_encoder(layers, progress)


@contextmanager
def _progress_bar() -> Iterator[weights.Progress]:
    """A hook that shows nothing until bytes arrive."""
    with ExitStack() as stack:
        bar = None

        def advance(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                from tqdm import tqdm

                typer.echo(f"Downloading the speech encoder, once ({total / 1e6:.0f} MB).", err=True)
                bar = stack.enter_context(tqdm(total=total, unit="B", unit_scale=True, disable=None))
            bar.update(done - bar.n)

        yield advance
