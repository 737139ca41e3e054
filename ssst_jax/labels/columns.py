"""Works out which columns of a label table hold the times and the phase."""

import dataclasses
import re

from ssst_jax.labels.phases import name_key
from ssst_jax.runtime.errors import UserError

TIME = re.compile(
    r"(?:(?:(\d+):(?=[0-5]?\d:))?(\d+):(?=[0-5]?\d(?!\d)))?"  # Hours and minutes.
    r"((?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?)"
)

_UNITS = r"(?:time)?(?:in)?(?:s|secs?|seconds?|(?:h?h)?mmssf*)?"
_START, _END = "start|begin|from|onset", "end|stop|finish|to|until|offset"
# Each role's headings, best first, with no letter case, spaces or punctuation.
_PHASE = (
    r"phase(?:name|label)",
    r"(?:surgical|predicted)?phases?",
    r"phase(?:id|index|number)|label|class|step|stage|pred|prediction",
)
_TIMED_START = rf"(?:phase)?(?:{_START})(?:ofphase)?{_UNITS}"
_TIMED_END = rf"(?:phase)?(?:{_END})(?:ofphase)?{_UNITS}"
_FRAME = r"frames?(?:id|index|idx|number|num|no|nr)?"
_STARTS = (_TIMED_START, rf"(?:{_START})frame", _FRAME, rf"(?:time|timestamp|seconds?){_UNITS}")
_DURATION = rf"(?:duration|length){_UNITS}"
_LIKE_AN_END = re.compile(r"(?<![a-z])(end|stop|finish|until|duration)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Columns:
    count: int
    phase: int
    start: int
    end: int | None = None
    in_frames: bool = False
    per_frame: bool = False
    end_is_duration: bool = False


def find_header(file: str, top: list[list[str]]) -> tuple[Columns, int] | None:
    """The columns that a header names, and how many rows come before the data."""
    for number, row in enumerate(top, start=1):
        if columns := _read_header(f"{file}, row {number}", row):
            return columns, number
    return None


def _read_header(place: str, row: list[str]) -> Columns | None:
    keys = [re.sub(r"[\W_]", "", name_key(cell)) for cell in row]

    def find(*patterns: str) -> int | None:
        for pattern in patterns:
            found = [column for column, key in enumerate(keys) if re.fullmatch(pattern, key)]
            if len(found) > 1:
                rivals = " and ".join(repr(row[column]) for column in found)
                raise UserError(f"{place}: {rivals} mean the same. Keep one.")
            if found:
                return found[0]
        return None

    if (start := find(*_STARTS)) is None or (phase := find(*_PHASE)) is None:
        return None
    in_frames = "frame" in keys[start]
    if re.fullmatch(_FRAME, keys[start]):
        return Columns(len(row), phase, start, in_frames=True, per_frame=True)
    end = find(rf"(?:{_END})frame") if in_frames else find(_TIMED_END, _DURATION)
    for heading in filter(_LIKE_AN_END.search, row if end is None else []):
        raise UserError(
            f"{place}: if {heading!r} gives each phase's end, call it 'end' or 'end_frame' and use "
            "the start's unit. If not, give it another name."
        )
    lasts = end is not None and bool(re.fullmatch(_DURATION, keys[end]))
    return Columns(len(row), phase, start, end, in_frames, end_is_duration=lasts)


def guess_columns(top: list[list[str]]) -> tuple[Columns, int] | None:
    """The columns of a table with no header, from its first row of data."""
    for index, row in enumerate(top):
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) < 2:
            continue
        if not TIME.fullmatch(cells[0]):
            return None  # A header that we do not know may name other units.
        first = next(column for column, cell in enumerate(row) if cell.strip())
        if len(cells) == 3 and TIME.fullmatch(cells[1]):
            return Columns(len(row), first + 2, first, end=first + 1), index
        if len(cells) == 2:
            per_frame = cells[0].isdecimal()
            return Columns(len(row), first + 1, first, None, per_frame, per_frame), index
        return None
    return None
