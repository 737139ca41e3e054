"""Cataract-101's three tables."""

import collections
import csv
import re
from collections.abc import Sequence

from ssst_jax.data.sources.excerpts import Excerpt
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.public.tables import named_from_one, starts_with
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import parse_phases
from ssst_jax.labels.tables import sheets
from ssst_jax.runtime.errors import UserError

NAME = "case_{}"

# Each table's first columns, and what their cells must be.
_ID = r"\d{1,9}"
_TABLES = {
    "annotations.csv": {"VideoID": _ID, "FrameNo": _ID, "Phase": _ID},
    "videos.csv": {"VideoID": _ID, "Frames": _ID, "FPS": r"[1-9]\d{0,2}(\.\d+)?", "Surgeon": ".+"},
    "phases.csv": {"Phase": _ID, "Meaning": "[^,]+"},
}


class Tables:
    """What they say of each video, by its name."""

    def __init__(self, files: Sequence[SourceFile]) -> None:
        starts, videos, phases = (_rows(name, files) for name in _TABLES)
        in_order = sorted(phases.values(), key=lambda row: int(row[0]))
        self.phases = parse_phases(",".join(meaning for _, meaning in in_order))
        self.videos = {NAME.format(video): rest for video, *rest in videos.values()}
        self._starts = collections.defaultdict(list)
        for row, (video, frame, phase) in starts.items():
            self._starts[NAME.format(video)].append((int(frame), phase, row))
        self.labelled = [name for name in self.videos if name in self._starts]

    def surgeon(self, video: str) -> str:
        return self.videos[video][2]

    def labels(self, video: str, file: SourceFile) -> Annotations:
        """A phase lasts until the next row, which may repeat it, or until the video's end."""
        length, fps, _ = self.videos[video]
        starts, ids, rows = zip(*sorted(self._starts[video]), strict=True)
        spans = zip(starts, [*starts[1:], int(length)], ids, strict=True)
        labels = Annotations.of(str(file), spans, rows, in_frames=True, rate=float(fps))
        labels.check()
        return named_from_one(labels, self.phases)


def label_tables(files: Sequence[SourceFile]) -> list[SourceFile]:
    """One table labels every video. Its name is common, so its header must tell."""
    named = _called("annotations.csv", files)
    return [file for file in named if starts_with(file, rb"VideoID\W+FrameNo\W+Phase")]


def truths(files: Sequence[SourceFile]) -> list[Excerpt]:
    if not (found := label_tables(files)):
        return []
    tables = Tables(files)
    return [Excerpt.of(found[0], name, [tables.labels(name, found[0])]) for name in tables.labelled]


def _called(name: str, files: Sequence[SourceFile]) -> list[SourceFile]:
    return [file for file in files if file.path.name.lower() == name]


def _rows(name: str, files: Sequence[SourceFile]) -> dict[int, list[str]]:
    """The cells of one of `_TABLES`, by row number."""
    columns, found = _TABLES[name], _called(name, files)
    if len(found) != 1:
        raise UserError(
            f"{files[0].root}: Cataract-101 needs one {name}, and it has {len(found)}. "
            "Give the folder that holds its three tables."
        )
    (file,), remedy = found, f"It needs the columns {';'.join(columns)}. Copy it again."
    try:
        for _, reading in sheets.readings(str(file), file.label_bytes()):
            if next(reading, [])[: len(columns)] == list(columns):
                rows = {n: row[: len(columns)] for n, row in enumerate(reading, 2) if any(row)}
                break
        else:
            raise UserError(f"{file}: its header is not Cataract-101's. {remedy}")
    except csv.Error as error:
        raise UserError(f"{file}: {error}. {remedy}") from error
    for number, row in rows.items():
        if len(row) < len(columns) or not all(map(re.fullmatch, columns.values(), row)):
            raise UserError(f"{file}, row {number}: it is damaged. {remedy}")
    return rows
