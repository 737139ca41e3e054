"""What m2cai16 and Cholec80 share: their makers, their terms and their label files."""

from collections.abc import Sequence

from ssst_datasets.public import PublicBuilder
from ssst_jax.data.sources.listing import VIDEO_SUFFIXES, SourceFile

TWINANDA_2017 = """\
@article{twinanda2017endonet,
  title={EndoNet: A Deep Architecture for Recognition Tasks on Laparoscopic Videos},
  author={Twinanda, Andru P. and Shehata, Sherif and Mutter, Didier and Marescaux, Jacques
          and de Mathelin, Michel and Padoy, Nicolas},
  journal={IEEE Transactions on Medical Imaging},
  year={2017}
}
"""


class CammaBuilder(PublicBuilder):
    HOMEPAGE = "https://camma.unistra.fr/datasets"
    LICENSE = "CC BY-NC-SA 4.0"
    MAY_LACK = ()
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f"Request the data set at {HOMEPAGE}. Give its archive or folder as `source` or "
        "`manual_dir`, or put it in `<data_dir>/downloads/manual`."
    )

    @classmethod
    def _has_layout(cls, files: Sequence[SourceFile]) -> bool:
        """Most videos must be its own, since people add its videos to folders of theirs."""
        ours = cls._media(files).keys()
        videos = {file.path.stem.lower() for file in files if file.suffix in VIDEO_SUFFIXES}
        return len(ours) > len(videos - ours)
