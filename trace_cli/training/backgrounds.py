"""The noises and room responses that degraded copies of a corpus draw on."""

from collections.abc import Sequence
from pathlib import Path

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.finding import Found, find_recordings
from trace_cli.errors import UsageError


def degrader_for(corpora: Sequence[Path], noise: Path | None = None, rooms: Path | None = None) -> Degrader:
    """From the folders given, else `noise/` and `rir/` beside a manifest, else generated."""

    def recordings(given: Path | None, usual: str) -> list[Path]:
        beside = (path.parent / usual for path in corpora if path.is_file())
        folder = given or next((folder for folder in beside if folder.is_dir()), None)
        if folder is None:
            return []
        found = [Path(f.path) for f in find_recordings([folder]) if isinstance(f, Found)]
        if given and not (given.exists() and found):
            raise UsageError(f"There is no audio in {given}. Leave the option out to use generated audio.")
        return found

    return Degrader(recordings(noise, "noise"), recordings(rooms, "rir"))
