"""The noises and room responses that degraded copies of a corpus draw on."""

from collections.abc import Sequence
from pathlib import Path

from trace_cli.audio.degrading import Degrader
from trace_cli.corpora.reading import augmentation_files
from trace_cli.corpora.trees import audio_files
from trace_cli.errors import UsageError


def degrader_for(corpora: Sequence[Path], noise: Path | None = None, rooms: Path | None = None) -> Degrader:
    """From the folders given, else `noise/` and `rir/` beside a manifest, else generated."""
    usual_noises, usual_rooms = augmentation_files(corpora)
    return Degrader(_audio_in(noise) if noise else usual_noises, _audio_in(rooms) if rooms else usual_rooms)


def _audio_in(folder: Path) -> list[Path]:
    if not (files := audio_files(folder)):
        raise UsageError(f"{folder} is not a folder of audio. Leave the option out to use generated audio.")
    return files
