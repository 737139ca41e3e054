"""The whole system on made-up operations, with nothing to download."""

from pathlib import Path

from etils import epath

from ssst_datasets.m2cai16 import M2cai16
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.data.synthetic.download import write_operations
from ssst_jax.recipes.paper.config import PaperConfig
from ssst_jax.runtime.progress import note
from ssst_jax.store.workdir import Workdir
from ssst_jax.workflows.outcome import Outcome
from ssst_jax.workflows.train import train

NOTICE = (
    "This data is synthetic: cartoon operations in m2cai16's layout, not m2cai16 itself. "
    "The scores say nothing about real surgery."
)


def demo(workdir: Path, seed: int = 0) -> Outcome | None:
    """Renders videos into `workdir`, prepares them, trains a small model and scores it."""
    config = PaperConfig(seed=seed, width=16, gan_steps=400, classifier_steps=1500)
    note(NOTICE)
    write_operations(workdir / "synthetic_videos", train=16, test=4, mean_seconds=180)
    builder = M2cai16(source=workdir / "synthetic_videos", data_dir=workdir / "synthetic_data")
    builder.download_and_prepare()
    return train(
        Workdir(epath.Path(workdir)), PreparedData(builder.data_dir), config, notices=[NOTICE]
    )
