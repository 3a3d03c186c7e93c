"""M-AILABS, the human speech that MLAAD's texts come from."""

from collections.abc import Sequence
from pathlib import Path

from trace_cli.corpora.clip import Clip
from trace_cli.corpora.splitting import split_automatically

SOURCE = "human-m-ailabs"


def read_mailabs(path: Path) -> list[Clip] | None:
    """`<locale>/by_book/<gender>/<reader>/<book>/wavs/`, or one locale of it. A reader stays in one split."""
    locales = [path] if _is_locale(path) else sorted(path.glob("[a-z][a-z]_[A-Z][A-Z]"))
    if not any(map(_is_locale, locales)):
        return None
    clips = []
    for locale in locales:
        for file in sorted(locale.glob("**/wavs/[!.]*.wav")):  # the archives are full of macOS's ._ files
            book, reader = file.parents[1].name, file.parents[2].name
            group = book if reader == "mix" else reader
            language = locale.absolute().name[:2]
            clips.append(Clip(file, SOURCE, "human", "train", None, "m-ailabs", language, group))
    return split_automatically(clips, path)


def _is_locale(folder: Path) -> bool:
    """French has no `by_book`: its genders lie in the locale's own folder."""
    return (folder / "by_book").is_dir() or any(folder.glob("*male/*/*/wavs"))


def keep_originals(clips: Sequence[Clip]) -> list[Clip]:
    """Beside MLAAD, keep just the recordings that its rows name: all 1,000 hours would swamp it."""
    named = {Path(clip.origin).name for clip in clips if clip.origin and clip.kind == "synthetic"}
    if not any(clip.source == SOURCE and clip.path.name in named for clip in clips):
        return list(clips)
    return [clip for clip in clips if clip.source != SOURCE or clip.path.name in named]
