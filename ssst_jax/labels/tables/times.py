"""Reads the times in a table's cells."""

import contextlib
import math
import re
from collections.abc import Sequence

import numpy as np

from ssst_jax.labels.timecodes import TIMECODE
from ssst_jax.labels.timecodes import parse as parse_timecode

TIME = re.compile(
    r"(?:(?:(\d+):(?=[0-5]?\d:))?(\d+):(?=[0-5]?\d(?!\d)))?"  # Hours and minutes.
    r"((?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?)"
)
# As in 1 500 or 1'500. A comma or point is never one, since 1,500 may as well be 1.5.
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)['\u2019\xa0\u202f ](?=\d{3}(?!\d))")
_PLAIN_NUMBERS = re.compile(r"[0-9. ]*")
_TIME_OF_DAY = re.compile(r"\d\s*[ap]\.?m\b|\d[-/.]\d+[-/.]\d+[ T]+\d+:\d\d", re.IGNORECASE)
_DIGITS = 6  # Beyond them, an end and the next start may differ by rounding.
_DAY = 24 * 3600


def is_time(cell: str) -> bool:
    return bool(TIME.fullmatch(cell) or TIMECODE.fullmatch(cell))


def timecode_mark(cells: Sequence[str]) -> str:
    """The `:` or `;` before the frames of the first timecode among the cells, if there is one."""
    return next((match[4] for cell in cells if (match := TIMECODE.fullmatch(cell.strip()))), "")


def parse(cells: Sequence[str], timecodes: bool = False) -> np.ndarray:
    """Reads each `12.5`, `12,5`, `mm:ss` or `h:mm:ss.f`. Anything else gives NaN.

    With `timecodes` it reads those, and otherwise only whole seconds.
    """
    if timecodes:
        plain = parse(cells)
        return np.where(np.floor(plain) == plain, plain, list(map(parse_timecode, cells)))
    joined = "".join(cells)
    if joined.isascii() and joined.isdigit() and all(cells):  # Integers parse six times as fast.
        return np.fromstring(" ".join(cells), np.int64, sep=" ").astype(float)
    if _PLAIN_NUMBERS.fullmatch(joined):
        with contextlib.suppress(ValueError):
            return np.array(cells if all(cells) else [cell or "nan" for cell in cells], float)
    return np.array([_parse_one(cell) for cell in cells])


def _parse_one(cell: str) -> float:
    cell = cell.strip()
    if not (match := TIME.fullmatch(cell) or TIME.fullmatch(_THOUSANDS_SEPARATOR.sub("", cell))):
        return math.nan
    hours, minutes, seconds = match.groups("0")
    return 3600 * float(hours) + 60 * float(minutes) + float(seconds.replace(",", "."))


def why_unreadable(cell: str) -> str:
    """The cause and remedy for a cell that `parse` could not read."""
    if _TIME_OF_DAY.search(cell[:40]):
        return f"{cell[:40]!r} is a time of day. Count from the video's start."
    if is_time(cell.strip()):
        return f"{cell[:40]!r} is not written like the times above. Use timecodes for all or none."
    remedy = "Write mm:ss, h:mm:ss, or a plain number with no thousands separator."
    return f"{cell[:40]!r} is not a time. {remedy}"


def has_minutes_and_seconds(cells: Sequence[str]) -> bool:
    return any(cell.count(":") == 1 for cell in cells)


def as_typed(times: np.ndarray) -> np.ndarray:
    """Undoes what Excel does to a table of mm:ss: it keeps 23:59, but makes 24:30 into 24:30:00."""
    changed = times >= _DAY
    # A recording that really lasts for days has times on the way there, or with seconds.
    if (times[changed] % 60).any() or (times[~changed] > _DAY / 2).any():
        return times
    return np.where(changed, times / 60, times)


def rounded(times: np.ndarray) -> np.ndarray:
    """Rounds as Python does. NumPy's way is inexact, so it only finds the times that change."""
    with np.errstate(over="ignore"):
        result = times.round(_DIGITS)
    changed = result != times
    result[changed] = [round(time, _DIGITS) for time in times[changed].tolist()]
    return result
