"""A CSV manifest: one row for each clip."""

from pathlib import Path

from trace_cli.corpora.clip import FACTORS, KIND_NAMES, SPLIT_NAMES, Clip, kind_by_name, label_or_none
from trace_cli.corpora.splitting import split_automatically
from trace_cli.corpora.table import choice, has_columns, read_table
from trace_cli.errors import TraceError

_COLUMNS = ("path", "source")
_LABELS = (*FACTORS, "language", "group", "licence", "origin", "kin_of", "subset", "edit")


def read_manifest(path: Path) -> list[Clip] | None:
    """A file, or a folder that holds `manifest.csv`. Its paths are relative to the manifest."""
    if path.is_dir() and not (path := path / "manifest.csv").is_file():
        return None
    if path.name != "manifest.csv" and not has_columns(path, _COLUMNS):
        return None
    rows = list(read_table(path, _COLUMNS))
    has_kinds, has_splits = (any(row.get(column) for _, row in rows) for column in ("kind", "split"))
    clips = []
    for line, row in rows:
        place = f"{path}, line {line}"
        if empty := [column for column in _COLUMNS if not row[column]]:
            raise TraceError(f"{place}: the {empty[0]} is empty. Fill it in, or remove the line.")
        clips.append(
            Clip(
                path.parent / row["path"].replace("\\", "/"),
                row["source"],
                choice(row, "kind", KIND_NAMES, place) if has_kinds else kind_by_name(row["source"]),
                choice(row, "split", SPLIT_NAMES, place) if has_splits else "train",
                **{column: label_or_none(row.get(column, "")) for column in _LABELS},
            )
        )
    return clips if has_splits else split_automatically(clips, path.parent)
