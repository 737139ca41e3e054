"""A stage's compiled functions."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp

from ssst_jax.runtime.compiling import light_jit
from ssst_jax.runtime.types import Params
from ssst_jax.training import mesh
from ssst_jax.training.stage import Batch, Metrics, Stage, State


@functools.partial(light_jit, static_argnums=0)
def initial_state(stage: Stage, key: jax.Array, inherited: Params) -> State:
    """The stage's state at step 0."""
    return stage.init(key, inherited)


@functools.partial(jax.jit, static_argnums=0)
def _step(stage: Stage, state: State, batch: Batch) -> tuple[State, Metrics]:
    return stage.step(state, batch)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def take_steps(
    stage: Stage, state: State, table: Any, batches: Batch, count: int
) -> tuple[State, Metrics]:
    """Takes `count` steps in one call, from what `Feed` gives. Each metric is [S]."""

    def batch_at(index: int) -> Batch:
        inputs, targets = jax.tree.map(lambda stack: stack[index], batches)
        rows = inputs if table is None else jax.tree.map(operator.getitem, table, inputs)
        return Batch(rows, targets)

    def step(index: int, last: tuple[State, Metrics]) -> tuple[State, Metrics]:
        state, metrics = _step(stage, last[0], batch_at(index))
        return state, {name: last[1][name].at[index].set(metrics[name]) for name in metrics}

    names = _step.eval_shape(stage, state, batch_at(0))[1]
    blank = {name: jnp.zeros(len(jax.tree.leaves(batches)[0])) for name in names}
    result = jax.lax.fori_loop(0, count, step, (state, blank))
    return jax.lax.with_sharding_constraint(result, mesh.replicated())
