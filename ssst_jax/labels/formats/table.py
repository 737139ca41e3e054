"""Label tables of one video or many, as text or workbooks. `labels.tables` has the parts."""

import contextlib
import csv
import dataclasses
import itertools
from collections.abc import Iterable

import numpy as np

from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import is_blank, name_key
from ssst_jax.labels.tables import (
    boris,
    cases,
    groups,
    lines,
    opinions,
    sheets,
    spans,
    times,
    workbooks,
)
from ssst_jax.labels.tables.cells import Cells, read_cells
from ssst_jax.labels.tables.columns import Columns, find_header, is_predicted
from ssst_jax.labels.tables.headless import guess_columns
from ssst_jax.runtime.errors import UserError

SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx")
LABEL_STUDIO_CELL = b'""timelinelabels""'  # Its CSV export has JSON in quoted cells.
_MAX_TITLE_ROWS = 50


def read(file: str, content: bytes) -> list[Annotations]:
    """A tier for each phase column of each visible sheet."""
    if LABEL_STUDIO_CELL in content:
        raise UserError(f"{file}: Label Studio's CSV is not read. Export the project as JSON.")
    found = (_read_workbook if sheets.is_workbook(file) else _read_text)(file, content)
    if not found:
        raise UserError(
            f"{file}: found no label table. It needs the columns 'frame, phase', "
            "'start, end, phase', 'start, phase' or 'at, phase', with times in seconds or as "
            "h:mm:ss. A table of many videos needs a column 'video' too, or a row for each with "
            "headings such as 'Preparation start'."
        )
    return found


def _read_text(file: str, content: bytes) -> list[Annotations]:
    text = sheets.decoded(file, content)
    try:
        for separator, rows in sheets.text_readings(file, text):
            if found := _read_rows(file, rows, separator):
                return found
    except csv.Error as error:
        raise UserError(f"{file}: {error}. Check its quotation marks.") from error
    return lines.read(file, text.splitlines())


def _read_workbook(file: str, content: bytes) -> list[Annotations]:
    """The tiers of the sheets that look most like a label table, and any that contradict them."""
    visible = workbooks.read_sheets(file, content)
    if len(visible) == 1:
        return _read_sheet(file, visible[0])

    def tiers_of(sheet: workbooks.Sheet) -> list[Annotations]:
        return [
            dataclasses.replace(
                tier,
                tier=f"{tier.tier} of sheet {sheet.title!r}",
                tier_names=(*tier.tier_names, sheet.title),
                sheet=sheet.title,
            )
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
    top = sheet.shown[:_MAX_TITLE_ROWS]
    if cases.find_header(top) or any(map(boris.is_header, top)):
        return True, True
    if not (found := find_header(file, top)):
        return ()
    columns, above = found
    starts = [row[columns.start] for row in sheet.cells[above:] if row]
    timed = columns.image_names or times.timecode_mark(starts)
    if not timed and np.isnan(times.parse(starts)).all():
        return ()
    says_phase = any("phase" in heading.lower() for heading in columns.phases.values())
    return says_phase, columns.end is not None


def _named_starts(tier: Annotations) -> set[tuple[float, str]]:
    found = [] if tier.on_request else tier.spans.tolist()
    return {(start, name_key(name)) for start, _, name, _ in found if not is_blank(name)}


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


def _read_rows(file: str, all_rows: Iterable[list[str]], separator: str = "") -> list[Annotations]:
    """The table in these rows, as a tier per video and phase column. Empty if they hold none."""
    rows = iter(all_rows)
    top = list(itertools.islice(rows, _MAX_TITLE_ROWS))

    def below(count: int) -> sheets.Rows:
        return itertools.chain(top[count:], rows)

    for count in (n for n, row in enumerate(top, start=1) if boris.is_header(row)):
        return boris.read(file, top[:count], below(count))
    header = cases.find_header(top) if separator != " " else None
    if not header and (found := find_header(file, top) or guess_columns(top)):
        columns, count = found
        if separator == " " and max(columns.phases) < columns.count - 1:
            return []  # Nothing would show where a name with spaces ends.
        cells = read_cells(file, columns, below(count), count + 1, commas=separator == ",")
        return _tiers(file, columns, cells)
    if header := header or cases.find_names_alone(file, top):
        return _tiers(file, *cases.read(file, header, below(header.above)))
    if not separator and all(len(row) <= 1 for row in top):  # A sheet with one column.
        return lines.read(file, map("".join, below(0)))
    return []


def _tiers(file: str, columns: Columns, cells: Cells) -> list[Annotations]:
    if not len(cells.rows):
        return [Annotations.of(file, [])]
    phases, rivals = opinions.phase_columns(columns, cells), opinions.rival_columns(columns, cells)
    levels = {x: heading for x, heading in columns.levels.items() if x in cells.texts}
    tiers = []
    for video, rater, own in groups.split(file, columns, cells):
        for column, heading in (phases | levels).items():
            try:
                tier = spans.read(file, columns, own, column)
            except UserError:
                if column in phases:
                    raise
                continue  # Nobody has asked for this level.
            name = f"column {heading!r}" if heading else "the table"
            tier = dataclasses.replace(
                tier,
                tier=f"{name} of {rater!r}" if rater else name,
                tier_names=tuple(filter(None, (heading, rater))),
                on_request=column not in phases,
                video=video,
                predicted=is_predicted(heading),
                rivals=rivals,
            )
            tiers.append(tier)
    return tiers
