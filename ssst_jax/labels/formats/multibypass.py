"""MultiBypass140's files, such as `BBP01.mp4.json`: phases and steps, in milliseconds."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from ssst_jax.labels import documents
from ssst_jax.labels.annotations import Annotations

SUFFIXES = (".json",)
_LEVELS = ("phases", "steps")
_EVENTS = ("out_of_body", "severe_index")  # They are listed as phases, but happen during one.


def read(file: str, content: bytes) -> list[Annotations]:
    """A tier for the phases, and one that `--tier` can choose for the steps."""
    if b'"label_name"' not in content:
        return []
    document = documents.parse_json(file, content)
    levels = [level for level in _LEVELS if isinstance(document, dict) and level in document]
    video = PurePath(file).stem
    return [
        Annotations.of_tool(
            file, _spans(document[level]), video, {"level": level}, on_request=level != levels[0]
        )
        for level in levels
    ]


def _spans(entries: list[dict[str, Any]]) -> Iterator[tuple[float, float, str]]:
    """In seconds. Time that two phases claim is unlabelled."""
    changes: dict[float, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for entry in entries:
        start, end = (documents.number(entry[key]) / 1000 for key in ("start", "end"))
        if end < start:
            raise ValueError(f"{entry['label_name']!r} ends before it starts")
        if (name := documents.text(entry["label_name"])) not in _EVENTS:
            changes[start][name] += 1
            changes[end][name] -= 1
    under_way: dict[str, int] = {}
    for start, end in itertools.pairwise(sorted(changes)):
        for name, change in changes[start].items():
            if count := under_way.pop(name, 0) + change:
                under_way[name] = count
        if len(under_way) == 1:
            yield start, end, next(iter(under_way))
