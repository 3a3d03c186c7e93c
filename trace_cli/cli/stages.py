"""What `extract` and `train` share: options, progress bars and warnings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from trace_cli.reporting.text import printable

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe. May be repeated."),
]
NoiseOption = Annotated[
    Path | None,
    typer.Option("--noise", help="Folder of noises. Default: noise/ beside the manifest, else generated."),
]
RoomsOption = Annotated[
    Path | None,
    typer.Option("--rooms", help="Folder of room responses. Default: rir/ beside it, else generated."),
]
CacheOption = Annotated[
    Path | None,
    typer.Option(
        "--cache",
        envvar="TRACECLI_FEATURES",
        file_okay=False,
        help="Folder of cached features. Default: your cache folder.",
    ),
]
SkipMissingOption = Annotated[
    bool, typer.Option("--skip-missing", help="Go on without audio files that are missing.")
]


def warn(message: str) -> None:
    typer.echo(f"Warning: {printable(message)}", err=True)


@contextmanager
def stage_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A progress hook that shows a bar for each stage, or off a terminal a line as each begins."""
    from tqdm import tqdm

    bar: Any = None
    shown, last = None, 0

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal bar, shown, last
        if shown != (stage, total) or done < last:
            if bar is not None:
                bar.close()
            bar, shown = tqdm(desc=stage, total=total, initial=done, disable=None), (stage, total)
            if bar.disable:
                typer.echo(f"{stage}: {done} of {total}", err=True)
        bar.update(done - bar.n)
        last = done
        if done == total:
            bar.close()

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
