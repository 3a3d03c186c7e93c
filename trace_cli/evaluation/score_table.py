"""The ids and the scores in another detector's file, whatever its delimiter and its other columns."""

import csv
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from trace_cli.corpora.clip import label_or_none
from trace_cli.corpora.splitting import some
from trace_cli.corpora.table import DELIMITERS, TITLE_ROWS, column_name, read_text
from trace_cli.errors import TraceError, UsageError

_ID_NAMES = {"file", "filename", "file_name", "path", "filepath", "file_path", "utt", "utt_id", "trial"}
_SAMPLE_LINES = 2000

_Lines = list[tuple[int, str]]  # each with its number
_Row = tuple[int, list[str]]
_Splitter = Callable[[_Lines], Iterator[_Row]]


class Entry(NamedTuple):
    line: int
    id: str
    score: float  # NaN where the detector gave none


@dataclass(frozen=True)
class _Table:
    header: list[str]  # empty if there is none
    rows: list[_Row]  # each with `width` cells or more
    width: int
    named: dict[int, set[str]]  # the cells that may name a clip, in each column that may hold the ids

    def title(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else str(column + 1)

    def counts_rows(self, column: int) -> bool:
        """As pandas writes them: with no title, or in order."""
        cells = [row[column] for _, row in self.rows]
        if len(cells) < 3 or not all(map(str.isdecimal, cells)):
            return False
        untitled = bool(self.header) and not self.header[column]
        return untitled or any(cells == [str(i + first) for i in range(len(cells))] for first in (0, 1))


def read_scores(path: Path, may_name: Callable[[str], bool], column: str = "") -> tuple[list[Entry], str]:
    """The entries, and the title of the scores' column. `may_name` says whether a cell may be a clip's id."""
    numbered = enumerate(read_text(path).splitlines(), 1)
    lines = [(number, line) for number, line in numbered if line.strip() and not line.startswith("# ")]
    tables = [table for split in _splitters() if (table := _table(lines, split, may_name))]
    if not tables:
        raise TraceError(
            f"{path} has no line with both a clip of this corpus and a score. Each needs a clip's file name "
            f"and a number. It begins: {lines[0][1][:100] if lines else ''!r}."
        )
    table = max(tables, key=lambda table: max(map(len, table.named.values())))
    ids = _id_column(table)
    scores = _given_column(path, table, ids, column) if column else _score_column(path, table, ids)
    return list(_entries(path, table, ids, scores)), table.title(scores)


def _splitters() -> list[_Splitter]:
    def delimited(delimiter: str, lines: _Lines) -> Iterator[_Row]:
        texts = (f"{' '.join(line.split()) if delimiter == ' ' else line}\n" for _, line in lines)
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
        return ((lines[reader.line_num - 1][0], row) for row in reader)

    def at_last_space(lines: _Lines) -> Iterator[_Row]:
        """For names that hold spaces."""
        return ((number, line.rsplit(None, 1)) for number, line in lines)

    return [*(partial(delimited, delimiter) for delimiter in DELIMITERS + " "), at_last_space]


def _rows(lines: _Lines, split: _Splitter) -> list[_Row]:
    """Without empty cells at their ends. There are none if the quotes make no sense, split this way."""
    rows = []
    try:
        for number, cells in split(lines):
            row = [cell.strip() for cell in cells]
            while row and not row[-1]:
                row.pop()
            rows += [(number, row)] if row else []
    except csv.Error:
        return []
    return rows


def _table(lines: _Lines, split: _Splitter, may_name: Callable[[str], bool]) -> _Table | None:
    """None if, split this way, the lines hold no numbers or no clips."""
    sample = _rows(lines[:_SAMPLE_LINES], split)
    if not (widths := Counter(len(row) for _, row in sample if len(row) > 1 and _has_number(row))):
        return None
    width, rows = widths.most_common(1)[0][0], _rows(lines, split)
    start, header = 0, []
    for at, (_, row) in enumerate(takewhile(lambda row: not any(map(may_name, row[1])), rows[:TITLE_ROWS])):
        if len(row) >= width and all(row[1:width]) and not _has_number(row):
            start, header = at + 1, row
    width = max(width, len(header))
    rows = [(number, row + [""] * (width - len(row))) for number, row in rows[start:]]
    columns = [i for i, name in enumerate(header) if column_name(name) in _ID_NAMES] or range(width)
    named = {i: found for i in columns if (found := set(filter(may_name, {row[i] for _, row in rows})))}
    return _Table(header, rows, width, named) if named else None


def _id_column(table: _Table) -> int:
    """Where files are named by numbers, a row's number or a label of 0 or 1 may pass for a name."""

    def fitness(column: int) -> tuple[bool, bool, int]:
        named = table.named[column]
        whole = all(row[column].isdecimal() for _, row in table.rows)
        numbers_files = whole and len(named) > 2 and not table.counts_rows(column)
        return not all(map(str.isdecimal, named)), numbers_files, len(named)

    return max(table.named, key=fitness)


def _given_column(path: Path, table: _Table, ids: int, given: str) -> int:
    columns = [i for i in range(table.width) if i != ids]
    chosen = [i for i in columns if column_name(given) in (column_name(table.title(i)), str(i + 1))]
    if len(chosen) != 1:
        titles = some(list(map(table.title, columns)), 20)
        raise UsageError(f"{path} has no single column {given} of scores. It has: {titles}.")
    return chosen[0]


def _score_column(path: Path, table: _Table, ids: int) -> int:
    """The only one that can hold scores. A title is not trusted: `score` may be of something else."""
    numbers = {}
    for column in (i for i in range(table.width) if i != ids and not table.counts_rows(i)):
        values = [_number(row[column]) for _, row in table.rows if row[ids] in table.named[ids]]
        if found := {value for value in values if value is not None and not math.isnan(value)}:
            numbers[column] = found
    if any(not value.is_integer() for found in numbers.values() for value in found):
        numbers = {column: found for column, found in numbers.items() if not found <= {0, 1}}  # labels
    if not numbers:
        raise TraceError(
            f"{path} has no column of scores beside the clips' names. A score is a plain number."
        )
    if len(numbers) > 1:
        titles = some(list(map(table.title, numbers)), 20)
        raise UsageError(f"{path} has numbers in the columns {titles}. Choose one with --against-column.")
    return next(iter(numbers))


def _entries(path: Path, table: _Table, ids: int, scores: int) -> Iterator[Entry]:
    """Titles and totals, which have no score and name no clip, are passed over."""
    pointed = any("." in row[scores] for _, row in table.rows if row[ids] in table.named[ids])
    for line, row in table.rows:
        cell, named = row[scores], row[ids] in table.named[ids]
        # Beside decimal points, a comma is something else.
        score = None if pointed and "," in cell else _number(cell)
        if named and len(row) > table.width:
            raise TraceError(
                f"{path}, line {line}: {len(row)} cells, where others have {table.width}. Mend it."
            )
        if named and score is None:
            raise TraceError(f"{path}, line {line}: the score {cell!r} is not a plain number. Mend it.")
        if score is not None and (named or not math.isnan(score)):
            yield Entry(line, row[ids], score)


def _number(cell: str) -> float | None:
    """NaN for the ways in which tables say that there is none."""
    if label_or_none(cell) in (None, "None"):
        return math.nan
    try:
        value = float(cell.removesuffix("%").replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return None
    return None if "_" in cell else value / 100 if cell.endswith("%") else value


def _has_number(cells: list[str]) -> bool:
    return any(value is not None and not math.isnan(value) for value in map(_number, cells))
