"""Tables with a row per case and columns for each phase, turned into a row per segment."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from ssst_jax.labels.phases import name_key
from ssst_jax.labels.tables import times
from ssst_jax.labels.tables.cells import Cells, read_cells
from ssst_jax.labels.tables.columns import Columns, is_phase_heading, rater_column, video_column
from ssst_jax.runtime.errors import UserError

_ROLE = r"(?P<role>start|begin|onset|end|stop|finish|duration)s?"
_CLOCK = r"[hms:]{5,8}(?::f+|:frames)?"
_UNIT = rf"[\W_]{{0,3}}(?:time(?:code)?)?[\W_]{{0,3}}(?:frames?|sec(?:ond)?s?|s|{_CLOCK})?"
_HEADINGS = (
    re.compile(
        rf"(?P<name>.*?)[-\s_:.(\[]{{0,3}}(?<![a-z]){_ROLE}(?P<unit>{_UNIT})[\W_\d]*", re.IGNORECASE
    ),
    re.compile(rf"(?P<name>.*[a-z])(?=[A-Z])(?i:{_ROLE}(?P<unit>{_UNIT}))\W*"),
    re.compile(rf"{_ROLE}(?P<unit>)[\W_]+(?:of\s+)?(?P<name>.+)", re.IGNORECASE),
)
_START = re.compile("start|begin|onset", re.IGNORECASE)
_ROLES = {"begin": "start", "onset": "start", "stop": "end", "finish": "end"}
_WHOLE = re.compile(r"(of)?(the)?(video|recording|operation|surgery|procedure|case|total)?")
_CLOSE = re.compile(rf"{_WHOLE.pattern}(end|length|duration|time)?{_WHOLE.pattern}")
_LONGEST_HEADING = 120
_MAX_COLUMNS = 1000
# A question mark is not among these: the phase before it would seem to last through it.
_ABSENT = re.compile(
    r"[-\u2010-\u2015/x]*|#?n[/.]?a\.?|nan|null|none|skipped|not done", re.IGNORECASE
)


@dataclasses.dataclass(frozen=True)
class Header:
    """Where a row's times are."""

    above: int  # How many rows come before the data.
    phases: list[tuple[str, int, int | None]]  # Each name, its start's column and its end's.
    video: int | None
    rater: int | None = None
    close: int | None = None  # The column of the recording's end.
    in_frames: bool = False
    end_is_duration: bool = False


def find_header(top: list[list[str]]) -> Header | None:
    """A row of headings such as `Preparation start`, or of `start` and `end` below the names."""
    for number, row in enumerate(top, start=1):
        if not 2 <= len(row) <= _MAX_COLUMNS or len(_START.findall(" ".join(row))) < 2:
            continue
        if any(map(is_phase_heading, row)):
            return None
        if header := _read_header(row, top[number - 2] if number > 1 else [], number):
            return header
    return None


def find_names_alone(file: str, top: list[list[str]]) -> Header | None:
    """A header of bare names above clock times, which are starts if each row starts at 0:00."""
    for number, row in enumerate(top, start=1):
        if not 3 <= len(row) <= _MAX_COLUMNS or (video := video_column(row, [])) is None:
            continue
        below = [cells for cells in top[number:] if "".join(cells).strip()]
        columns = dict(enumerate(itertools.zip_longest(*below, fillvalue="")))
        timed = [x for x, cells in columns.items() if x != video and _clock_times(cells)]
        if len(timed := [x for x in timed if row[x:] and row[x].strip()]) < 2:
            return None
        if (
            sum(
                not _CLOSE.fullmatch(name_key(row[x])) and not _parse_heading(row[x]) for x in timed
            )
            < 2
        ):
            return None
        starts = np.array([times.parse(columns[x], timecodes=True) for x in timed])  # [K, N]
        if starts[0].any() or (starts[1:] == 0).any():
            raise UserError(
                f"{file}, row {number}: the times below could be starts, ends or durations. "
                f"Say which in each heading, as in '{row[timed[0]].strip()} start'."
            )
        close = next((x for x in timed if _CLOSE.fullmatch(name_key(row[x]))), None)
        phases = [(row[x].strip(), x, None) for x in timed if x != close]
        return Header(number, [*phases], video, rater_column(row), close)
    return None


def is_header(row: list[str], above: list[str], below: list[str]) -> bool:
    """Whether a row looks like a header of either kind, whatever is wrong with its table."""
    clocks = sum(":" in cell and times.is_time(cell) for cell in below)
    return bool(find_header([above, row])) or (clocks > 2 and video_column(row, []) is not None)


def read(file: str, header: Header, rows: Iterable[list[str]]) -> tuple[Columns, Cells]:
    """The rows below the header, as the columns `video, rater, phase, start` and any `end`."""
    columns = Columns(
        count=5,
        phases={2: ""},
        start=3,
        end=4 if any(end is not None for _, _, end in header.phases) else None,
        in_frames=header.in_frames,
        end_is_duration=header.end_is_duration,
        video=None if header.video is None else 0,
        rater=None if header.rater is None else 1,
    )
    numbers: list[int] = []  # Of each segment's row in the file.

    def segments() -> Iterator[list[str]]:
        for number, row in enumerate(rows, start=header.above + 1):
            if not any(row[1:]):
                continue
            found = _segments(header, dict(enumerate(map(str.strip, row))), columns.end is not None)
            numbers.extend([number] * len(found))
            yield from found

    return columns, read_cells(file, columns, segments(), numbers)


def _segments(header: Header, row: dict[int | None, str], has_ends: bool) -> list[list[str]]:
    """A case's phases in order. One that has no times did not happen."""

    def time(column: int | None) -> str:
        return "" if _ABSENT.fullmatch(cell := row.get(column, "")) else cell

    found = [(name, time(a), b) for name, a, b in header.phases if time(a) or time(b)]
    starts = [start for _, start, _ in found]
    order = np.argsort(
        times.parse(starts, timecodes=bool(times.timecode_mark(starts))), stable=True
    )
    found, close = [found[index] for index in order], time(header.close)
    keys = [row.get(header.video, ""), row.get(header.rater, "")]
    following = [*(start for _, start, _ in found[1:]), close]
    segments = [
        [*keys, name, start, until if end is None else time(end)]
        for (name, start, end), until in zip(found, following, strict=False)
    ]
    return segments + ([[*keys, "", close]] if segments and close and not has_ends else [])


def _read_header(row: list[str], over: list[str], number: int) -> Header | None:
    parsed = {x: each for x, cell in enumerate(row) if (each := _parse_heading(cell))}
    if sum(role == "start" and not name for name, role, _ in parsed.values()) > 1:
        # The names are in the row above, each over its first column.
        over = [cell.strip() for cell in over] + [""] * len(row)
        names = list(itertools.accumulate(over, _or_left))
        parsed = {x: (name or names[x], role, unit) for x, (name, role, unit) in parsed.items()}
        row = [cell or above for cell, above in zip(row, over, strict=False)]
    whole = {x for x, (name, _, _) in parsed.items() if _WHOLE.fullmatch(name_key(name))}
    roles = {role for x, (_, role, _) in parsed.items() if x not in whole}
    ending = "end" if "end" in roles else "duration"
    ends = [x for x, (_, role, _) in parsed.items() if role == ending and x not in whole]
    phases, units = [], set()
    for x, (name, role, in_frames) in parsed.items():
        if role == "start" and x not in whole:
            end = next((e for e in ends if name_key(parsed[e][0]) == name_key(name)), None)
            ends = [e for e in ends if e != end]
            phases.append((name, x, end))
            units.add(in_frames)
    if len({name_key(name) for name, _, _ in phases}) < 2 or len(units) > 1:
        return None
    close = next((x for x in sorted(whole) if parsed[x][1] == "end"), None)
    video = video_column([cell if x not in parsed else "" for x, cell in enumerate(row)], [])
    video = 0 if video is None and 0 not in parsed else video
    return Header(
        number, phases, video, rater_column(row), close, units.pop(), ending == "duration"
    )


def _parse_heading(cell: str) -> tuple[str, str, bool] | None:
    """Its phase's name, its role, and whether it counts frames."""
    for pattern in _HEADINGS if len(cell) <= _LONGEST_HEADING else ():
        if match := pattern.fullmatch(" ".join(cell.split())):
            role, unit = match["role"].lower(), match["unit"].lower()
            return match["name"], _ROLES.get(role, role), "frame" in unit and ":" not in unit
    return None


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _clock_times(cells: tuple[str, ...]) -> bool:
    filled = [cell.strip() for cell in cells if not _ABSENT.fullmatch(cell.strip())]
    return bool(filled) and all(":" in cell and times.is_time(cell) for cell in filled)
