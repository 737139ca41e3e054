"""Our networks at their default sizes, with generated inputs."""

import generated
import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.config import TrainConfig
from ssst_jax.models import Params
from ssst_jax.models.dinov2 import IMAGE_SIZE, Dinov2
from ssst_jax.models.encoder import feature_size
from ssst_jax.stages.base import Stage
from ssst_jax.stages.classifier import ClassifierStage
from ssst_jax.stages.gan import GanStage
from ssst_jax.stages.sorter import SorterStage

_PAPER = {"gan": GanStage, "sorter": SorterStage, "classifier": ClassifierStage}


def paper_stage(
    name: str, precision: str, width: int, frames: int
) -> tuple[Stage, np.ndarray, generated.Sampler]:
    settings = TrainConfig(width=width, precision=precision).values()
    stage = _PAPER[name].of(settings | {"phase_count": generated.PHASE_COUNT})
    return stage, *generated.examples(name, frames, feature_size(width), settings["context"])


def dinov2_params() -> Params:
    """Random, and drawn by NumPy: JAX is slow to compile so many draws."""
    rng, images = np.random.default_rng(0), jnp.zeros((1, IMAGE_SIZE, IMAGE_SIZE, 3))
    shapes = jax.eval_shape(Dinov2(**generated.DINOV2_SMALL).init, jax.random.PRNGKey(0), images)

    def draw(path: jax.tree_util.KeyPath, leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        return path[-1].key.startswith("scale") + 0.02 * rng.standard_normal(leaf.shape, np.float32)

    return jax.tree.map_with_path(draw, shapes["params"])
