"""The `tracecli` entry point."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from trace_cli.errors import TraceError
from trace_cli.reporting.text import printable
from trace_cli.version import __version__

# Each names a module here that holds a function, or a group of commands, of the same name.
COMMANDS = (
    "scan",
    "serve",
    "enroll",
    "calibrate",
    "sources",
    "compare",
    "cluster",
    "embed",
    "report",
    "verify",
    "extract",
    "train",
    "distil",
    "evaluate",
    "download",
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tracecli {__version__}")
        raise typer.Exit


def tracecli(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tell whether a recording is synthetic speech, and which system made it.

    \b
    Examples:
      tracecli scan ./suspect_audio --out verdicts.jsonl
      tracecli enroll new_tts/*.wav
      tracecli calibrate --scorer sme
    """


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(tracecli)
    for name in names:
        command = getattr(import_module(f"trace_cli.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # Without `short_help`, the list of commands cuts a summary off at the margin.
            app.command(name, short_help=command.__doc__.partition("\n")[0])(command)
    return app


def _explained(error: TraceError | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        places = [str(path) for path in (error.filename, error.filename2) if path is not None]
        return ": ".join([*places, f"{error.strerror}."])
    return str(error)


def _skip_last_collection() -> None:
    # Triton, which torch's optimisers import, prints a page about leaks if its objects are not collected.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Otherwise the collector walks torch's objects again and again during its import, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    # A command's start-up pays for its own imports only.
    app = build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    try:
        app(prog_name="tracecli")
    except (TraceError, OSError) as error:
        print("Error:", "\n".join(map(printable, _explained(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, TraceError) else 1)
