"""In-the-Wild (Müller et al., 2022): public figures, and fakes of them by systems that nobody recorded."""

from pathlib import Path

from trace_cli.corpora.clip import KIND_NAMES, Clip
from trace_cli.corpora.table import choice, has_columns, read_table

_COLUMNS = ("file", "speaker", "label")
_RELEASE = "release_in_the_wild"


def read_in_the_wild(path: Path) -> list[Clip] | None:
    """`meta.csv`, or the unpacked corpus. A speaker is only ever a group, so that no model can name one."""
    folder = path / _RELEASE if (path / _RELEASE).is_dir() else path
    meta = folder / "meta.csv" if folder.is_dir() else path
    if not (meta.is_file() and (folder.name == _RELEASE or has_columns(meta, _COLUMNS))):
        return None
    clips = []
    for line, row in read_table(meta, _COLUMNS):
        kind = choice(row, "label", KIND_NAMES, f"{meta}, line {line}")
        source = "in-the-wild-fakes" if kind == "synthetic" else f"{kind}-in-the-wild"
        file = meta.parent / row["file"].replace("\\", "/")
        clips.append(Clip(file, source, kind, "eval", language="en", group=row["speaker"] or None))
    return clips
