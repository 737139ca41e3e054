"""Turns an xlsx workbook's visible sheets into rows of text."""

import dataclasses
import datetime
import io
import re
import warnings
import zipfile
from typing import Any

from ssst_jax.labels.annotations import check_size
from ssst_jax.runtime.errors import UserError

_MAX_COLUMNS = 100
_HOURS_AND_MINUTES = re.compile(r"(\[\$[^\]]*\])?\[?h+\]?\\?:mm(;@)?", re.IGNORECASE)
_DAY_ZERO = datetime.datetime(1899, 12, 31)  # A time past 24:00 is stored as a date just after it.


@dataclasses.dataclass(frozen=True)
class Sheet:
    title: str
    cells: list[list[str]]
    shown: list[list[str]]  # The same, with hidden rows and columns left empty.


def read_sheets(file: str, content: bytes) -> list[Sheet]:
    import openpyxl  # Slow to import, and seldom needed.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(file, sum(entry.file_size for entry in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # About features that it would not save.
            workbook = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    except UserError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise UserError(
            f"{file}: the workbook is damaged, or locked by a password ({error!s:.80}). "
            "Copy it again, or open it and save it as xlsx."
        ) from error
    return [_read(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _read(sheet: Any) -> Sheet:
    # `iter_rows` would make a cell for every place up to the last formatted one, maybe millions.
    filled = {
        (row - 1, column - 1): cell
        for (row, column), cell in sheet._cells.items()
        if cell.value is not None and column <= _MAX_COLUMNS
    }
    height, width = (max((place[axis] + 1 for place in filled), default=0) for axis in (0, 1))
    cells: list[list[str]] = [[] for _ in range(height)]
    for row in {row for row, _ in filled}:
        cells[row] = [""] * width
    typed = _typed_as_minutes(list(filled.values()))
    for (row, column), cell in filled.items():
        cells[row][column] = _text(cell.value, cell.number_format in typed)
    for area in sheet.merged_cells.ranges:  # A cell merged downwards holds for each row.
        if (area.min_row - 1, column := area.min_col - 1) in filled:
            for below in filter(None, cells[area.min_row : area.max_row]):
                below[column] = cells[area.min_row - 1][column]
    return Sheet(sheet.title, cells, _shown(sheet, cells))


def _shown(sheet: Any, cells: list[list[str]]) -> list[list[str]]:
    """A filter is only a view of the table, so the rows that it hides count as shown."""
    filters = [sheet.auto_filter, *(table.autoFilter for table in sheet.tables.values())]
    filtered = any(each and each.filterColumn for each in filters)
    rows = {number for number, row in sheet.row_dimensions.items() if row.hidden and not filtered}
    columns = {
        number
        for group in sheet.column_dimensions.values()
        if group.hidden
        for number in range(group.min, min(group.max, _MAX_COLUMNS) + 1)
    }
    if not rows and not columns:
        return cells
    return [
        ["" if y in rows or x in columns else cell for x, cell in enumerate(row, start=1)]
        for y, row in enumerate(cells, start=1)
    ]


def _typed_as_minutes(cells: list[Any]) -> set[str]:
    """The number formats of times typed as 12:30, which a spreadsheet stores as 12:30:00.

    Where such a format only hides the seconds that its cells hold, the stored times are meant.
    """
    formats = set(filter(_HOURS_AND_MINUTES.fullmatch, {cell.number_format for cell in cells}))
    return formats - {cell.number_format for cell in cells if (_seconds(cell.value) or 0) % 60}


def _seconds(value: object) -> float | None:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_DAY_ZERO, value, tzinfo=None)
    if isinstance(value, datetime.datetime) and value.year <= 1900:
        value -= _DAY_ZERO
    return value.total_seconds() if isinstance(value, datetime.timedelta) else None


def _text(value: object, typed_as_minutes: bool) -> str:
    if (total := _seconds(value)) is None:
        return str(value)
    minutes, seconds = divmod(total, 60)
    typed = "{}:{:02}".format(*divmod(int(minutes), 60))
    return typed if typed_as_minutes else f"{typed}:{seconds:06.3f}"
