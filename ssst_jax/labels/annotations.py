"""Labels as a file gives them, before names become ids and frame numbers become seconds."""

import dataclasses
import functools
import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ssst_jax.labels.phases import is_blank, name_key
from ssst_jax.runtime.errors import UserError

MAX_FILE_BYTES = 64 << 20
OPEN = math.inf  # The end of an interval that lasts until the recording's.
SPAN = np.dtype([("start", float), ("end", float), ("name", object), ("row", int)])


@dataclasses.dataclass(frozen=True, eq=False)
class Annotations:
    """One tier of one recording's labels: ordered intervals that do not overlap.

    One that ends where it starts is a point. It gives the phase of one moment, and no boundary.
    """

    file: str  # For messages.
    # [N] `SPAN` records. Ends are exclusive, or OPEN. `row` is the place in the file, from 1.
    spans: np.recarray
    in_frames: bool = False  # Whether times are frame numbers from 0, rather than seconds.
    rate: float | None = None  # Of the frame numbers, where the file states it.
    tier: str = ""  # Its sheet, column or track, in a file that has several.
    predicted: bool | None = None  # Where the file says that it is a prediction, or the truth.
    frames: np.ndarray | None = None  # [rows], in a table with a row per frame.
    step: int = 1  # Frames from one such row to the next.
    rivals: tuple[str, ...] = ()  # The headings of other columns that might hold a prediction.

    @classmethod
    def of(cls, file: str, intervals: Iterable[tuple[float, float, str]], **fields: Any) -> Self:
        """From (start, end, phase name) in any order, and any other fields by name."""
        spans = np.array([(*span, row) for row, span in enumerate(intervals, start=1)], SPAN)
        return cls(file, np.sort(spans).view(np.recarray), **fields)

    @functools.cached_property
    def firsts(self) -> dict[str, np.record]:
        """The first span of each name, in order."""
        indices: dict[str, int] = {}
        for index, name in enumerate(self.spans.name):
            indices.setdefault(name, index)
        return {name: self.spans[index] for name, index in indices.items()}

    @property
    def names(self) -> list[str]:
        """The phases' names in order of appearance, less those that mean unlabelled."""
        return [name for name in self.firsts if not is_blank(name)]

    @property
    def only_points(self) -> bool:
        """Whether no phase is given any length, so that there is nothing to score against."""
        return all(map(is_blank, set(self.spans.name[self.spans.end > self.spans.start])))

    def without_redundant_points(self) -> Self:
        """Leaves out each point that lies inside an interval of its own phase."""
        spans = self.spans
        if not (point := spans.end == spans.start).any():
            return self
        before = spans[np.maximum.accumulate(np.where(point, 0, np.arange(len(spans))))]
        redundant = point & (spans.start < before["end"]) & (spans.name == before["name"])
        return dataclasses.replace(self, spans=spans[~redundant])

    def place(self, name: str) -> str:
        """Where a name first occurs, for a message."""
        return f"{self.file}, row {self.firsts[name].row}"

    def same_labels(self, other: Self) -> bool:
        ours, theirs = (
            [(start, end, name_key(name)) for start, end, name, _ in each.spans.tolist()]
            for each in (self, other)
        )
        return ours == theirs

    def check(self) -> None:
        """Refuses intervals that lie outside a recording's time, run backwards or overlap."""
        spans = self.spans
        for span in spans[~np.isfinite(spans.start) | (spans.start < 0) | np.isnan(spans.end)][:1]:
            raise UserError(
                f"{self.file}, row {span.row}: {span.start:g} to {span.end:g} is not a time in a "
                "recording. Count from its start."
            )
        for span in spans[spans.end < spans.start][:1]:
            raise UserError(
                f"{self.file}, row {span.row}: it ends at {span.end:g}, before its start at "
                f"{span.start:g}. Count from the video's start, with no thousands separator."
            )
        for index in np.flatnonzero(spans.start[1:] < spans.end[:-1])[:1]:
            before, span = spans[index : index + 2]
            raise UserError(
                f"{self.file}, row {span.row}: it starts at {span.start:g}, but row {before.row} "
                f"lasts until {before.end:g}. Intervals must not overlap."
            )


def check_size(file: str, size: int) -> None:
    """Refuses a label file that is far larger than any operation's."""
    if size > MAX_FILE_BYTES:
        raise UserError(f"{file}: a label file may hold {MAX_FILE_BYTES >> 20} MB at most.")
