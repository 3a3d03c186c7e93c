"""Loading a model for a command, with a progress bar if its encoder has yet to be fetched."""

from pathlib import Path
from typing import TYPE_CHECKING

from trace_cli.cli.download import fetch_encoder
from trace_cli.cli.telling import clip_progress

if TYPE_CHECKING:
    from trace_cli.features.branches import BranchSettings
    from trace_cli.library.opening import Tracing
    from trace_cli.model.folder import Model


def load_model(name: str | Path, device: str, precision: str, encoder: bool = True) -> Model:
    """`encoder` is false for a command that will read no audio."""
    from trace_cli.model.folder import Model

    model = Model.load(name, device, precision)
    if encoder:
        fetch_encoders(model.settings.branches)
    return model


def load_tracing(
    model: Path, library: Path | None, scorer: str | None, device: str, precision: str, encoder: bool = True
) -> Tracing:
    from trace_cli.library.opening import open_tracing

    loaded = load_model(model, device, precision, encoder)
    with clip_progress() as progress:
        return open_tracing(loaded, library, scorer, progress=progress)


def fetch_encoders(branches: BranchSettings) -> None:
    for branch in branches.values():
        if branch.get("kind") == "w2vbert":
            from trace_cli.features.w2vbert import DEFAULT_TAPS, layers_for

            fetch_encoder(layers_for(branch.get("taps", DEFAULT_TAPS)))
