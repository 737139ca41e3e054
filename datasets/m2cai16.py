"""The m2cai16-workflow data set."""

from typing import ClassVar

from ssst_datasets.camma import TWINANDA_2017, CammaBuilder
from ssst_jax.labels.phases import M2CAI16

_STAUDER_2016 = """\
@article{stauder2016tum,
  title={The TUM LapChole dataset for the M2CAI 2016 workflow challenge},
  author={Stauder, Ralf and Ostler, Daniel and Kranzfelder, Michael and Koller, Sebastian
          and Feu{\\ss}ner, Hubertus and Navab, Nassir},
  journal={arXiv:1610.09278},
  year={2016}
}
"""


class M2cai16(CammaBuilder):
    """27 training and 14 test operations, in eight phases."""

    name = "m2cai16"
    DESCRIPTION = (
        "m2cai16-workflow: 41 laparoscopic cholecystectomies labelled with eight phases, by "
        "CAMMA (University of Strasbourg, IRCAD) and Klinikum rechts der Isar."
    )
    CITATION = TWINANDA_2017 + _STAUDER_2016
    PHASES = M2CAI16
    ARCHIVE = "m2cai16(?!.tool)"
    LAYOUT = "workflow_video_01.mp4 and workflow_video_01.txt"
    VIDEO = r"((?:test_)?workflow_video_\d\d)"
    LABELS = rf"{VIDEO}(?:-phase)?"
    SPLITS: ClassVar[dict[str, str]] = {
        **{f"workflow_video_{number:02}": "train" for number in range(1, 28)},
        **{f"test_workflow_video_{number:02}": "test" for number in range(1, 15)},
    }
