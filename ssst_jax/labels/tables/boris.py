"""BORIS's tables of events: aggregated, with a row per state, or with a row per start and stop."""

import bisect
import collections
import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Iterator

from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.tables import times
from ssst_jax.labels.tables.columns import heading_key
from ssst_jax.runtime.errors import UserError

_SWITCH_SECONDS = 0.0015  # BORIS stops a state 1 ms before the one that excludes it starts.


@dataclasses.dataclass(frozen=True)
class _Event:
    row: int
    start: float
    end: float
    cells: dict[str, str]  # By `heading_key`. Missing ones are empty.


def is_header(row: list[str]) -> bool:
    if "behavior" not in "".join(row).casefold():
        return False
    keys = set(map(heading_key, row))
    return "behavior" in keys and (
        {"starts", "stops"} <= keys or ("time" in keys and bool(keys & {"status", "behaviortype"}))
    )


def read(file: str, above: list[list[str]], rows: Iterable[list[str]]) -> list[Annotations]:
    """A tier per observation, video, subject and category. `above` ends in the header."""
    keys = list(map(heading_key, above[-1]))
    # Older exports of single events give the observation's facts above the header.
    facts = {heading_key(row[0]): row[1] for row in above[:-1] if len(row) > 1}
    filled = (
        (number, collections.defaultdict(str, facts | dict(zip(keys, map(str.strip, row)))))  # noqa: B905
        for number, row in enumerate(rows, start=len(above) + 1)
        if "".join(row).strip()
    )
    events = list(_events(file, filled))
    # Beside states, a POINT row is something that happened during a phase.
    events = [event for event in events if event.end != event.start] or events
    observations = collections.defaultdict(list)
    for event in events:
        observations[event.cells["observationid"]].append(event)
    tiers = []
    for observation, own in observations.items():
        groups = collections.defaultdict(list)
        for video, event in _in_videos(observation, own):
            category = event.cells["behavioralcategory"].removeprefix("Not defined")
            groups[video, event.cells["subject"], category].append(event)
        for (video, subject, category), group in groups.items():
            names = {"subject": subject, "category": category, "observation": observation}
            group.sort(key=lambda event: event.start)
            group += _closing(group)
            rows_used = [event.row for event in group]
            tiers.append(
                Annotations.of_tool(file, _spans(group), video, names, "row", rows=rows_used)
            )
    return tiers or [Annotations.of_tool(file, [], "", {}, "row")]


def _events(file: str, rows: Iterable[tuple[int, dict[str, str]]]) -> Iterator[_Event]:
    """Each state or point, in seconds from the start of its observation's first video."""
    started: dict[tuple[str, ...], _Event] = {}
    for number, cells in rows:
        place, kind = f"{file}, row {number}", (cells["status"] or cells["behaviortype"]).upper()
        offset = _seconds(place, cells["timeoffsets"] or "0")
        start = _seconds(place, cells["starts"] or cells["time"]) - offset
        state = cells["observationid"], cells["subject"], cells["behavior"]
        if kind == "START" and state not in started:
            started[state] = _Event(number, start, math.nan, cells)
        elif kind == "STOP" and state in started:
            yield dataclasses.replace(started.pop(state), end=start)
        elif kind in ("START", "STOP"):
            raise _unpaired(place)
        else:
            end = start if kind == "POINT" else _seconds(place, cells["stops"]) - offset
            yield _Event(number, start, end, cells)
    for event in started.values():
        raise _unpaired(f"{file}, row {event.row}")


def _in_videos(observation: str, events: list[_Event]) -> Iterator[tuple[str, _Event]]:
    """Each event with its video. Times run on across the videos that one player shows in turn."""
    cells = events[0].cells
    source = re.sub(r"\|?player #[2-9].*", "", cells["source"]).removeprefix("player #1:")
    videos, lengths = (
        source.split(";"),
        times.parse(cells["mediadurations"].split("|")[0].split(";")),
    )
    if not 1 < len(videos) == len(lengths) or math.isnan(lengths.sum()):
        named = {
            each.cells["mediafilename"] or each.cells["mediafile"] or each.cells["mediafilepath"]
            for each in events
        }
        video = named.pop() if len(named) == len(videos) == 1 else ""
        # With no lengths to part them by, the videos are the parts of one recording.
        yield from ((observation if video in ("", "NA") else video, event) for event in events)
        return
    edges = [0.0, *itertools.accumulate(lengths[:-1].tolist()), math.inf]
    for event in events:
        first = max(0, bisect.bisect_right(edges, event.start) - 1)
        for index in range(first, max(first + 1, bisect.bisect_left(edges, event.end))):
            start = event.start if index == first else edges[index]
            end = min(event.end, edges[index + 1])
            part = dataclasses.replace(event, start=start - edges[index], end=end - edges[index])
            yield videos[index], part


def _closing(events: list[_Event]) -> list[_Event]:
    """An unlabelled point at the end of an older observation, which then fits no shorter video."""
    last = max(events, key=lambda event: event.end)
    total = float(times.parse([last.cells["totallength"]])[0])
    if last.cells["source"] or not total > last.end:
        return []
    return [_Event(last.row, total, total, {"behavior": ""})]


def _spans(events: list[_Event]) -> Iterator[tuple[float, float, str]]:
    starts = [event.start for event in events[1:]]
    for event, following in zip(events, [*starts, math.inf], strict=True):
        switched = event.start < event.end and abs(following - event.end) < _SWITCH_SECONDS
        end = following if switched else event.end
        yield round(event.start, 6), round(end, 6), event.cells["behavior"]


def _seconds(place: str, cell: str) -> float:
    if math.isnan(seconds := times.parse([cell.removeprefix("-")])[0]):
        raise UserError(f"{place}: {times.why_unreadable(cell)}")
    return float(-seconds if cell.startswith("-") else seconds)


def _unpaired(place: str) -> UserError:
    return UserError(f"{place}: this state's START and STOP are not paired. Mend it in BORIS.")
