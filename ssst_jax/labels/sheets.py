"""Turns a text file or a workbook into rows of text, and text into safe cells."""

import csv
import datetime
import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import charset_normalizer

from ssst_jax.labels.annotations import check_size
from ssst_jax.runtime.errors import UserError

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx")
check_table_size = check_size
_MAX_COLUMNS = 100
_NUMBER = re.compile(r"[\d:.,]+")

Rows = Iterator[list[str]]


def as_text(cell: str) -> str:
    """Marks a cell that a spreadsheet would run as a formula. `name_key` ignores the mark."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def readings(name: str, content: bytes) -> Iterator[tuple[str, Rows]]:
    """Yields the ways to read a file as rows: each sheet, or each separator, which comes first."""
    if name.lower().endswith(".xlsx"):
        yield from (("", rows) for rows in _sheets(name, content))
        return
    text = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise UserError(f"{name}: this is not a text file. Save it as UTF-8 CSV, or as xlsx.")
    for separator in "\t;,|":
        lines = io.StringIO(str(text), newline="")
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        yield separator, _closed_quotes(name, rows, separator) if '"' in str(text) else rows
    yield " ", map(_split_at_spaces, io.StringIO(str(text), newline=None))


def _closed_quotes(name: str, rows: Any, separator: str) -> Rows:
    """A CSV reader's rows. Refuses a stray quotation mark, which would swallow those after it."""
    swallowed = re.compile(rf"[\r\n](\d.*{re.escape(separator)}|.*{re.escape(separator)}\d)")
    for number, row in enumerate(rows, start=1):
        if rows.line_num > number and any(map(swallowed.search, row)):
            raise UserError(f'{name}, row {number}: a " is not closed. Remove it, or close it.')
        yield row


def _split_at_spaces(line: str) -> list[str]:
    """Each leading number is a cell, and so is all that follows: a name may hold spaces."""
    words = line.split()
    if len(words) < 3:
        return words
    numbers = list(itertools.takewhile(_NUMBER.fullmatch, words))
    name = words[len(numbers) :]
    return [*numbers, " ".join(name)] if numbers and name else words


def _sheets(name: str, content: bytes) -> Iterator[Rows]:
    import openpyxl  # Slow to import, and seldom needed.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(name, sum(entry.file_size for entry in archive.infolist()))
        workbook = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{name}: not a workbook that opens ({error}). Save it again.") from error
    for sheet in workbook.worksheets:
        for area in list(sheet.merged_cells.ranges):  # A cell merged downwards holds for each row.
            sheet.unmerge_cells(area.coord)
            first = sheet.cell(area.min_row, area.min_col)
            for row in range(area.min_row, area.max_row + 1):
                sheet.cell(row, area.min_col, first.value)
        rows = sheet.iter_rows(max_col=min(sheet.max_column, _MAX_COLUMNS))
        yield ([_cell_text(cell.value, cell.number_format) for cell in row] for row in rows)


def _cell_text(value: object, number_format: str) -> str:
    """A cell as its reader sees it: a spreadsheet takes a typed 12:30 for hours and minutes."""
    if isinstance(value, datetime.time) and number_format in ("h:mm", "hh:mm"):
        return f"{value:%H:%M}"
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes:.0f}:{seconds:06.3f}"
    return "" if value is None else str(value)
