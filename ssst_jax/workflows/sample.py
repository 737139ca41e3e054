"""Draws what a GAN has learned: its frames beside real ones, or its closest match to given ones."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from etils import epath
from PIL import Image, ImageDraw

from ssst_jax.config import FRAME_SIZE
from ssst_jax.data.prepared import PreparedData
from ssst_jax.models.gan import LATENT_SIZE
from ssst_jax.runtime.errors import UserError
from ssst_jax.stages.gan import GanStage
from ssst_jax.stages.inversion import invert
from ssst_jax.stages.views import centre
from ssst_jax.stored import Record
from ssst_jax.training import checkpoints
from ssst_jax.video.images import read_image
from ssst_jax.video.preprocess import FramePreparer, decode_frame
from ssst_jax.workflows.run import Run

MAX_INVERTED = 64
_SIDE = 6  # Of each grid, in frames.
_TILE, _GAP, _CAPTION = 128, 16, 28  # Pixels.


def sample(model: epath.Path, out: Path, frames: Sequence[Path], steps: int, seed: int) -> None:
    """Writes real and generated frames side by side or, given `frames`, their inversions."""
    if out.suffix.lower() != ".png" or out.resolve() in [frame.resolve() for frame in frames]:
        raise UserError(f"--out={out}: give the name of a new .png file.")
    if len(frames) > MAX_INVERTED:
        raise UserError(f"Give {MAX_INVERTED} frames at most.")
    checkpoint = checkpoints.find(model, "gan")
    gan, params = GanStage.of(checkpoint.record.settings), jax.device_put(checkpoint.params())
    if frames:
        jpegs = [_prepared(frame, checkpoint.record) for frame in frames]
        real = centre(np.stack([decode_frame(jpeg, FRAME_SIZE) for jpeg in jpegs]))
        z = invert(gan, params, real, steps)
        panels = {"given": real, "closest generated": gan.generate(params, z)}
    else:
        real = centre(_training_frames(checkpoint, np.random.default_rng(seed)))
        z = jax.random.normal(jax.random.key(seed), (len(real), LATENT_SIZE))
        panels = {"real": real, "generated": gan.generate(params, z)}
    out.parent.mkdir(parents=True, exist_ok=True)
    _side_by_side({title: np.asarray(images) for title, images in panels.items()}).save(out)


def _prepared(frame: Path, record: Record) -> bytes:
    with frame.open("rb") as stream:
        return FramePreparer(record.task.preprocessing)(read_image(str(frame), stream))


def _training_frames(checkpoint: checkpoints.Checkpoint, rng: np.random.Generator) -> np.ndarray:
    """A random few, as uint8 [N, 72, 72, 3]."""
    data = PreparedData(Run.load(checkpoint.folder.parent).data_folder)
    operations = [op for op in data.operations if op.name in checkpoint.record.train]
    picks = [operations[index] for index in rng.integers(len(operations), size=_SIDE**2)]
    return np.stack([data.frame(op, int(rng.integers(len(op.labels))), FRAME_SIZE) for op in picks])


def _side_by_side(panels: dict[str, np.ndarray]) -> Image.Image:
    """A captioned grid for each set of images [N, 64, 64, 3] in [0, 1]."""
    count = len(next(iter(panels.values())))
    columns = int(np.ceil(count**0.5))
    width = max(columns * _TILE, 160) + _GAP
    size = (len(panels) * width - _GAP, _CAPTION + -(-count // columns) * _TILE)
    sheet = Image.new("RGB", size, "white")
    for left, (title, images) in zip(itertools.count(0, width), panels.items()):
        ImageDraw.Draw(sheet).text((left + 4, 4), title, fill="black", font_size=16)
        for index, image in enumerate(images):
            row, column = divmod(index, columns)
            tile = Image.fromarray((255 * image).round().astype(np.uint8)).resize((_TILE, _TILE))
            sheet.paste(tile, (left + column * _TILE, _CAPTION + row * _TILE))
    return sheet
