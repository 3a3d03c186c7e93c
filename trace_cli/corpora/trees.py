"""A folder of audio for each source."""

from pathlib import Path

from trace_cli.audio.finding import Found, find_recordings
from trace_cli.corpora.clip import SPLIT_NAMES, Clip, Split, kind_by_name
from trace_cli.corpora.splitting import split_automatically
from trace_cli.errors import TraceError

AUGMENTATION_FOLDERS = ("noise", "rir")


def read_folders(path: Path) -> list[Clip] | None:
    """`SOURCE/[GROUP/]file`, split automatically; or `SPLIT/SOURCE/[GROUP/]file`, split as it lies."""
    if not path.is_dir():
        return None
    folders = _subfolders(path)
    splits = {folder: SPLIT_NAMES[name] for folder in folders if (name := folder.name.lower()) in SPLIT_NAMES}
    if not splits:
        return split_automatically(_clips(path, "train"), path)
    if strays := [folder for folder in folders if folder not in splits and audio_files(folder)]:
        raise TraceError(f"{strays[0]} holds audio outside the split folders. Move it into one of them.")
    return [clip for folder, split in splits.items() for clip in _clips(folder, split)]


def _clips(root: Path, split: Split) -> list[Clip]:
    clips = []
    for folder in _subfolders(root):
        for file in audio_files(folder):
            group, *below = file.relative_to(folder).parts
            kind = kind_by_name(folder.name)
            clips.append(Clip(file, folder.name, kind, split, group=group if below else None))
    return clips


def _subfolders(path: Path) -> list[Path]:
    names = (folder for folder in sorted(path.iterdir()) if folder.name not in AUGMENTATION_FOLDERS)
    return [folder for folder in names if folder.is_dir() and not folder.name.startswith((".", "__"))]


def audio_files(folder: Path) -> list[Path]:
    found = find_recordings([folder] if folder.is_dir() else [])
    return [each.path for each in found if isinstance(each, Found)]
