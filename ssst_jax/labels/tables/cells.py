"""Reads the cells below a table's header into arrays, quickly enough for millions of rows."""

import array
import csv
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from ssst_jax.labels.frames import split_image_name
from ssst_jax.labels.phases import MAX_PHASES
from ssst_jax.labels.tables import times
from ssst_jax.labels.tables.columns import Columns
from ssst_jax.labels.tables.sheets import Rows
from ssst_jax.runtime.errors import UserError

_BLOCK_ROWS = 256  # Rows read at once: few enough not to wake the garbage collector.


@dataclasses.dataclass
class TextColumn:
    """A column of few different texts, kept as a code per row."""

    codes: dict[str, int] = dataclasses.field(default_factory=dict)  # Of each text, from 0.
    _rows: array.array = dataclasses.field(default_factory=lambda: array.array("i"))

    def extend(self, cells: Sequence[str]) -> None:
        if cells and cells.count(cells[0]) == len(cells):  # Most blocks lie within one phase.
            self._rows += array.array("i", [self._code(cells[0])]) * len(cells)
        else:
            codes = {cell: self._code(cell) for cell in dict.fromkeys(cells)}
            self._rows.extend(map(codes.__getitem__, cells))

    def _code(self, cell: str) -> int:
        return self.codes.setdefault(cell.strip(), len(self.codes))

    def row_codes(self) -> np.ndarray:
        """[N]"""
        return np.array(self._rows, int)

    def select(self, rows: np.ndarray) -> Self:
        codes = np.frombuffer(self._rows, np.intc)[rows]
        return type(self)(self.codes, array.array("i", codes.tobytes()))


@dataclasses.dataclass(frozen=True)
class Cells:
    """A table's N filled rows."""

    rows: np.ndarray  # [N] their numbers in the file.
    times: np.ndarray  # [1 or 2, N] the starts, and any ends or durations.
    texts: dict[int, TextColumn]  # The columns that hold phases, or may.
    videos: TextColumn | None = None
    raters: TextColumn | None = None
    timecode: str = ""  # As `Annotations.timecode`.
    has_colons: bool = False  # Whether times are written as on a clock.

    def select(self, rows: np.ndarray) -> Self:
        """These rows, for one video or rater."""
        return dataclasses.replace(
            self,
            rows=self.rows[rows],
            times=self.times[:, rows],
            texts={column: text.select(rows) for column, text in self.texts.items()},
            videos=None,
            raters=self.raters and self.raters.select(rows),
        )


def read_cells(
    file: str, columns: Columns, rows: Rows, first: int | list[int], commas: bool = False
) -> Cells:
    """Reads the rows below the header. Their numbers count from `first`, or are listed in it."""
    timed = [column for column in (columns.start, columns.end) if column is not None]
    wanted = columns.phases | columns.levels | columns.others | columns.numbers
    texts = {column: TextColumn() for column in wanted}
    videos = TextColumn() if columns.video is not None or columns.image_names else None
    raters = TextColumn() if columns.rater is not None else None
    blocks, typed, colons, timecode = [np.empty((1 + len(timed), 0))], False, False, ""
    done = 0
    for block in _blocks(rows):
        by_column = itertools.zip_longest(*block, fillvalue="")
        cells = [next(by_column, ("",) * len(block)) for _ in range(columns.count)]
        span = slice(done, done := done + len(block))
        numbers = first[span] if isinstance(first, list) else np.arange(span.start, done) + first
        if columns.image_names:
            prefixes, numbered = zip(*map(split_image_name, cells[columns.start]), strict=True)
            cells[columns.start] = tuple(map(_either, numbered, cells[columns.start]))
            cells.append(prefixes)
        if len(blocks) == 1 and not columns.in_frames:
            written = [cell for column in timed for cell in cells[column]]
            typed, colons = times.has_minutes_and_seconds(written), ":" in "".join(written)
            timecode = times.timecode_mark(written)
        values = np.array([numbers, *(times.parse(cells[x], bool(timecode)) for x in timed)])
        if math.isnan(values.sum()) or (commas and any(map(any, by_column))):
            filled = [bool("".join(row).strip()) for row in block]
            for index in itertools.compress(range(len(block)), filled):
                unread = [cells[x][index] for x in np.compress(np.isnan(values[1:, index]), timed)]
                extra = block[index][columns.count :] if commas else []
                _check_row(f"{file}, row {numbers[index]}", extra, unread)
            values, cells = values[:, filled], [tuple(itertools.compress(c, filled)) for c in cells]
        blocks.append(values)
        if videos:
            videos.extend(cells[-1 if columns.video is None else columns.video])
        if raters and columns.rater is not None:
            raters.extend(cells[columns.rater])
        for column, text in list(texts.items()):
            text.extend(cells[column])
            if len(text.codes) > MAX_PHASES and column not in columns.phases:
                del texts[column]
    table = np.concatenate(blocks, axis=1)
    read = times.as_typed(table[1:]) if typed else table[1:]
    return Cells(table[0].astype(int), times.rounded(read), texts, videos, raters, timecode, colons)


def _either(first: str, second: str) -> str:
    return first or second


def _blocks(rows: Rows) -> Iterator[list[list[str]]]:
    """The rows, some at a time. Those above an unreadable one come before its error."""
    for row in rows:
        block = [row]
        try:
            block.extend(itertools.islice(rows, _BLOCK_ROWS - 1))
        except (csv.Error, UserError):
            yield block
            raise
        yield block


def _check_row(place: str, extra_cells: list[str], unread_times: list[str]) -> None:
    if "".join(extra_cells).strip():
        raise UserError(
            f"{place}: it has more cells than the header. "
            "Put quotation marks around any cell that holds a comma, or name every column."
        )
    if unread_times:
        raise UserError(f"{place}: {times.why_unreadable(unread_times[0])}")
