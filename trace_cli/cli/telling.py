"""Output that enroll, calibrate, sources, compare and cluster share."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from trace_cli.cli.stages import stage_bars, warn
from trace_cli.reporting.text import counted as counted
from trace_cli.reporting.text import printable
from trace_cli.writing import writing_to

if TYPE_CHECKING:
    from trace_cli.library.excerpts import LeftOut

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]


def emit(text: str, end: str = "\n") -> None:
    """To standard output, as it is."""
    try:
        with writing_to("standard output"):
            print(text, end=end, flush=True)
    except OSError:
        # Python would try what is buffered again at exit, and report that failure too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def show(text: str = "") -> None:
    """A line of the result."""
    emit(printable(text))


def tell(text: str) -> None:
    """A message beside the result."""
    typer.echo(printable(text), err=True)


def show_json(value: object) -> None:
    emit(json.dumps(value, default=str, allow_nan=False))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned and never cut, so that a name or a hash can be copied from it. None is a dash."""
    from rich.cells import cell_len

    lines = [headings, *([printable("-" if cell is None else cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        emit("  ".join(cells).rstrip())


def conclude(warnings: Iterable[str], left_out: Sequence[LeftOut] = ()) -> None:
    """Exits with 1 if a file could not be read."""
    for entry in left_out:
        tell(f"{'Error' if entry.failed else 'Left out'}: {entry.path}: {entry.message}")
    for warning in warnings:
        warn(warning)
    if any(entry.failed for entry in left_out):
        raise typer.Exit(1)


@contextmanager
def clip_progress() -> Iterator[Callable[[int, int], None] | None]:
    """A bar, on a terminal."""
    with stage_bars() as advance:
        yield partial(advance, "Embedding clips") if sys.stderr.isatty() else None
