"""The JIGSAWS data set."""

import dataclasses

from ssst_datasets.public import PublicBuilder, numbered_phases, only
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.public import jigsaws
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.runtime.errors import some


class Jigsaws(PublicBuilder):
    """Trials of three bench tasks, each by one of eight surgeons, in gestures that repeat."""

    name = "jigsaws"
    DESCRIPTION = (
        "JIGSAWS: suturing, knot tying and needle passing with a surgical robot, labelled with "
        "gestures, by Johns Hopkins University and Intuitive Surgical (Gao et al. 2014)."
    )
    HOMEPAGE = "https://cirl.lcsr.jhu.edu/research/hmm/datasets/jigsaws_release"
    FPS = 2.0  # A gesture lasts a few seconds.
    LABEL_FPS = jigsaws.FPS
    ARCHIVE = r"jigsaws|^(Suturing|Knot_Tying|Needle_Passing)\.zip"
    LAYOUT = "video/Suturing_B001_capture2.avi and transcriptions/Suturing_B001.txt"
    VIDEO = rf"{jigsaws.TRIAL}_capture[12]"
    LABELS = rf"transcriptions/{jigsaws.TRIAL}"  # The robot's kinematics have the same file names.
    MAY_LACK = ("video", "labels")

    def _described(self, recordings: list[Recording], files: list[SourceFile]) -> list[Recording]:
        """A trial's name is its task, its surgeon's letter and a number."""
        if len(tasks := sorted({trial.name[:-5] for trial in recordings})) > 1:
            self.notes.append(
                f"Pooling {some(tasks)}. Published scores are for one task at a time: "
                "give that task's folder or zip file as --source."
            )
        return [dataclasses.replace(trial, surgeon=trial.name[-4].upper()) for trial in recordings]

    def _choose_video(self, copies: list[SourceFile]) -> SourceFile:
        """The right eye, or else the left. The other shows the same trial."""
        return only([file for file in copies if file.path.stem.endswith("2")] or copies)

    def _read_labels(self, recording: Recording, file: SourceFile) -> Annotations:
        return jigsaws.read(file)

    def _listed_phases(self, labels: list[Annotations]) -> tuple[str, ...]:
        return numbered_phases(labels)
