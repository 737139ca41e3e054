"""Turns one recording's rows of a table into annotations."""

import dataclasses

import numpy as np

from ssst_jax.labels import frames, timecodes
from ssst_jax.labels.annotations import OPEN, SPAN, Annotations
from ssst_jax.labels.tables import times
from ssst_jax.labels.tables.cells import Cells
from ssst_jax.labels.tables.columns import Columns
from ssst_jax.runtime.errors import UserError


def read(file: str, columns: Columns, cells: Cells, column: int) -> Annotations:
    """The labels that one column of phases gives."""
    starts = cells.times[0]
    for index in np.flatnonzero(starts != np.floor(starts))[:1] if columns.in_frames else []:
        raise UserError(
            f"{file}, row {cells.rows[index]}: {starts[index]:g} is not a frame number. "
            "Use no thousands separator. If these are seconds, head their column 'start'."
        )
    if columns.end is None and not columns.points:
        _check_rising(file, starts, cells.rows)
    if columns.per_frame:
        return _per_frame(file, columns, cells, column)
    spans = _intervals(file, columns, cells, column)
    labels = Annotations(file, spans, columns.in_frames, timecode=cells.timecode)
    if columns.end is None or columns.end_is_duration:
        return labels
    if cells.timecode:
        spans.end = timecodes.closed_ends(spans)
        return labels
    inclusive = columns.end_is_last or frames.ends_are_inclusive(spans)
    if columns.in_frames:
        return _in_frames(labels, inclusive, from_one=inclusive and spans.start[0] == 1)
    if columns.headless and not cells.has_colons and not (cells.times % 1).any():
        # Such files count from 1 as a rule, though their first frames are often unlabelled.
        from_one = (inclusive and spans.start[0] > 0) or (len(spans) == 1 and spans.start[0] == 1)
        as_frames = _in_frames(labels, inclusive or from_one, from_one)
        return dataclasses.replace(labels, as_frames=as_frames)
    return labels


def _in_frames(labels: Annotations, inclusive: bool, from_one: bool) -> Annotations:
    origin = int(from_one)
    spans = frames.moved(labels.spans, -origin, int(inclusive) - origin)
    return dataclasses.replace(labels, spans=spans, in_frames=True, origin=origin)


def _check_rising(file: str, starts: np.ndarray, rows: np.ndarray) -> None:
    for index in np.flatnonzero(np.diff(starts) <= 0)[:1]:
        raise UserError(
            f"{file}, row {rows[index + 1]}: {starts[index + 1]:g} does not come after "
            f"{starts[index]:g}. Give each row once, in order, with no thousands separator. "
            "If the table covers several videos, name them in a column 'video'."
        )


def _intervals(file: str, columns: Columns, cells: Cells, column: int) -> np.recarray:
    starts, text = cells.times[0], cells.texts[column]
    codes = text.row_codes()
    if columns.points:
        ends = starts
    elif columns.end is None:
        # Evenly spaced rows that repeat their phases are samples, and the last one ends too.
        gaps, used = np.diff(starts), np.count_nonzero(np.bincount(codes))
        sampled = len(gaps) >= 10 and np.ptp(gaps) < gaps[0] / 10 and used < len(gaps) / 2
        ends = np.append(starts[1:], starts[-1] + gaps[0] if sampled else OPEN)
    elif columns.end_is_duration and cells.timecode:
        raise UserError(f"{file}: beside timecodes, give each phase's 'end', not its duration.")
    else:
        ends = times.rounded(starts + cells.times[1]) if columns.end_is_duration else cells.times[1]
    names, order = np.array(list(text.codes), object)[codes], np.lexsort((ends, starts))
    fields = [field[order] for field in (starts, ends, names, cells.rows)]
    return np.rec.fromarrays(fields, dtype=SPAN)


def _per_frame(file: str, columns: Columns, cells: Cells, column: int) -> Annotations:
    origin = int(columns.image_names and cells.times[0, 0] == 1)
    numbers, text = cells.times[0] - origin, cells.texts[column]
    codes, step = text.row_codes(), frames.usual_step(numbers)
    even, changes = frames.is_step(np.diff(numbers), step), codes[1:] != codes[:-1]
    if even.sum() < len(even) / 2 or (step not in (1, 25) and changes.size and changes.all()):
        raise UserError(
            f"{file}: the rows do not look like evenly spaced frames. If each starts a phase, "
            "add the header 'start, phase' for seconds, or 'start_frame, phase' for frames."
        )
    spans = frames.to_spans(numbers, codes, list(text.codes), cells.rows, step)
    return Annotations(file, spans, in_frames=True, frames=numbers, step=step, origin=origin)
