"""MLAAD: the source-tracing protocol of Müller et al., with factor labels from its `meta.csv` files."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from trace_cli.corpora.clip import SPLIT_NAMES, Clip, label_or_none
from trace_cli.corpora.splitting import split_automatically
from trace_cli.corpora.table import first_line, read_table
from trace_cli.errors import TraceError

_COLUMNS = ("path", "model_name")


def read_mlaad(path: Path) -> list[Clip] | None:
    """One protocol file, the protocol's folder, or the folder that holds `fake/`. Repeated rows are kept."""
    protocol = _protocol_files(path)
    start = (protocol[0].parent if protocol else path).absolute()
    root = next((folder for folder in (start, *start.parents[:2]) if (folder / "fake").is_dir()), start)
    if protocol:
        return _described([clip for file in protocol for clip in _protocol_clips(file, root)])
    clips = [
        Clip(meta.parent / Path(row["path"]).name, row["model_name"], "synthetic", "train")
        for meta in sorted(path.glob("fake/*/*/meta.csv"))
        for row in _meta_rows(meta)
    ]
    return split_automatically(_described(clips), path) if clips else None


def _protocol_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if _is_protocol(path) else []
    for folder in (path, *sorted(path.iterdir())) if (path / "fake").is_dir() else (path,):
        files = [folder / f"{split}.csv" for split in ("train", "dev", "eval")]
        if found := [file for file in files if file.is_file() and _is_protocol(file)]:
            return found
    return []


def _is_protocol(file: Path) -> bool:
    header = first_line(file)
    return "model_name" in header and "source" not in header


def _protocol_clips(file: Path, root: Path) -> Iterator[Clip]:
    name = file.stem.partition("___")[0]
    if name not in SPLIT_NAMES:
        raise TraceError(f"{file} does not say which split it is. Name it train.csv, dev.csv or eval.csv.")
    subsets = {
        row["path"]: fine.stem.partition("___")[2].replace("___", ", ").replace("_", " ")
        for fine in sorted(file.parent.glob(f"fine/{name}___*.csv"))
        for _, row in read_table(fine, _COLUMNS)
    }
    for _, row in read_table(file, _COLUMNS):
        path, split = root / row["path"], SPLIT_NAMES[name]
        yield Clip(path, row["model_name"], "synthetic", split, subset=subsets.get(row["path"]))


def _meta_rows(meta: Path) -> Iterator[dict[str, str]]:
    """Nothing is quoted, so a transcript's quotes mean nothing, and its line breaks leave stubs of rows."""
    header, *lines = meta.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    columns = header.strip().split("|")
    rows = (dict(zip(columns, map(str.strip, line.split("|")), strict=False)) for line in lines)
    return (row for row in rows if all(row.get(column) for column in _COLUMNS))


def _described(clips: list[Clip]) -> list[Clip]:
    """A source has one architecture and one dataset: those that most of its rows give."""
    rows = {
        (folder, Path(row["path"]).name): row
        for folder in {clip.path.parent for clip in clips}
        if (folder / "meta.csv").is_file()
        for row in _meta_rows(folder / "meta.csv")
    }
    metas = [rows.get((clip.path.parent, clip.path.name), {}) for clip in clips]
    votes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for clip, meta in zip(clips, metas, strict=True):
        for column in ("architecture", "training_data"):
            if label := label_or_none(meta.get(column, "").lower()):
                votes[clip.source, column][label] += 1
    labels = {key: counts.most_common(1)[0][0] for key, counts in votes.items()}
    return [
        replace(
            clip,
            architecture=labels.get((clip.source, "architecture")),
            dataset=labels.get((clip.source, "training_data")),
            language=clip.path.parent.parent.name,
            origin=meta.get("original_file"),
        )
        for clip, meta in zip(clips, metas, strict=True)
    ]
