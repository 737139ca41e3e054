"""Reads the three kinds of label table: per frame, intervals, and starts only."""

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ssst_jax.labels import sheets
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.columns import TIME, Columns, find_header, guess_columns
from ssst_jax.runtime.errors import UserError

SUFFIXES = sheets.TABLE_SUFFIXES
_MAX_TITLE_ROWS = 50
_BLOCK_ROWS = 256  # Rows read at once: few enough not to wake the garbage collector.
_DIGITS = 6  # Beyond them, an end and the next start may differ by rounding.
_NO_PHASE = frozenset({"-", "-1", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan"})
_PLAIN_NUMBERS = re.compile(r"[0-9. ]*")
_SPAN = np.dtype([("start", float), ("end", float), ("name", object), ("row", int)])


def read(file: str, content: bytes) -> list[Annotations]:
    return [_read_table(file, content)]


def _read_table(file: str, content: bytes) -> Annotations:
    """Parses the bytes of a text or xlsx label file. `file` names it in messages."""
    try:
        for separator, reading in sheets.readings(file, content):
            top = list(itertools.islice(reading, _MAX_TITLE_ROWS))
            if found := find_header(file, top) or guess_columns(top):
                columns, skipped = found
                if separator == " " and columns.phase < columns.count - 1:
                    continue  # Nothing would show where a name with spaces ends.
                rows = itertools.chain(top[skipped:], reading)
                return _parse(file, columns, rows, skipped + 1, commas=separator == ",")
    except csv.Error as error:
        raise UserError(f"{file}: {error}. Check its quotation marks.") from error
    raise UserError(
        f"{file}: found no label table. It needs the columns 'frame, phase', "
        "'start, end, phase' or 'start, phase', with times in seconds or as h:mm:ss."
    )


def _parse(file: str, columns: Columns, rows: sheets.Rows, first: int, commas: bool) -> Annotations:
    """Makes a table of the rows below the header, whose numbers count from `first`."""
    blocks, run_names, run_lengths = [], [], []
    for index, block in enumerate(_blocks(rows)):
        values, phases = _read_block(file, columns, block, first + index * _BLOCK_ROWS, commas)
        blocks.append(values)
        for cell, run in itertools.groupby(phases):
            run_names.append("" if (name := cell.strip()) in _NO_PHASE else name)
            run_lengths.append(len(list(run)))
    if not any(run_names):
        raise UserError(f"{file}: the table has no labelled row. Fill it in or remove the file.")
    values = np.concatenate(blocks, axis=1)
    numbers, starts = values[0].astype(int), _rounded(values[1])
    names, run_codes = np.unique(np.array(run_names, object), return_inverse=True)
    codes = np.repeat(run_codes, run_lengths)  # Each row's index into `names`.
    for index in np.flatnonzero(starts != np.floor(starts))[:1] if columns.in_frames else []:
        raise UserError(f"{file}, row {numbers[index]}: {starts[index]:g} is not a frame number.")
    if columns.per_frame:
        return _per_frame_table(file, starts, names, codes, numbers)
    if columns.end is None:
        _check_rising(file, starts, numbers)
        # Evenly spaced rows that repeat their phases are samples, and the last one ends too.
        gaps, used = np.diff(starts), len(np.unique(codes))
        sampled = len(gaps) >= 10 and np.ptp(gaps) < gaps[0] / 10 and used < len(gaps) / 2
        ends = np.append(starts[1:], starts[-1] + gaps[0] if sampled else math.inf)
    else:
        ends = _rounded(values[2])
        ends = _rounded(starts + ends) if columns.end_is_duration else ends
    order = np.lexsort((codes, ends, starts))
    fields = [field[order] for field in (starts, ends, names[codes], numbers)]
    spans = np.rec.fromarrays(fields, dtype=_SPAN)
    _check_spans(file, spans)
    return Annotations(file, spans, columns.in_frames)


def _blocks(rows: sheets.Rows) -> Iterator[list[list[str]]]:
    """The rows, some at a time. Those above an unreadable one come before its error."""
    for row in rows:
        block = [row]
        try:
            block.extend(itertools.islice(rows, _BLOCK_ROWS - 1))
        except (csv.Error, UserError):
            yield block
            raise
        yield block


def _read_block(
    file: str, columns: Columns, block: list[list[str]], first: int, commas: bool
) -> tuple[np.ndarray, Iterable[str]]:
    """The numbers, starts and any ends, [2 or 3, N], and the phases of the N filled rows."""
    by_column = itertools.zip_longest(*block, fillvalue="")
    cells = [next(by_column, ("",) * len(block)) for _ in range(columns.count)]
    timed = [cells[column] for column in (columns.start, columns.end) if column is not None]
    values = np.array([np.arange(first, first + len(block)), *map(_times, timed)])
    too_wide = commas and any(map(any, by_column))
    if not too_wide and not math.isnan(values.sum()):
        return values, cells[columns.phase]
    filled = [bool("".join(row).strip()) for row in block]
    for index, row in itertools.compress(enumerate(block), filled):
        if commas and len(row) > columns.count and row[-1].strip():
            raise UserError(
                f"{file}, row {first + index}: it has more cells than the header. "
                "Put quotation marks around any cell that holds a comma, or name every column."
            )
        for place, column in enumerate(timed, start=1):
            if math.isnan(values[place, index]):
                raise UserError(
                    f"{file}, row {first + index}: {column[index][:40]!r} is not a time. "
                    "Write a plain number, mm:ss or h:mm:ss."
                )
    return values[:, filled], itertools.compress(cells[columns.phase], filled)


def _times(cells: Sequence[str]) -> np.ndarray:
    """Reads each `12.5`, `12,5`, `mm:ss` or `h:mm:ss.f`. Anything else gives NaN."""
    if _PLAIN_NUMBERS.fullmatch("".join(cells)):
        with contextlib.suppress(ValueError):
            return np.array(cells if all(cells) else [cell or "nan" for cell in cells], float)
    return np.array([_time(cell) for cell in cells])


def _time(cell: str) -> float:
    if not (match := TIME.fullmatch(cell.strip())):
        return math.nan
    hours, minutes, seconds = match.groups("0")
    return 3600 * float(hours) + 60 * float(minutes) + float(seconds.replace(",", "."))


def _rounded(times: np.ndarray) -> np.ndarray:
    """Rounds as Python does. NumPy's way is inexact, so it only finds the times that change."""
    rounded = times.round(_DIGITS)
    changed = np.flatnonzero(rounded != times)
    rounded[changed] = [round(time, _DIGITS) for time in times[changed].tolist()]
    return rounded


def _check_rising(file: str, starts: np.ndarray, numbers: np.ndarray) -> None:
    for index in np.flatnonzero(np.diff(starts) <= 0)[:1]:
        raise UserError(
            f"{file}, row {numbers[index + 1]}: {starts[index + 1]:g} does not come after "
            f"{starts[index]:g}. Give each row once, in order, with no thousands separator."
        )


def _check_spans(file: str, spans: np.recarray) -> None:
    for span in spans[spans.end < spans.start][:1]:
        raise UserError(
            f"{file}, row {span.row}: it ends at {span.end:g}, before its start at "
            f"{span.start:g}. Correct the times, and use no thousands separator."
        )
    for index in np.flatnonzero(spans.start[1:] < spans.end[:-1])[:1]:
        before, span = spans[index : index + 2]
        raise UserError(
            f"{file}, row {span.row}: it starts at {span.start:g}, but row {before.row} lasts "
            f"until {before.end:g}. Intervals must not overlap."
        )


def _per_frame_table(
    file: str, frames: np.ndarray, names: np.ndarray, codes: np.ndarray, numbers: np.ndarray
) -> Annotations:
    _check_rising(file, frames, numbers)
    gaps = np.diff(frames)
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
    fields = [frames[firsts], ends[lasts], names[codes[firsts]], numbers[firsts]]
    spans = np.rec.fromarrays(fields, dtype=_SPAN)
    return Annotations(file, spans, in_frames=True, frames=frames, step=step)
