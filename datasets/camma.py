"""What the public data sets from CAMMA share: their terms, and where to get them."""

from ssst_datasets.public import PublicBuilder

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
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f"Request the data set at {HOMEPAGE}. Give the zip file or the unpacked folder as "
        "`source`, or unpack it into `<data_dir>/downloads/manual`."
    )
