"""Turns a text file or a workbook into rows of cells, and text into safe cells."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

import charset_normalizer

from ssst_jax.labels.tables import workbooks
from ssst_jax.runtime.errors import UserError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NUMBER = re.compile(r"[\d:.,]+")

type Rows = Iterator[list[str]]


def as_text(cell: str) -> str:
    """Marks a cell that a spreadsheet would run as a formula. `name_key` ignores the mark."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def is_workbook(file: str) -> bool:
    return file.lower().endswith(".xlsx")


def readings(file: str, content: bytes) -> Iterator[tuple[str, Rows]]:
    """Yields the ways to read a file as rows: each visible sheet, or each separator's."""
    if is_workbook(file):
        yield from (("", iter(sheet.shown)) for sheet in workbooks.read_sheets(file, content))
    else:
        yield from text_readings(file, decoded(file, content))


def decoded(file: str, content: bytes) -> str:
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    # The library's own ranking takes short UTF-8 with a dash or an arrow for Windows-1252.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None:
        raise UserError(f"{file}: this is not a text file. Save it as UTF-8 CSV, or as xlsx.")
    return str(best)


def text_readings(file: str, text: str) -> Iterator[tuple[str, Rows]]:
    for separator in "\t;,|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        yield separator, _closed_quotes(file, rows, separator) if '"' in text else rows
    yield " ", map(_split_at_spaces, io.StringIO(text, newline=None))


def _closed_quotes(file: str, rows: Any, separator: str) -> Rows:
    """A CSV reader's rows. Refuses a stray quotation mark, which would swallow those after it."""
    swallowed = re.compile(rf"[\r\n](\d.*{re.escape(separator)}|.*{re.escape(separator)}\d)")
    for number, row in enumerate(rows, start=1):
        if rows.line_num > number and any(map(swallowed.search, row)):
            raise UserError(f'{file}, row {number}: a " is not closed. Remove it, or close it.')
        yield row


def _split_at_spaces(line: str) -> list[str]:
    """Each leading number is a cell, and so is all that follows: a name may hold spaces."""
    words = line.split()
    if len(words) < 3:
        return words
    numbers = list(itertools.takewhile(_NUMBER.fullmatch, words))
    name = words[len(numbers) :]
    return [*numbers, " ".join(name)] if numbers and name else words
