"""Any supported corpus, or several joined, as a list of clips."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from trace_cli.corpora.asvspoof import read_asvspoof
from trace_cli.corpora.asvspoof2021 import read_asvspoof2021
from trace_cli.corpora.clip import Clip
from trace_cli.corpora.in_the_wild import read_in_the_wild
from trace_cli.corpora.mailabs import keep_originals, read_mailabs
from trace_cli.corpora.manifest import read_manifest
from trace_cli.corpora.mlaad import read_mlaad
from trace_cli.corpora.splitting import some
from trace_cli.corpora.table import read_text
from trace_cli.corpora.trees import AUGMENTATION_FOLDERS, audio_files, read_folders
from trace_cli.errors import TraceError, UsageError

# Tried in order; each returns None for what is not its format.
READERS: tuple[Callable[[Path], list[Clip] | None], ...] = (
    read_mlaad,
    read_asvspoof,
    read_manifest,
    read_asvspoof2021,
    read_in_the_wild,
    read_mailabs,
    read_folders,
)


def read_corpus(
    paths: Sequence[Path],
    splits: Collection[str] | None = None,
    on_missing: Callable[[str], None] | None = None,
) -> list[Clip]:
    return choose_clips(list_corpus(paths), splits, on_missing)


def choose_clips(
    listed: Sequence[Clip], splits: Collection[str] | None, on_missing: Callable[[str], None] | None
) -> list[Clip]:
    """The clips of `splits` (None for all), after checking that their files exist.

    Missing files are an error. With `on_missing`, they are described to it and left out instead.
    """
    clips = [clip for clip in listed if splits is None or clip.split in splits]
    if not clips:
        present = ", ".join(sorted({clip.split for clip in listed}))
        raise UsageError(f"The corpus has no clips in {' or '.join(splits or ())}. Its splits: {present}.")
    if not (missing := [clip.path for clip in clips if not clip.path.is_file()]):
        return clips
    message = f"{len(missing):,} of {len(clips):,} audio files are missing: {some(missing)}."
    if on_missing is None or len(missing) == len(clips):
        raise TraceError(f"{message}\nPut the audio there, or correct the paths.")
    on_missing(message)
    absent = set(missing)
    return [clip for clip in clips if clip.path not in absent]


def list_corpus(paths: Sequence[Path]) -> list[Clip]:
    """What the corpora list, whether or not the audio is there. A row that repeats counts once."""
    clips: dict[tuple[Path, str], Clip] = {}
    kinds: dict[str, str] = {}
    for clip in keep_originals([clip for path in paths for clip in _read(Path(path))]):
        if (other := clips.setdefault((clip.path, clip.split), clip).source) != clip.source:
            raise TraceError(f"{clip.path} is listed under both {other} and {clip.source}. Remove one row.")
        if (kind := kinds.setdefault(clip.source, clip.kind)) != clip.kind:
            raise TraceError(f"{clip.source} is both {kind} and {clip.kind}. Give each kind its own source.")
    return list(clips.values())


def _read(path: Path) -> list[Clip]:
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give a CSV manifest, a protocol file or a corpus folder.")
    clips = next((found for reader in READERS if (found := reader(path)) is not None), None)
    if clips is None and path.is_file():
        read_text(path)  # its encoding may be why no reader knew it
    if not clips:
        raise TraceError(
            f"{path} lists no clips. Give a CSV manifest with the columns path and source, a folder of "
            "audio for each source, MLAAD, M-AILABS, the keys of ASVspoof, or In-the-Wild."
        )
    return clips


def augmentation_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The noises and the room responses in `noise/` and `rir/` beside the manifests."""
    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
    noises, rooms = (
        [file for folder in folders for file in audio_files(folder / name)] for name in AUGMENTATION_FOLDERS
    )
    return noises, rooms
