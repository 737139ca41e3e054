"""Draws what a GAN has learned: its frames beside real ones, or its closest match to given ones."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from etils import epath

from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.encoders import registry
from ssst_jax.encoders.views import centre
from ssst_jax.recipes.paper.inversion import invert
from ssst_jax.recipes.paper.networks.gan import LATENT_SIZE
from ssst_jax.recipes.paper.stages.gan import GanStage
from ssst_jax.reports.image_grid import side_by_side
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.float32 import full_float32
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.store.workdir import Workdir, find_checkpoint
from ssst_jax.video.images import read_image
from ssst_jax.video.preprocess import FramePreparer, decode_frame

MAX_INVERTED = 64
_SIDE = 6  # Of each grid, in frames.


@full_float32()
def sample(model: epath.Path, out: Path, frames: Sequence[Path], steps: int, seed: int) -> None:
    """Writes real and generated frames side by side or, given `frames`, their inversions."""
    if out.suffix.lower() != ".png" or out.resolve() in [frame.resolve() for frame in frames]:
        raise UserError(f"--out={out}: give the name of a new .png file.")
    if len(frames) > MAX_INVERTED:
        raise UserError(f"Give {MAX_INVERTED} frames at most.")
    checkpoint = find_checkpoint(model, "gan")
    gan, params = GanStage.of(checkpoint.record.settings), jax.device_put(checkpoint.params())
    encoder = registry.from_json(checkpoint.record.encoder)
    if frames:
        jpegs = [_prepared(frame, checkpoint.record) for frame in frames]
        real = centre(
            np.stack([decode_frame(jpeg, encoder.frame_size) for jpeg in jpegs]), encoder.image_size
        )
        z = invert(gan, params, real, steps)
        panels = {"given": real, "closest generated": gan.generate(params, z)}
    else:
        real = centre(_training_frames(checkpoint, encoder.frame_size, seed), encoder.image_size)
        z = jax.random.normal(jax.random.key(seed), (len(real), LATENT_SIZE))
        panels = {"real": real, "generated": gan.generate(params, z)}
    sheet = side_by_side({title: np.asarray(images) for title, images in panels.items()})
    with OutputFolder(out.parent).replacing(out.name) as unfinished:
        sheet.save(unfinished, "PNG")


def _prepared(frame: Path, record: Record) -> bytes:
    with frame.open("rb") as stream:
        return FramePreparer(record.task.preprocessing)(read_image(str(frame), stream))


def _training_frames(checkpoint: Checkpoint, size: int, seed: int) -> np.ndarray:
    """A random few, as uint8 [N, size, size, 3]."""
    rng = np.random.default_rng(seed)
    data = PreparedData(Workdir.of(checkpoint).read_run().data_folder)
    operations = [op for op in data.operations if op.name in checkpoint.record.train]
    picks = [operations[index] for index in rng.integers(len(operations), size=_SIDE**2)]
    return np.stack([data.frame(op, int(rng.integers(len(op.labels))), size) for op in picks])
