"""The Cholec80 data set."""

from collections.abc import Sequence
from typing import ClassVar

from ssst_datasets.camma import TWINANDA_2017, CammaBuilder
from ssst_jax.data.sources.listing import SourceFile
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
    LAYOUT = "videos/video01.mp4 and phase_annotations/video01-phase.txt"
    VIDEO = r"(video\d\d)"
    LABELS = rf"{VIDEO}(?:-phase)?"
    SPLITS: ClassVar[dict[str, str]] = {
        f"video{number:02}": "train" if number <= 40 else "test" for number in range(1, 81)
    }

    @classmethod
    def recognises(cls, files: Sequence[SourceFile]) -> bool:
        """Anyone might name a video `video01`, so the folder of labels must be there too."""
        annotated = any("phase_annotations" in file.path.parts for file in files)
        return annotated and super().recognises(files)
