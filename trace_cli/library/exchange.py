"""Sources from one library to another. An export is itself a library file."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from trace_cli.errors import TraceError, UsageError
from trace_cli.identity import file_identity
from trace_cli.library.contents import Contents, StoredClip
from trace_cli.library.store import Library, Store
from trace_cli.library.vectors import holds_numbers

_SAMPLES = range(1600, 64_001)  # in a window
_MOST_WINDOWS = 100


def export_sources(
    library: Library, out: Path, names: Sequence[str] = (), with_audio: bool = False
) -> Contents:
    """Write the named sources, or all. Without audio they serve only the models that have embedded them."""
    if out.exists():
        raise UsageError(f"{out} exists. Give a new file name.")
    if not out.parent.is_dir():
        raise UsageError(f"There is no folder {out.parent}. Create it first.")
    with library.reading() as source, tempfile.TemporaryDirectory(dir=out.parent) as folder:
        contents, partial = source.contents(), Library(Path(folder) / "partial")
        if not contents.sources:
            raise TraceError("Nothing is enrolled, so there is nothing to export.")
        with partial.writing() as target:
            for name in names or contents.sources:
                target.add_source(contents.reference(name))
                for clip in contents.clips_of[name]:
                    windows = source.windows(clip.sha256) if with_audio else []
                    target.add_clip(clip, windows, source.profiles(clip.sha256))
            written = target.contents()
        partial.file.replace(out)
    return written


def import_sources(library: Library, file: Path, merge: bool = False) -> tuple[Contents, int]:
    """What the file holds, and how many of its clips were new. All or nothing."""
    if not file.is_file():
        raise UsageError(f"There is no file {file}. Give one written by `tracecli sources export`.")
    if library.file.exists() and file_identity(file) == file_identity(library.file):
        raise UsageError(f"{file} is this library itself.")
    with Library(file).reading() as source:
        contents, added = source.contents(), 0
        if not contents.sources:
            raise TraceError(f"{file} holds no sources. Give a file written by `tracecli sources export`.")
        with library.writing() as target:
            present = target.contents()
            for name, reference in contents.sources.items():
                clips = contents.clips_of[name]
                if (
                    name in present.sources
                    and not merge
                    and not any(c.sha256 in present.clips for c in clips)
                ):
                    raise TraceError(
                        f"{name} is already enrolled from other clips, so nothing was imported. "
                        "If it is the same system, use --merge."
                    )
                target.add_source(reference)
                added += sum(target.add_clip(clip, *_checked(source, clip, file)) for clip in clips)
    return contents, added


def _checked(store: Store, clip: StoredClip, file: Path) -> tuple[list[bytes], dict[str, bytes]]:
    """One bad number in a prototype would spoil every later scan."""
    windows, profiles = store.windows(clip.sha256), store.profiles(clip.sha256)
    sound = (
        all(isinstance(text, str) for text in (clip.sha256, clip.file, *profiles))
        and isinstance(clip.seconds, float)
        and all(map(holds_numbers, (*windows, *profiles.values())))
        and all(len(window) // 4 in _SAMPLES for window in windows)
        and len(windows) <= _MOST_WINDOWS
    )
    if not sound:
        raise TraceError(
            f"{file} is damaged at the clip {clip.file}, so nothing was imported. Export it again."
        )
    return windows, profiles
