"""The workflow task of the AutoLaparo data set."""

from collections.abc import Sequence
from typing import ClassVar

from ssst_datasets.public import PublicBuilder
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.public import autolaparo
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations


class AutoLaparo(PublicBuilder):
    """10 training, 4 validation and 7 test operations, in seven phases."""

    name = "autolaparo"
    DESCRIPTION = (
        "AutoLaparo, task 1: 21 laparoscopic hysterectomies labelled with seven phases "
        "(Wang et al. 2022)."
    )
    HOMEPAGE = "https://autolaparo.github.io"
    PHASES = autolaparo.PHASES
    LABEL_FPS = autolaparo.FPS
    ARCHIVE = "autolaparo"
    LAYOUT = "videos/01.mp4 and labels/label_01.txt"
    VIDEO = r"(\d\d)"
    LABELS = autolaparo.LABELS
    SPLITS: ClassVar[dict[str, str]] = {
        f"{number:02}": "train" if number <= 10 else "validation" if number <= 14 else "test"
        for number in range(1, 22)
    }

    @classmethod
    def _has_layout(cls, files: Sequence[SourceFile]) -> bool:
        """Anyone might use these names, so the labels must have its header too."""
        tables = (file for found in cls._label_files(files).values() for file in found)
        return super()._has_layout(files) and all(map(autolaparo.has_header, tables))

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        return autolaparo.from_zero(super()._read_labels(recording, file))
