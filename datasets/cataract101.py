"""The Cataract-101 data set."""

import dataclasses
from collections.abc import Sequence

from ssst_datasets.public import Files, PublicBuilder
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.public import cataract101
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError, some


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
    NAME = cataract101.NAME

    @classmethod
    def _label_files(cls, files: Sequence[SourceFile]) -> Files:
        tables = cataract101.label_tables(files)
        return dict.fromkeys(cls._media(files), tables) if tables else {}

    def _described(self, recordings: list[Recording], files: list[SourceFile]) -> list[Recording]:
        self._tables = cataract101.Tables(files)
        listed, found = self._tables.labelled, [each.name for each in recordings]
        if unlisted := some(name for name in found if name not in listed):
            raise UserError(
                f"{recordings[0].labels}: it or videos.csv has no row for {unlisted}. "
                "Copy the tables again, or move those videos out."
            )
        if absent := some(name for name in self._tables.videos if name not in found):
            self.notes.append(f"Found {len(found)} of {len(listed)} videos. Missing: {absent}.")
        return [dataclasses.replace(r, surgeon=self._tables.surgeon(r.name)) for r in recordings]

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        return self._tables.labels(recording.name, file)

    def _listed_phases(self, labels: list[Annotations]) -> Phases:
        return self._tables.phases
