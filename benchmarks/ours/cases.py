"""Our networks at their default sizes, with generated inputs."""

import generated
import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.encoders.vit import VisionTransformer
from ssst_jax.encoders.vit_families import Dinov2Encoder
from ssst_jax.recipes.paper.config import PaperConfig
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.recipes.paper.predictor import CONSTANTS
from ssst_jax.recipes.paper.stages.classifier import ClassifierStage
from ssst_jax.recipes.paper.stages.gan import GanStage
from ssst_jax.recipes.paper.stages.sorter import SorterStage
from ssst_jax.runtime.types import Params
from ssst_jax.training.stage import Stage

DINOV2 = Dinov2Encoder()
_PAPER = {"gan": GanStage, "sorter": SorterStage, "classifier": ClassifierStage}


def paper_stage(
    name: str, precision: str, width: int, frames: int
) -> tuple[Stage, np.ndarray, generated.Sampler]:
    settings = PaperConfig(width=width, precision=precision).values()
    sizes = generated.PHASE_COUNT, settings["lstm_size"]
    network = Classifier(*sizes, **CONSTANTS["weights"], fold_count=generated.FOLD_COUNT)
    stage = _PAPER[name].of(settings | {"network": network, "input_size": generated.COMPONENTS})
    return stage, *generated.examples(name, frames, settings["context"])


def dinov2_params(size: int = DINOV2.image_size) -> Params:
    """Random, and drawn by NumPy: JAX is slow to compile so many draws."""
    rng, sizes = np.random.default_rng(0), dict(generated.DINOV2_SMALL)
    network = VisionTransformer(read=(sizes.pop("depth") - 1,), **sizes)
    shapes = jax.eval_shape(network.init, jax.random.PRNGKey(0), jnp.zeros((1, size, size, 3)))

    def draw(path: jax.tree_util.KeyPath, leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        return path[-1].key.startswith("scale") + 0.02 * rng.standard_normal(leaf.shape, np.float32)

    return jax.tree.map_with_path(draw, shapes["params"])
