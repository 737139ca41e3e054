"""What the public data sets from CAMMA share: fixed names, splits and terms."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from ssst_datasets.base import PhaseBuilder
from ssst_jax.data.sources.listing import VIDEO_SUFFIXES, SourceFile
from ssst_jax.data.sources.recordings import Recording, find_recordings
from ssst_jax.runtime.errors import UserError, some

TWINANDA_2017 = """\
@article{twinanda2017endonet,
  title={EndoNet: A Deep Architecture for Recognition Tasks on Laparoscopic Videos},
  author={Twinanda, Andru P. and Shehata, Sherif and Mutter, Didier and Marescaux, Jacques
          and de Mathelin, Michel and Padoy, Nicolas},
  journal={IEEE Transactions on Medical Imaging},
  year={2017}
}
"""


class CammaBuilder(PhaseBuilder):
    """A data set whose recordings are found by name, at any depth."""

    HOMEPAGE = "https://camma.unistra.fr/datasets"
    LICENSE = "CC BY-NC-SA 4.0"
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f"Request the data set at {HOMEPAGE}. Give the zip file or the unpacked folder as "
        "`source`, or unpack it into `<data_dir>/downloads/manual`."
    )
    SPLITS: ClassVar[dict[str, str]]  # The split of each recording, by name.

    @classmethod
    def recognises(cls, files: Sequence[SourceFile]) -> bool:
        """Whether most of the videos have this data set's names."""
        videos = {file.path.stem for file in files if file.suffix in VIDEO_SUFFIXES}
        return len(videos & cls.SPLITS.keys()) > len(videos) / 2

    def _find_recordings(self, source: Path, files: list[SourceFile]) -> list[Recording]:
        ours = [file for file in files if file.subject in self.SPLITS]
        found, spare = find_recordings(ours)
        if not found:
            raise UserError(
                f"{source}: {self.name} needs {some(f'{name}.mp4' for name in self.SPLITS)}, but "
                f"it holds {some(str(file.path) for file in files) or 'nothing'}. "
                f"{self.MANUAL_DOWNLOAD_INSTRUCTIONS}"
            )
        names = [recording.name for recording in found]
        if doubled := [r.media[0].path for r in found if r.name not in self.SPLITS]:
            raise UserError(f"{source}: {some(map(str, doubled))} share names. Keep one of each.")
        missing = [f"the labels of {r.name}" for r in found if not r.labels]
        missing += [f"the video of {table.subject}" for table in spare if table.is_labels]
        if missing:
            raise UserError(
                f"{source}: missing {some(missing)}. Found {len(names)} videos: {some(names)}. "
                "Copy what is missing, or use --dataset=folder to take the files as they are."
            )
        if absent := [name for name in self.SPLITS if name not in names]:
            self.notes.append(
                f"Found {len(names)} of {self.name}'s {len(self.SPLITS)} recordings. Missing: "
                f"{some(absent)}. Scores will not compare with published ones."
            )
        videos = (file for file in files if file.suffix in VIDEO_SUFFIXES)
        if others := some(str(file.path) for file in videos if file.subject not in self.SPLITS):
            self.notes.append(
                f"Passed over videos that are not {self.name}'s: {others}. "
                "--dataset=folder takes every video, with splits of your own."
            )
        return [dataclasses.replace(r, split=self.SPLITS[r.name]) for r in found]
