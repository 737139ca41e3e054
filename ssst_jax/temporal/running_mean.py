"""The mean of an operation's samples so far. Taking it off removes how that operation looks."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp


class RunningMean(NamedTuple):
    mean: jax.Array
    samples: jax.Array

    @classmethod
    def initial(cls, *shape: int) -> Self:
        return cls(jnp.zeros(shape), jnp.zeros(()))

    def advance(self, rows: jax.Array, recency: float = 0) -> tuple["RunningMean", jax.Array]:
        """Consecutive rows [T, ...] -> the next state, and the mean up to each row [T, ...].

        A sample's weight grows about as its number to the power `recency`.
        """

        def step(last: RunningMean, row: jax.Array) -> tuple[RunningMean, jax.Array]:
            samples = last.samples + 1
            mean = last.mean + (row - last.mean) * (1 + recency) / (samples + recency)
            return RunningMean(mean, samples), mean

        return jax.lax.scan(step, self, rows)
