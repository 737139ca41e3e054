"""The Cataract-101 data set."""

import collections
import csv
import dataclasses
import re
from collections.abc import Sequence

from ssst_datasets.public import Files, PublicBuilder, named_from_one, starts_with
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases, parse_phases
from ssst_jax.labels.tables import sheets
from ssst_jax.runtime.errors import UserError, some

# Each table's first columns, and what their cells must be.
_ID = r"\d{1,9}"
_TABLES = {
    "annotations.csv": {"VideoID": _ID, "FrameNo": _ID, "Phase": _ID},
    "videos.csv": {"VideoID": _ID, "Frames": _ID, "FPS": r"[1-9]\d{0,2}(\.\d+)?", "Surgeon": ".+"},
    "phases.csv": {"Phase": _ID, "Meaning": "[^,]+"},
}


class Cataract101(PublicBuilder):
    """101 operations by four surgeons, in ten phases. It has no split of its own."""

    name = "cataract101"
    DESCRIPTION = (
        "Cataract-101: 101 cataract operations labelled with ten phases, by ITEC, Klagenfurt "
        "(Schoeffmann et al. 2018)."
    )
    ARCHIVE = "cataract.?101"
    LAYOUT = "videos/case_269.mp4, with annotations.csv, videos.csv and phases.csv"
    VIDEO = r"case_(\d+)"
    NAME = "case_{}"

    @classmethod
    def _label_files(cls, files: Sequence[SourceFile]) -> Files:
        """One table labels every video. Its name is common, so its header must tell."""
        named = _called("annotations.csv", files)
        tables = [file for file in named if starts_with(file, rb"VideoID\W+FrameNo\W+Phase")]
        return dict.fromkeys(cls._media(files), tables) if tables else {}

    def _described(self, recordings: list[Recording], files: list[SourceFile]) -> list[Recording]:
        starts, videos, phases = (_rows(name, files) for name in _TABLES)
        in_order = sorted(phases.values(), key=lambda row: int(row[0]))
        self._phases = parse_phases(",".join(meaning for _, meaning in in_order))
        self._videos = {self.NAME.format(video): rest for video, *rest in videos.values()}
        self._starts = collections.defaultdict(list)
        for row, (video, frame, phase) in starts.items():
            self._starts[self.NAME.format(video)].append((int(frame), phase, row))
        listed, found = self._videos.keys() & self._starts, [each.name for each in recordings]
        if unlisted := some(name for name in found if name not in listed):
            raise UserError(
                f"{recordings[0].labels}: it or videos.csv has no row for {unlisted}. "
                "Copy the tables again, or move those videos out."
            )
        if absent := some(name for name in self._videos if name not in found):
            self.notes.append(f"Found {len(found)} of {len(listed)} videos. Missing: {absent}.")
        return [dataclasses.replace(r, surgeon=self._videos[r.name][2]) for r in recordings]

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        """A phase lasts until the next row, which may repeat it, or until the video's end."""
        length, fps, _ = self._videos[recording.name]
        starts, ids, rows = zip(*sorted(self._starts[recording.name]), strict=True)
        spans = zip(starts, [*starts[1:], int(length)], ids, strict=True)
        labels = Annotations.of(str(file), spans, rows, in_frames=True, rate=float(fps))
        labels.check()
        return named_from_one(labels, self._phases)

    def _listed_phases(self, labels: list[Annotations]) -> Phases:
        return self._phases


def _called(name: str, files: Sequence[SourceFile]) -> list[SourceFile]:
    return [file for file in files if file.path.name.lower() == name]


def _rows(name: str, files: Sequence[SourceFile]) -> dict[int, list[str]]:
    """The cells of one of `_TABLES`, by row number."""
    columns, found = _TABLES[name], _called(name, files)
    if len(found) != 1:
        raise UserError(f"{files[0].root}: Cataract-101 needs one {name}, and it has {len(found)}.")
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
