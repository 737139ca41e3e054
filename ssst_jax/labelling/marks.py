"""One recording's labels as a person edits them: in the editor's JSON, and in a table."""

import csv
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ssst_jax.labels.intervals import Intervals
from ssst_jax.labels.phases import UNLABELLED, Phases
from ssst_jax.labels.tables.sheets import as_text
from ssst_jax.prediction.timeline import csv_line
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS

_HEADER = ["start", "end", "phase", "origin"]
_BOM = "\ufeff"  # It tells Excel that the text is UTF-8.
_LATEST = MAX_HOURS * 3600.0  # Stands for an open end, until the recording's length is known.


class Mark(NamedTuple):
    """A segment in seconds, or a point if it ends where it starts."""

    start: float
    end: float
    phase: str
    accepted: bool = False  # Whether it began as a proposal.


type Marks = tuple[Mark, ...]  # In order, and never overlapping.


def from_json(labels: Any, phases: Sequence[str], seconds: float) -> Marks:
    """Checks the editor's labels, whose phases are indices into `phases`."""
    names = dict(enumerate(phases))
    marks = sorted(
        [
            Mark(float(s["start"]), float(s["end"]), names[s["phase"]], bool(s["accepted"]))
            for s in labels["segments"]
        ]
        + [Mark(float(p["at"]), float(p["at"]), names[p["phase"]]) for p in labels["points"]]
    )
    times = [0, *(time for mark in marks for time in mark[:2]), _LATEST]
    if not (0 < seconds <= _LATEST and all(a <= b for a, b in itertools.pairwise(times))):
        raise UserError("These labels overlap, or lie outside the recording. Undo the last edit.")
    return tuple(marks)


def to_json(marks: Marks, phases: Phases) -> dict[str, list[dict[str, Any]]]:
    rows = [mark._asdict() | {"phase": phases.index(mark.phase)} for mark in marks]
    return {
        "segments": [row for row in rows if row["start"] < row["end"]],
        "points": [{"at": r["start"], "phase": r["phase"]} for r in rows if r["start"] == r["end"]],
    }


def from_intervals(intervals: Intervals, phases: Phases, table: bytes) -> Marks:
    """`table` is the file that they came from. If it is ours, it tells which were accepted."""
    lines = table.decode(errors="replace").splitlines() if is_ours(table) else []
    accepted = {row[0] for row in csv.reader(lines) if row[3:] == ["accepted"]}
    spans = zip(intervals.starts.tolist(), intervals.ends.tolist(), intervals.ids, strict=True)
    return tuple(
        Mark(start, min(end, _LATEST), phases[phase], _time(start) in accepted and start < end)
        for start, end, phase in spans
        if phase != UNLABELLED
    )


def to_intervals(marks: Iterable[Mark], phases: Phases) -> Intervals:
    rows = [(0, 0, UNLABELLED), *((m.start, m.end, phases.index(m.phase)) for m in marks)]
    starts, ends, ids = np.array(rows, float).T
    return Intervals(starts, ends, ids.astype(int))


def within(marks: Marks, seconds: float) -> Marks:
    """Cut to a recording of that length."""
    return tuple(m._replace(end=min(m.end, seconds)) for m in marks if m.start < seconds)


def table(marks: Marks, seconds: float) -> bytes:
    """Unlabelled time has rows too, which show that it is meant."""
    rows, reached = [_HEADER], 0.0
    for mark in (*marks, None):
        if reached < (start := mark.start if mark else seconds):
            rows.append([_time(reached), _time(start), "", ""])
        if mark:
            origin, reached = "accepted" if mark.accepted else "marked", mark.end
            rows.append([_time(mark.start), _time(mark.end), as_text(mark.phase), origin])
    return "".join([_BOM, *map(csv_line, rows)]).encode()


def is_ours(table: bytes) -> bool:
    """Whether a table has just the columns that `table` writes."""
    return table.removeprefix(_BOM.encode()).splitlines()[:1] == [",".join(_HEADER).encode()]


def _time(seconds: float) -> str:
    return f"{seconds:.12g}"
