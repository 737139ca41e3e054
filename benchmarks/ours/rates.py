"""Training steps and DINOv2's features per second."""

import itertools

import generated
import jax
import jax.numpy as jnp
import numpy as np
from processes import rate

from ours import cases
from ssst_jax.config import TrainConfig
from ssst_jax.models import Params
from ssst_jax.models.dinov2 import IMAGE_SIZE, Dinov2
from ssst_jax.threads import cores, map_ahead
from ssst_jax.training import mesh
from ssst_jax.training.feed import Feed
from ssst_jax.training.steps import initial_state, take_steps


def steps(name: str, precision: str, width: int, frames: int, seconds: float) -> float:
    """As `training.loop` steps, less its logs and checkpoints."""
    stage, table, sampler = cases.paper_stage(name, precision, width, frames)
    feed = Feed(table, sampler, TrainConfig.batch_size, seeds=(0,))
    state = mesh.replicate(initial_state(stage, jax.random.PRNGKey(0), {}))
    count = feed.steps_per_call
    upcoming = (feed.batches(range(first, first + count)) for first in itertools.count(0, count))
    batches = next(upcoming)

    def call() -> int:
        nonlocal state, batches
        state, metrics = take_steps(stage, state, feed.on_device, batches, count)
        batches = next(upcoming)
        if not np.isfinite(mesh.fetch(metrics)["loss"]).all():
            raise FloatingPointError(f"The {name}'s loss is not finite.")
        return count

    return rate(call, seconds)


def features(precision: str, seconds: float) -> float:
    """As `inference.encoder` runs DINOv2, less its reading of checkpoints and JPEGs."""
    network = Dinov2(**generated.DINOV2_SMALL, precision=precision)
    params = jax.tree.map_with_path(
        lambda path, leaf: jnp.asarray(leaf, precision if path[-1].key == "kernel" else None),
        cases.dinov2_params(),
    )
    frames = generated.frames(1 if jax.default_backend() == "cpu" else 64, IMAGE_SIZE)

    @jax.jit
    def encode(params: Params, frames: jax.Array) -> jax.Array:
        return jnp.asarray(network.apply({"params": params}, frames / 255), jnp.float16)

    def call() -> int:
        jobs = [frames] * 8 * cores()
        return sum(map(len, map_ahead(lambda job: np.array(encode(params, job.copy())), jobs)))

    return rate(call, seconds)
