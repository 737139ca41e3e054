"""The Cholec80 data set, as videos or as the frames of CAMMA's `cholec80.tar.gz`."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

from ssst_datasets.camma import TWINANDA_2017, CammaBuilder
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import CHOLEC80


class Cholec80(CammaBuilder):
    """40 training and 40 test operations, in seven phases."""

    name = "cholec80"
    DESCRIPTION = (
        "Cholec80: 80 laparoscopic cholecystectomies labelled with seven phases, by CAMMA "
        "(University of Strasbourg, IRCAD)."
    )
    CITATION = TWINANDA_2017
    PHASES = CHOLEC80
    ARCHIVE = "cholec80"
    LAYOUT = (
        "videos/video01.mp4 or frames/video01/video01_000001.png, and "
        "phase_annotations/video01-phase.txt"
    )
    VIDEO = r"(video\d\d)"
    IMAGE = rf"{VIDEO}/\1_\d{{6}}"
    LABELS = rf"{VIDEO}(?:-phase)?"
    SPLITS: ClassVar[dict[str, str]] = {
        f"video{number:02}": "train" if number <= 40 else "test" for number in range(1, 81)
    }

    @classmethod
    def _has_layout(cls, files: Sequence[SourceFile]) -> bool:
        """Anyone might name a video `video01`, so the folder of labels must be there too."""
        annotated = any("phase_annotations" in file.path.parts for file in files)
        return annotated and super()._has_layout(files)

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        """Beside images, the labels still count the frames of the 25 fps video."""
        labels = super()._read_labels(recording, file)
        if recording.image_fps and not self._settings.label_fps:
            return dataclasses.replace(labels, rate=25.0)
        return labels
