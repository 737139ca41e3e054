"""Labels as a file gives them, before names become ids and frame numbers become seconds."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from ssst_jax.labels.phases import is_blank, name_key
from ssst_jax.runtime.errors import UserError

MAX_FILE_BYTES = 64 << 20
OPEN = math.inf  # The end of an interval that lasts until the recording's.
SPAN = np.dtype([("start", float), ("end", float), ("name", object), ("row", int)])

_IN_TOOL = (
    "Give each moment one phase: shorten or delete one of them in the tool, and export again."
)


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
    tier_names: tuple[str, ...] = ()  # What `--tier` may call it.
    on_request: bool = False  # Whether it is labels only if `--tier` names it.
    video: str = ""  # The name or path of what it labels, where the file says.
    sheet: str = ""  # Its title in a workbook of several, which may be a video's name too.
    item: str = "row"  # What a span's `row` counts, for messages.
    from_tool: bool = False  # Whether an annotation tool wrote it, so that its units are certain.
    first_frame: int = 0  # The number that the tool shows for it.
    rate_question: str = ""  # How to ask for `rate`, where the video's own would not do.
    # What was taken off the file's frame numbers, which are a folder's image numbers otherwise.
    # None where the file counts frames by their position.
    origin: int | None = 0
    timecode: str = ""  # Where times are timecodes, the mark before their frames: `:` or `;`.
    as_frames: "Annotations | None" = None  # The other reading of numbers that have no heading.
    predicted: bool | None = None  # Where the file says that it is a prediction, or the truth.
    frames: np.ndarray | None = None  # [rows], in a table with a row per frame.
    step: int = 1  # Frames from one such row to the next.
    rivals: tuple[str, ...] = ()  # The headings of other columns that might hold a prediction.

    @classmethod
    def of(
        cls,
        file: str,
        intervals: Iterable[tuple[float, float, str]],
        rows: Iterable[int] | None = None,
        **fields: Any,
    ) -> Self:
        """From (start, end, phase name) in any order, and any other fields by name."""
        numbered = zip(intervals, rows or itertools.count(1), strict=False)
        spans = np.array([(*span, row) for span, row in numbered], SPAN)
        return cls(file, np.sort(spans).view(np.recarray), **fields)

    @classmethod
    def of_tool(
        cls,
        file: str,
        intervals: Iterable[tuple[float, float, str]],
        video: str,
        names: Mapping[str, str],
        item: str = "annotation",
        **fields: Any,
    ) -> Self:
        """One tier of an annotation tool's file. `names` is such as `{"track": "steps"}`."""
        given = {kind: name for kind, name in names.items() if name}
        tier = " of ".join(f"{kind} {name!r}" for kind, name in given.items())
        fields = {"origin": None, "tier": tier, "tier_names": tuple(given.values()), **fields}
        return cls.of(file, intervals, video=video, item=item, from_tool=True, **fields)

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
        return self.place_of(self.firsts[name])

    def place_of(self, span: np.record) -> str:
        video = f", {self.video!r}" if self.video and self.item != "row" else ""
        return f"{self.file}{video}, {self.item} {span.row}"

    def same_labels(self, other: Self) -> bool:
        ours, theirs = (
            [(start, end, name_key(name)) for start, end, name, _ in each.spans.tolist()]
            for each in (self, other)
        )
        return ours == theirs

    def check(self) -> None:
        """Refuses intervals that lie outside a recording's time, run backwards or overlap."""
        spans = self.spans
        for span in spans[np.isnan(spans.start) | np.isnan(spans.end)][:1]:
            raise UserError(
                f"{self.place_of(span)}: {span.name[:60]!r} has no start or end of its own. "
                "Align it with the video, or choose another tier with --tier."
            )
        for span in spans[np.isinf(spans.start) | (spans.start < 0)][:1]:
            raise UserError(
                f"{self.place_of(span)}: {span.start:g} to {span.end:g} is not a time in a "
                "recording. Count from its start."
            )
        for span in spans[spans.end < spans.start][:1]:
            raise UserError(
                f"{self.place_of(span)}: it ends at {span.end:g}, before its start at "
                f"{span.start:g}. Count from the video's start, with no thousands separator."
            )
        for index in np.flatnonzero(spans.start[1:] < spans.end[:-1])[:1]:
            before, span = spans[index : index + 2]
            first = self.origin or 0
            again = span.name == before.name and not (self.video or self.from_tool)
            several = " If there are several videos, add a column 'video'." if again else ""
            if self.from_tool and self.in_frames:
                raise UserError(
                    f"{self.place_of(span)}: {span.name[:60]!r} and {before.name[:60]!r} overlap "
                    f"from frame {span.start + self.first_frame:.0f}. {_IN_TOOL}"
                )
            raise UserError(
                f"{self.place_of(span)}: it starts at {span.start + first:g}, but {self.item} "
                f"{before.row} lasts until {before.end:g}, so {before.name[:60]!r} and "
                f"{span.name[:60]!r} overlap. Give each moment one phase.{several}"
            )


def check_size(file: str, size: int) -> None:
    """Refuses a label file that is far larger than any operation's."""
    if size > MAX_FILE_BYTES:
        raise UserError(f"{file}: a label file may hold {MAX_FILE_BYTES >> 20} MB at most.")
