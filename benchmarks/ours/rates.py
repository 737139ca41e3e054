"""Training steps and DINOv2's features per second."""

import itertools

import generated
import jax
import numpy as np
from processes import rate

from ours import cases
from ssst_jax.encoders.runner import Runner
from ssst_jax.encoders.vit_families import Dinov2Encoder
from ssst_jax.recipes.paper.config import PaperConfig
from ssst_jax.runtime.threads import cores
from ssst_jax.training import mesh
from ssst_jax.training.feed import Feed
from ssst_jax.training.steps import initial_state, take_steps


def steps(name: str, precision: str, width: int, frames: int, seconds: float) -> float:
    """As `training.loop` steps, less its logs and checkpoints."""
    stage, table, sampler = cases.paper_stage(name, precision, width, frames)
    feed = Feed(table, sampler, PaperConfig.batch_size, seeds=(0,))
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


def features(precision: str, image_size: int, seconds: float) -> float:
    """As every command runs DINOv2, less its reading of checkpoints and JPEGs."""
    encoder, params = Dinov2Encoder(image_size, image_size), cases.dinov2_params(image_size)
    runner = Runner(encoder, params, precision, decode=lambda frame, _: frame)
    frames = [*generated.frames(runner.batch, image_size)] * 8 * cores()
    return rate(lambda: len(list(runner.each(frames))), seconds)
