"""Label tables, as text or workbooks: per frame, intervals, or starts only."""

import csv
import dataclasses
import itertools
from collections.abc import Iterable

import numpy as np

from ssst_jax.labels.annotations import OPEN, SPAN, Annotations
from ssst_jax.labels.phases import is_blank, name_key
from ssst_jax.labels.tables import sheets, times, workbooks
from ssst_jax.labels.tables.cells import Cells, TextColumn, read_cells
from ssst_jax.labels.tables.columns import Columns, find_header, guess_columns, is_predicted
from ssst_jax.runtime.errors import UserError

SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx")
_MAX_TITLE_ROWS = 50


def read(file: str, content: bytes) -> list[Annotations]:
    """A tier for each phase column of each visible sheet."""
    found = (_read_workbook if sheets.is_workbook(file) else _read_text)(file, content)
    if not found:
        raise UserError(
            f"{file}: found no label table. It needs the columns 'frame, phase', "
            "'start, end, phase' or 'start, phase', with times in seconds or as h:mm:ss."
        )
    return found


def _read_text(file: str, content: bytes) -> list[Annotations]:
    try:
        for separator, rows in sheets.readings(file, content):
            if found := _read_rows(file, rows, separator):
                return found
    except csv.Error as error:
        raise UserError(f"{file}: {error}. Check its quotation marks.") from error
    return []


def _read_workbook(file: str, content: bytes) -> list[Annotations]:
    visible = workbooks.read_sheets(file, content)
    # Beside a table with a header, a sheet with none is something else, such as a list of ids.
    headed = [sheet for sheet in visible if find_header(file, sheet.shown[:_MAX_TITLE_ROWS])]
    if len(chosen := headed or visible) == 1:
        return _read_sheet(file, chosen[0])
    return [
        dataclasses.replace(tier, tier=f"{tier.tier} of sheet {sheet.title!r}")
        for sheet in chosen
        for tier in _read_sheet(f"{file}, sheet {sheet.title!r}", sheet)
    ]


def _read_sheet(file: str, sheet: workbooks.Sheet) -> list[Annotations]:
    """Reads what the sheet shows, unless its hidden cells could as well be part of the table."""
    if sheet.cells == sheet.shown:
        return _read_rows(file, sheet.shown)
    if not (shown := _read_rows(file, sheet.shown)):
        return _read_rows(file, sheet.cells)
    try:
        whole = _read_rows(file, sheet.cells)
        for tier in whole:
            tier.check()
    except UserError:
        return shown
    if whole and not all(any(map(tier.same_labels, whole)) for tier in shown):
        raise UserError(
            f"{file}: its hidden rows or columns change the labels. "
            "Unhide them if they count, and delete them if not."
        )
    return shown


def _read_rows(file: str, lines: Iterable[list[str]], separator: str = "") -> list[Annotations]:
    """The table in these rows, as a tier per phase column. Empty if they hold no table."""
    rows = iter(lines)
    top = list(itertools.islice(rows, _MAX_TITLE_ROWS))
    if not (found := find_header(file, top) or guess_columns(top)):
        return []
    columns, skipped = found
    if separator == " " and max(columns.phases) < columns.count - 1:
        return []  # Nothing would show where a name with spaces ends.
    body = itertools.chain(top[skipped:], rows)
    cells = read_cells(file, columns, body, skipped + 1, commas=separator == ",")
    if not len(cells.rows):
        return [Annotations.of(file, [])]
    starts = cells.times[0]
    for index in np.flatnonzero(starts != np.floor(starts))[:1] if columns.in_frames else []:
        raise UserError(
            f"{file}, row {cells.rows[index]}: {starts[index]:g} is not a frame number. "
            "Use no thousands separator. If these are seconds, head their column 'start'."
        )
    if columns.end is None:
        _check_rising(file, starts, cells.rows)
    tiers = []
    for column, heading in _phase_columns(columns, cells).items():
        text = cells.texts[column]
        tier = (
            _per_frame(file, cells, text)
            if columns.per_frame
            else _intervals(file, columns, cells, text)
        )
        name = f"column {heading!r}" if heading else "the table"
        tiers.append(dataclasses.replace(tier, tier=name, predicted=is_predicted(heading)))
    return tiers


def _phase_columns(columns: Columns, cells: Cells) -> dict[int, str]:
    """The columns that are headed as phases, and any others that are a second opinion on them."""
    first = cells.texts[min(columns.phases)]
    return columns.phases | {
        column: heading
        for column, heading in columns.others.items()
        if column in cells.texts and _second_opinion(first, cells.texts[column])
    }


def _second_opinion(phases: TextColumn, other: TextColumn) -> bool:
    """Whether a column is mostly filled with the phases' names, and disagrees in some row."""
    ours, theirs = ([name_key(name) for name in text.codes] for text in (phases, other))
    known, held = ({key for key in keys if not is_blank(key)} for keys in (ours, theirs))
    if not (shared := known & held) or len(shared) < min(len(held) / 2, len(known)):
        return False
    pairs = np.unique(phases.row_codes() * len(theirs) + other.row_codes())
    rows = zip(*np.divmod(pairs, len(theirs)), strict=True)
    return any(theirs[b] in shared and theirs[b] != ours[a] for a, b in rows)


def _check_rising(file: str, starts: np.ndarray, rows: np.ndarray) -> None:
    for index in np.flatnonzero(np.diff(starts) <= 0)[:1]:
        raise UserError(
            f"{file}, row {rows[index + 1]}: {starts[index + 1]:g} does not come after "
            f"{starts[index]:g}. Give each row once, in order, with no thousands separator."
        )


def _intervals(file: str, columns: Columns, cells: Cells, text: TextColumn) -> Annotations:
    starts = cells.times[0]
    if columns.end is None:
        # Evenly spaced rows that repeat their phases are samples, and the last one ends too.
        gaps, used = np.diff(starts), len(text.codes)
        sampled = len(gaps) >= 10 and np.ptp(gaps) < gaps[0] / 10 and used < len(gaps) / 2
        ends = np.append(starts[1:], starts[-1] + gaps[0] if sampled else OPEN)
    else:
        ends = times.rounded(starts + cells.times[1]) if columns.end_is_duration else cells.times[1]
    names, order = np.array(list(text.codes), object)[text.row_codes()], np.lexsort((ends, starts))
    fields = [field[order] for field in (starts, ends, names, cells.rows)]
    return Annotations(file, np.rec.fromarrays(fields, dtype=SPAN), columns.in_frames)


def _per_frame(file: str, cells: Cells, text: TextColumn) -> Annotations:
    frames = cells.times[0]
    gaps, codes = np.diff(frames), text.row_codes()
    step = int(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else 1
    # Sampling a 29.97 fps video each second gives gaps that differ by one frame.
    even = np.abs(gaps - step) <= (step > 2)
    changes = codes[1:] != codes[:-1]
    if even.sum() < len(gaps) / 2 or (step not in (1, 25) and changes.size and changes.all()):
        raise UserError(
            f"{file}: the rows do not look like evenly spaced frames. If each starts a phase, "
            "add the header 'start, phase' for seconds, or 'start_frame, phase' for frames."
        )
    ends = np.append(
        np.where(even | (gaps < step), frames[1:], frames[:-1] + step), frames[-1] + step
    )
    firsts = np.append(0, np.flatnonzero(changes | (ends[:-1] < frames[1:])) + 1)
    lasts = np.append(firsts[1:], len(frames)) - 1
    names = np.array(list(text.codes), object)[codes[firsts]]
    spans = np.rec.fromarrays([frames[firsts], ends[lasts], names, cells.rows[firsts]], dtype=SPAN)
    return Annotations(file, spans, in_frames=True, frames=frames, step=step)
