"""The HeiChole data set."""

from ssst_datasets.public import PublicBuilder
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.labels.phases import CHOLEC80


class HeiChole(PublicBuilder):
    """The 24 public operations, in Cholec80's phases. The challenge withholds its test videos.

    Labels are ids from 0, one per frame of the video, which has 25 or 50 a second.
    """

    name = "heichole"
    DESCRIPTION = (
        "HeiChole: laparoscopic cholecystectomies from three centres, labelled with seven phases "
        "(Wagner et al. 2021)."
    )
    HOMEPAGE = "https://endovissub-workflowandskill.grand-challenge.org"
    PHASES = CHOLEC80
    ARCHIVE = "hei.?chole"
    LAYOUT = "Hei-Chole1.mp4 and Hei-Chole1_Annotation_Phase.csv"
    VIDEO = r"Hei-?Chole(\d+)"
    LABELS = rf"{VIDEO}_Annotation_Phase"
    NAME = "Hei-Chole{}"

    def _choose_video(self, copies: list[SourceFile]) -> SourceFile:
        """Of a video in several resolutions, the best."""
        return max(copies, key=lambda file: file.size)
