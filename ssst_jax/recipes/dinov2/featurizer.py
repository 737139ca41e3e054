"""What LDA reads of a frame: its whitened features and its rank, less a running mean."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ssst_jax.recipes.dinov2.networks import Ranker
from ssst_jax.runtime.types import Params
from ssst_jax.temporal.pca import whiten


class RunningMean(NamedTuple):
    mean: jax.Array  # [C], of an operation's samples so far.
    samples: jax.Array


def initial_mean(params: Params) -> RunningMean:
    size = params["normalizer"]["projection"].shape[1] + ("ranker" in params)
    return RunningMean(jnp.zeros(size), jnp.zeros(()))


def featurize(
    params: Params, subtracted: float, running: RunningMean, features: jax.Array
) -> tuple[RunningMean, jax.Array]:
    """Consecutive samples' features [T, D] -> [T, C], less that share of the mean so far."""
    rows = whiten(params["normalizer"], features)
    if ranker := params.get("ranker"):
        ranks = Ranker(len(ranker["hidden"]["bias"])).apply({"params": ranker}, rows)
        rows = jnp.column_stack([rows, jnp.asarray(ranks)])

    def step(last: RunningMean, row: jax.Array) -> tuple[RunningMean, jax.Array]:
        samples = last.samples + 1
        mean = last.mean + (row - last.mean) / samples
        return RunningMean(mean, samples), row - subtracted * mean

    return jax.lax.scan(step, running, rows)
