"""The MultiBypass140 data set."""

import dataclasses
import re
from typing import ClassVar

from ssst_datasets.public import PublicBuilder, numbered_phases
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases

_FIRST_FOLD = {"validation": "labels/val/1fps_0.pickle", "test": "labels/test/1fps_0.pickle"}


class MultiBypass140(PublicBuilder):
    """70 operations from Bern and 70 from Strasbourg, in 12 phases or 46 steps."""

    name = "multibypass140"
    DESCRIPTION = (
        "MultiBypass140: 140 laparoscopic gastric bypasses labelled with phases and steps, by "
        "CAMMA (University of Strasbourg) and Inselspital, Bern (Lavanchy et al. 2024)."
    )
    HOMEPAGE = "https://github.com/CAMMA-public/MultiBypass140"
    LICENSE = "CC BY-NC-SA 4.0"
    PHASES = (
        "preparation",
        "gastric_pouch_creation",
        "omentum_division",
        "gastrojejunal_anastomosis",
        "anastomosis_test",
        "jejunal_separation",
        "closure_petersen_space",
        "jejunojejunal_anastomosis",
        "closure_mesenteric_defect",
        "cleaning_coagulation",
        "disassembling",
        "other_intervention",
    )
    ARCHIVE = "multibypass"
    LAYOUT = f"videos/BBP01.mp4, and labels_by70/BBP01.mp4.json from {HOMEPAGE}"
    VIDEO = r"([BS]BP\d\d)"
    IMAGE = rf"{VIDEO}/\1_\d{{8}}"
    LABELS = rf"{VIDEO}\.mp4"
    SPLITS: ClassVar[dict[str, str]] = {
        f"{centre}BP{number:02}": "train" for centre in "BS" for number in range(1, 71)
    }

    def _described(self, recordings: list[Recording], files: list[SourceFile]) -> list[Recording]:
        """Takes the first official fold. Its files are searched for names, and never unpickled."""
        splits = {
            name.decode(): split
            for split, ending in _FIRST_FOLD.items()
            for file in files
            if file.suffix == ".pickle" and file.path.match(ending)
            for name in re.findall(self.VIDEO.encode(), file.label_bytes())
        }
        tested = {name[0] for name, split in splits.items() if split == "test"}
        if not tested >= {recording.name[0] for recording in recordings}:
            self.notes.append(
                f"The official split is not used, as it needs each centre's {_FIRST_FOLD['test']}."
            )
            return recordings
        return [dataclasses.replace(r, split=splits.get(r.name, "train")) for r in recordings]

    def _listed_phases(self, labels: list[Annotations]) -> Phases | None:
        """Steps have their numbers in their names."""
        if all("steps" in file.tier_names for file in labels):
            return numbered_phases(labels)
        return self.PHASES
