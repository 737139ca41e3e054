"""The TCNs in use: a pair for each input and fold, whose logits are averaged over the folds.

The forward TCN reads the input. Offline, the backward one reads the forward one's last layer.
"""

import dataclasses
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.recipes.dinov2 import motion
from ssst_jax.recipes.dinov2.networks import Tcn
from ssst_jax.runtime.float32 import full_float32
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.temporal import chunks
from ssst_jax.temporal.running_mean import RunningMean

APPEARANCE, MOTION = "appearance", "motion"
FORWARD, BACKWARD = "forward", "backward"
LAYERS = {FORWARD: 5, BACKWARD: 4}


@dataclasses.dataclass(frozen=True)
class Inputs:
    """What each TCN reads. Both inputs are smoothed over one stride."""

    stride: int  # Samples per step of a TCN.
    subtracted: float  # The share of the motion's running mean.

    def initial_state(self, params: Params, row_size: int) -> Any:
        """The smoothed inputs, and with motion, the last thumbnail and the running mean."""
        smoothed = {APPEARANCE: jnp.zeros(row_size)}
        if "motion_mean" not in params:
            return smoothed, None
        last = jnp.zeros(motion.THUMBNAIL_VALUES), RunningMean.initial(motion.SIZE)
        return smoothed | {MOTION: jnp.zeros(motion.SIZE)}, last

    def advance(
        self, params: Params, state: Any, rows: jax.Array, thumbnails: jax.Array
    ) -> tuple[Any, Outputs]:
        """The featurizer's rows [T, C] and the frames' thumbnails -> each input, [T, ...]."""
        (smoothed, last), inputs = state, {APPEARANCE: rows}
        if last:
            thumbnail, running = last
            first = jnp.where(running.samples > 0, thumbnail, thumbnails[0])
            moved = motion.between(jnp.vstack([first, thumbnails[:-1]]), thumbnails)
            moved -= params["motion_mean"]
            running, means = running.advance(moved)
            inputs[MOTION] = moved - self.subtracted * means
            last = thumbnails[-1].astype(float), running

        def smooth(before: Outputs, now: Outputs) -> tuple[Outputs, Outputs]:
            after = jax.tree.map(lambda a, b: a + (b - a) / self.stride, before, now)
            return after, after

        smoothed, inputs = jax.lax.scan(smooth, smoothed, inputs)
        return (smoothed, last), inputs


@dataclasses.dataclass(frozen=True)
class Tcns:
    """Runs one direction of a `tcn` subtree. Each parameter's first axis is the fold."""

    direction: str
    stride: int

    @classmethod
    def of(cls, params: Params, direction: str) -> Self:
        return cls(direction, int(params["stride"]))

    def initial_state(self, tcn: Params) -> Any:
        def start(pair: Params) -> Any:
            folds, empty = len(pair[FORWARD]["head"]["bias"]), self._network(pair).initial_state
            return [jnp.stack([past] * folds) for past in empty(self.stride)]

        return {name: start(pair) for name, pair in tcn.items()}

    def advance(self, tcn: Params, state: Any, inputs: Outputs) -> tuple[Any, tuple[Any, Outputs]]:
        """Inputs [T, C], or a last layer [T, F, H] -> probabilities [T, inputs, K], and those."""
        following, hidden, probabilities = {}, {}, []
        for name, pair in sorted(tcn.items()):
            axes = 0, 0, None if self.direction == FORWARD else 1
            run = jax.vmap(self._network(pair).apply, axes, out_axes=(0, 1, 1))
            found: Any = run({"params": pair[self.direction]}, state[name], inputs[name])
            following[name], hidden[name], logits = found
            probabilities.append(jax.nn.softmax(logits.mean(axis=1)))
        return following, (jnp.stack(probabilities, axis=1), hidden)

    def __call__(self, tcn: Params, inputs: Outputs) -> tuple[np.ndarray, Outputs]:
        """The same for a whole recording, in this direction."""
        order = slice(None, None, 1 if self.direction == FORWARD else -1)
        advance = functools.partial(_advance, self, jax.device_put(tcn))
        found = chunks.scan_arrays(
            advance, self.initial_state(tcn), jax.tree.map(lambda each: each[order], inputs)
        )
        return jax.tree.map(lambda each: each[order], found)

    def _network(self, pair: Params) -> Tcn:
        own = pair[self.direction]
        size, phase_count = own["head"]["kernel"].shape[1:]
        return Tcn(phase_count, sum(name.startswith("dilated") for name in own), size)


@functools.partial(jax.jit, static_argnums=0)
def _advance(tcns: Tcns, tcn: Params, state: Any, inputs: Outputs) -> Any:
    with full_float32():
        return tcns.advance(tcn, state, inputs)
