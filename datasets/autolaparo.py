"""The workflow task of the AutoLaparo data set."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

from ssst_datasets.public import PublicBuilder, named_from_one, starts_with
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations

_PHASES = (
    "Preparation",
    "Dividing Ligament and Peritoneum",
    "Dividing Uterine Vessels and Ligament",
    "Transecting the Vagina",
    "Specimen Removal",
    "Suturing",
    "Washing",
)


class AutoLaparo(PublicBuilder):
    """10 training, 4 validation and 7 test operations, in seven phases."""

    name = "autolaparo"
    DESCRIPTION = (
        "AutoLaparo, task 1: 21 laparoscopic hysterectomies labelled with seven phases "
        "(Wang et al. 2022)."
    )
    HOMEPAGE = "https://autolaparo.github.io"
    PHASES = _PHASES
    LABEL_FPS = 1.0  # Though the header is Cholec80's.
    ARCHIVE = "autolaparo"
    LAYOUT = "videos/01.mp4 and labels/label_01.txt"
    VIDEO = r"(\d\d)"
    LABELS = r"label_(\d\d)"
    SPLITS: ClassVar[dict[str, str]] = {
        f"{number:02}": "train" if number <= 10 else "validation" if number <= 14 else "test"
        for number in range(1, 22)
    }

    @classmethod
    def _has_layout(cls, files: Sequence[SourceFile]) -> bool:
        """Anyone might use these names, so the labels must have its header too."""
        tables = (file for found in cls._label_files(files).values() for file in found)
        return super()._has_layout(files) and all(starts_with(t, rb"frame\s+phase") for t in tables)

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        """Frames and phases count from 1."""
        labels = named_from_one(super()._read_labels(recording, file), _PHASES)
        first = min(1, labels.spans.start[0])
        labels.spans.start -= first
        labels.spans.end -= first
        frames = None if labels.frames is None else labels.frames - first
        return dataclasses.replace(labels, frames=frames)
