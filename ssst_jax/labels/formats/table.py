"""Label tables, as text or workbooks: per frame, intervals, starts only, or points."""

import contextlib
import csv
import dataclasses
import itertools
from collections.abc import Iterable

import numpy as np

from ssst_jax.labels.annotations import OPEN, SPAN, Annotations
from ssst_jax.labels.phases import is_blank, name_key
from ssst_jax.labels.tables import opinions, sheets, times, workbooks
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
            "'start, end, phase', 'start, phase' or 'at, phase', with times in seconds or as "
            "h:mm:ss."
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
    """The tiers of the sheets that look most like a label table, and any that contradict them."""
    visible = workbooks.read_sheets(file, content)
    if len(visible) == 1:
        return _read_sheet(file, visible[0])

    def tiers_of(sheet: workbooks.Sheet) -> list[Annotations]:
        return [
            dataclasses.replace(tier, tier=f"{tier.tier} of sheet {sheet.title!r}")
            for tier in _read_sheet(f"{file}, sheet {sheet.title!r}", sheet)
        ]

    ranked = [(_rank(file, sheet), sheet) for sheet in visible]
    best = max((rank for rank, _ in ranked), default=())
    tiers = [tier for rank, sheet in ranked if rank == best for tier in tiers_of(sheet)]
    starts = set().union(*map(_named_starts, tiers))
    names = {name for _, name in starts}
    for sheet in (sheet for rank, sheet in ranked if rank and rank != best):
        with contextlib.suppress(UserError):  # Totals per phase have such a header too.
            tiers += [
                tier
                for tier in tiers_of(sheet)
                if any(name in names for _, name in _named_starts(tier) - starts)
            ]
    return tiers


def _rank(file: str, sheet: workbooks.Sheet) -> tuple[bool, ...]:
    """Whether a sheet's header says "phase", and whether it gives ends.

    Empty for a sheet with no header or no times, such as a list of ids or of definitions.
    """
    if not (found := find_header(file, sheet.shown[:_MAX_TITLE_ROWS])):
        return ()
    columns, above = found
    if np.isnan(times.parse([row[columns.start] for row in sheet.cells[above:] if row])).all():
        return ()
    says_phase = any("phase" in heading.lower() for heading in columns.phases.values())
    return says_phase, columns.end is not None


def _named_starts(tier: Annotations) -> set[tuple[float, str]]:
    spans = tier.spans.tolist()
    return {(start, name_key(name)) for start, _, name, _ in spans if not is_blank(name)}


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
    if columns.end is None and not columns.points:
        _check_rising(file, starts, cells.rows)
    tiers, rivals = [], opinions.rival_columns(columns, cells)
    for column, heading in opinions.phase_columns(columns, cells).items():
        text = cells.texts[column]
        tier = (
            _per_frame(file, cells, text)
            if columns.per_frame
            else _intervals(file, columns, cells, text)
        )
        name, side = f"column {heading!r}" if heading else "the table", is_predicted(heading)
        tiers.append(dataclasses.replace(tier, tier=name, predicted=side, rivals=rivals))
    return tiers


def _check_rising(file: str, starts: np.ndarray, rows: np.ndarray) -> None:
    for index in np.flatnonzero(np.diff(starts) <= 0)[:1]:
        raise UserError(
            f"{file}, row {rows[index + 1]}: {starts[index + 1]:g} does not come after "
            f"{starts[index]:g}. Give each row once, in order, with no thousands separator."
        )


def _intervals(file: str, columns: Columns, cells: Cells, text: TextColumn) -> Annotations:
    starts = cells.times[0]
    if columns.points:
        ends = starts
    elif columns.end is None:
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
