"""Tells whether a table that is named after a folder labels its videos, or only lists them."""

import contextlib
import csv
import itertools
import re
from collections.abc import Sequence

from ssst_jax.data.sources.listing import SourceFile, plain_name
from ssst_jax.labels.annotations import Annotations, check_size
from ssst_jax.labels.tables import sheets
from ssst_jax.runtime.errors import UserError

_ROWS_LOOKED_AT = 200


def labels_parts(table: SourceFile, videos: Sequence[SourceFile]) -> bool:
    """Whether the table labels the videos as the parts of one recording."""
    labels = None if _lists(table, videos) else labels_in(table)
    # A numbered list reads as a table of frames in which no phase lasts.
    return labels is not None and (labels.frames is None or len(labels.names) < len(labels.frames))


def refuse_if_faulty(table: SourceFile, videos: Sequence[SourceFile]) -> None:
    """Raises the error of a table that seems meant as labels. Lists and notes pass."""
    rows = _top_rows(table)
    timed = any(re.fullmatch(r"\d[\d:.]*", cell) for row in rows if len(row) > 1 for cell in row)
    unreadable = table.size and not rows
    if (timed or unreadable) and not _lists(table, videos):
        try:
            table.read_labels()
        except UserError as error:
            raise UserError(f"{error} If it is not meant as labels, rename it.") from error


def labels_in(table: SourceFile) -> Annotations | None:
    """What the file holds, if it reads as labels."""
    try:
        return table.read_labels()
    except (UserError, OSError):
        return None


def _lists(table: SourceFile, videos: Sequence[SourceFile]) -> bool:
    """Whether a table's cells name the videos, so that it speaks of each by itself."""
    rows = [[_key(re.split(r"[/\\]", cell)[-1]) for cell in row] for row in _top_rows(table)]
    stems = {_key(video.path.stem) for video in videos}
    # A bare word or number may be a phase or a time instead.
    telling = {stem for stem in stems if re.search(r"\d", stem) and not stem.isdecimal()}
    telling |= {_key(video.path.name) for video in videos}
    firsts = {row[0] for row in rows if row}
    numbers = {cell for cell in firsts if cell.isdecimal()}
    by_first_column = len(stems) > 1 and stems <= firsts and numbers <= stems
    return by_first_column or any(telling.intersection(row) for row in rows)


def _top_rows(table: SourceFile) -> list[list[str]]:
    """The first rows of each way to read a table. An unreadable file has none."""
    rows: list[list[str]] = []
    with contextlib.suppress(UserError, OSError, csv.Error), table.open() as stream:
        check_size(str(table), table.size)
        for _, reading in sheets.readings(str(table), stream.read()):
            for row in itertools.islice(reading, _ROWS_LOOKED_AT):
                rows.append([cell.strip() for cell in row])
    return rows


def _key(name: str) -> str:
    return plain_name(name).casefold()
