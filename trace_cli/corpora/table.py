"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from trace_cli.errors import TraceError

DELIMITERS = ",;\t|"
TITLE_ROWS = 20
_OPENING_CHARACTERS = 8192


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise TraceError(f'{path} is not UTF-8 text. Save it again as "CSV UTF-8".')
    return text


def first_line(path: Path) -> str:
    """The first that is not blank, to tell a format by. Any file has one."""
    return _opening(path).strip().partition("\n")[0]


def has_columns(path: Path, required: Collection[str]) -> bool:
    return _header(_opening(path), required) is not None


def read_table(path: Path, required: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and cells, by lower-case column name."""
    text = read_text(path)
    if not (found := _header(text, required)):
        raise TraceError(f"{path} needs a header row with the columns {' and '.join(required)}.")
    delimiter, start, header = found
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise TraceError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in islice(reader, start, None):
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells[0].startswith("# ") or column_name(cells[0]) == header[0] != "":
                continue
            if any(cells[len(header) :]) or len(cells) <= max(map(header.index, required)):
                raise TraceError(
                    f"{path}, line {reader.line_num}: {len(cells)} cells under {len(header)} columns. "
                    f"Remove the line, or put quotes around any value that holds {delimiter!r}."
                )
            yield reader.line_num, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise TraceError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from error


def choice[T](row: Mapping[str, str], column: str, names: Mapping[str, T], place: str) -> T:
    value = row.get(column, "")
    if value.lower() not in names:
        choices = ", ".join(map(str, dict.fromkeys(names.values())))
        raise TraceError(f"{place}: the {column} is {value!r}. Use one of: {choices}.")
    return names[value.lower()]


def column_name(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return "licence" if name == "license" else name


def _header(text: str, required: Collection[str]) -> tuple[str, int, list[str]] | None:
    """The first row that holds the required columns: its delimiter, the rows up to it, and its names."""
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            for count, row in enumerate(islice(reader, TITLE_ROWS), 1):
                if set(required) <= set(names := list(map(column_name, row))):
                    return delimiter, count, names
    return None


def _opening(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_OPENING_CHARACTERS)
