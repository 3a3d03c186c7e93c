"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from trace_cli.errors import TraceError

_TITLE_ROWS = 20


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise TraceError(f'{path} is not UTF-8 text. Save it again as "CSV UTF-8".')
    return text


def read_table(path: Path, required: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and cells, by lower-case column name.

    The header is the first row that holds the required columns, which also settles the delimiter.
    """
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            names = ([_column(cell) for cell in row] for row in islice(reader, _TITLE_ROWS))
            if (header := next((row for row in names if set(required) <= set(row)), None)) is None:
                continue
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise TraceError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
            for row in reader:
                cells = [cell.strip() for cell in row]
                if not any(cells) or cells[0].startswith("# ") or _column(cells[0]) == header[0] != "":
                    continue
                if any(cells[len(header) :]) or len(cells) <= max(map(header.index, required)):
                    raise TraceError(
                        f"{path}, line {reader.line_num}: {len(cells)} cells under {len(header)} columns. "
                        f"Remove the line, or put quotes around any value that holds {delimiter!r}."
                    )
                yield reader.line_num, dict(zip(header, cells, strict=False))
            return
        except csv.Error as error:
            raise TraceError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from error
    raise TraceError(f"{path} needs a header row with the columns {' and '.join(required)}.")


def _column(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return "licence" if name == "license" else name
