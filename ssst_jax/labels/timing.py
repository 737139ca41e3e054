"""Turns label tables into the one thing that they all mean: phase ids over seconds."""

import collections
import dataclasses
import difflib
import math
import statistics
from collections.abc import Sequence

import numpy as np

from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.intervals import Intervals
from ssst_jax.labels.phases import MAX_PHASES, UNLABELLED, Phases, known_phases, name_key
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.runtime.progress import note

LENGTH_TOLERANCE_SECONDS = 10.0


def units_per_second(
    table: Annotations, label_fps: float | None, video_fps: float | None = None
) -> float:
    """What to divide the table's numbers by, to get seconds."""
    if not table.in_frames:
        return 1.0
    return label_fps or video_fps or rate_from_step(table.file, table.step)


def rate_from_step(name: str, step: int) -> float:
    """The rate of frame numbers that come with no video, where their spacing tells it."""
    if step != 25:
        raise UserError(
            f"{name}: the frame numbers could count at 1 fps, 25 fps or another rate. "
            "Say which with --label_fps."
        )
    return 25.0


def check_names(table: Annotations, phases: Phases) -> dict[str, int]:
    """The id of each name (or id) in the table. Refuses any that `phases` lacks."""
    known = {str(index): index for index in range(len(phases))}
    if any(phase.isdecimal() for phase in phases):
        known = {}  # Numbers are these phases' names, so they cannot be ids too.
    known |= {name_key(phase): index for index, phase in enumerate(phases)}
    ids = {"": UNLABELLED}
    for span in table.first_spans():
        if span.name in ids:
            continue
        if name_key(span.name) not in known:
            raise UserError(
                f"{table.file}, row {span.row}: {span.name[:60]!r} is not one of the phases "
                f"({', '.join(phases)}). Correct it, or list the phases with --phases."
            )
        ids[span.name] = known[name_key(span.name)]
    return ids


def to_intervals(table: Annotations, phases: Phases, rate: float) -> Intervals:
    """Turns the table's names into ids, and divides its numbers by `rate`."""
    ids, last = check_names(table, phases), table.spans[-1]
    if _reach(last) / rate > MAX_HOURS * 3600:
        raise UserError(f"{table.file}, row {last.row}: past the limit of {MAX_HOURS} hours.")
    spans = table.spans
    return Intervals(
        spans.start / rate, spans.end / rate, np.array([ids[name] for name in spans.name])
    )


def shifted(table: Annotations, frames: int) -> Annotations:
    """The table with `frames` added to every start and end."""
    spans = table.spans.copy()
    spans.start += frames
    spans.end += frames
    return dataclasses.replace(table, spans=spans)


def check_length(table: Annotations, rate: float, video_seconds: float, fps: float) -> None:
    """Refuses labels whose length says that they count in other units, or suit another video."""
    last = table.spans[-1]
    tolerance = max(LENGTH_TOLERANCE_SECONDS, 1 / fps, table.step / rate)
    # Intervals may leave the end of a video unlabelled, but hardly most of it.
    shortest = video_seconds if table.frames is not None else video_seconds / 2
    short = last.end / rate < shortest - tolerance
    # Starts in minutes would all fall at the very beginning.
    short |= math.isinf(last.end) and bool(last.name) and 0 < last.start / rate < video_seconds / 30
    if short or _reach(last) / rate > video_seconds + tolerance:
        remedy = "--label_fps" if table.in_frames else "that times are seconds, mm:ss or h:mm:ss"
        raise UserError(
            f"{table.file}, row {last.row}: the labels reach {_reach(last) / rate:.0f} s, but the "
            f"video lasts {video_seconds:.0f} s. Check that they belong together, and {remedy}. "
            "If they are right, add rows with no phase, up to the video's end."
        )


def _reach(span: np.record) -> float:
    return span.end if math.isfinite(span.end) else span.start


def infer_phases(tables: Sequence[Annotations]) -> Phases:
    """The tables' phases: a public data set's list, or else in the order they usually start."""
    spellings: dict[str, str] = {}
    first_starts = collections.defaultdict(list)
    for table in tables:
        length = _reach(table.spans[-1]) or 1.0
        starts: dict[str, float] = {}
        for span in table.first_spans():
            if span.name:
                spellings.setdefault(key := name_key(span.name), " ".join(span.name.split()))
                starts.setdefault(key, span.start / length)
        for key, start in starts.items():
            first_starts[key].append(start)
        if len(spellings) > MAX_PHASES:
            raise UserError(f"{table.file}: over {MAX_PHASES} phases. Check the phase column.")
    numbers = [key for key in spellings if key.isdecimal()]
    if known := known_phases(spellings.keys() - numbers):
        if numbers:
            note(f"Taking ids to count from 0 = {known[0]}. If they do not, give --phases.")
        return known
    if len(numbers) == len(spellings):
        return tuple(sorted(numbers, key=int))
    if numbers:
        file = next(t.file for t in tables if any(name_key(n) in numbers for n in t.spans.name))
        raise UserError(f"{file}: it gives ids among names. List the names in order with --phases.")
    _check_spelling(tables)
    order = sorted(spellings, key=lambda key: statistics.median(first_starts[key]))
    return tuple(spellings[key] for key in order)


def _check_spelling(tables: Sequence[Annotations]) -> None:
    """Refuses a name that occurs once and is nearly a usual one: a slip would become a phase."""
    counts = collections.Counter(name_key(name) for table in tables for name in table.spans.name)
    places: dict[str, tuple[str, np.record]] = {}
    for table in tables:
        for span in table.first_spans():
            places.setdefault(name_key(span.name), (table.file, span))
    usual = [key for key in places if counts[key] > 1]
    for key, (file, span) in places.items():
        if counts[key] > 1 or any(map(str.isdecimal, key)):
            continue
        for match in difflib.get_close_matches(key, usual, n=1, cutoff=0.88):
            raise UserError(
                f"{file}, row {span.row}: {span.name!r} occurs only here. If it means "
                f"{places[match][1].name!r}, correct it. If not, list the phases with --phases."
            )
