"""Filtering and smoothing in a hidden Markov model over phases, with a per-segment offset.

A sample's emission is its phase's centre, plus an offset that its whole segment shares, plus noise.
Each phase keeps a Kalman estimate of that offset. So a long segment that looks a little like
another phase soon stops counting against its own, and a transition needs the picture to change.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.temporal.prior import Prior

_TINY = 1e-30


@dataclasses.dataclass(frozen=True)
class Constants:
    """Time is counted in typical segments, so these serve any rate and kind of operation."""

    effective_samples: float = 16  # Independent samples per segment. Neighbours are correlated.
    offset_lifetime: float = 4  # In segments: the time constant of an offset's decay.
    degrees_of_freedom: float = 10  # Of the noise, which is Student's t to withstand outliers.


class State(NamedTuple):
    probabilities: jax.Array  # [K]
    offsets: jax.Array  # [K, E]: the present segment's, were it in each phase.
    variances: jax.Array  # [K], of those estimates.


class Filtered(NamedTuple):
    probabilities: Any  # [T, K], given the samples so far.
    entered: Any  # [T, K]: the share of each probability whose segment begins at that sample.


def initial_state(prior: Prior) -> State:
    variances = jnp.full_like(prior.start, prior.drift)
    return State(jnp.asarray(prior.start), jnp.zeros_like(prior.centres), variances)


def filter(
    constants: Constants, prior: Prior, state: State, emissions: jax.Array
) -> tuple[State, Filtered]:
    """The forward pass over emissions [T, E]."""
    tempering = jnp.minimum(1, constants.effective_samples / prior.typical)
    decay = jnp.exp(-1 / (constants.offset_lifetime * prior.typical))
    freedom, size = constants.degrees_of_freedom, prior.centres.shape[1]
    staying = jnp.diag(prior.transitions)
    entering = prior.transitions - jnp.diag(staying)

    def step(last: State, emission: jax.Array) -> tuple[State, Filtered]:
        # Predict. The first axis has two cases per phase: its segment goes on, or a new one begins.
        before = last.probabilities
        chances = jnp.stack([before * staying, (before[:, None] * entering).sum(axis=0)])
        carried = jnp.array([[decay], [0]])
        offsets = carried[..., None] * last.offsets
        variances = carried**2 * last.variances + (1 - carried**2) * prior.drift
        # Weigh each case by its likelihood.
        errors = emission - prior.centres - offsets
        distances = (errors**2).sum(axis=-1) / (1 + variances)
        costs = (freedom + size) * jnp.log1p(distances / freedom) + size * jnp.log1p(variances)
        joint = jax.nn.softmax(jnp.log(chances) - tempering * costs / 2, axis=(0, 1))
        # Update each case's offset, and merge the two cases by their shares.
        shares = joint / (joint.sum(axis=0) + _TINY)
        noise = (freedom + distances) / (freedom + size) / tempering
        gains = variances / (variances + noise)
        state = State(
            joint.sum(axis=0),
            (shares[..., None] * (offsets + gains[..., None] * errors)).sum(axis=0),
            (shares * variances * (1 - gains)).sum(axis=0),
        )
        return state, Filtered(state.probabilities, shares[1])

    return jax.lax.scan(step, state, emissions)


def smooth(prior: Prior, filtered: Filtered) -> np.ndarray:
    """The backward pass over a whole recording: probabilities [T, K], given all of its samples."""
    transitions = np.asarray(prior.transitions, np.float64)
    entering = transitions - np.diag(np.diag(transitions))
    smoothed, entered = np.array(filtered.probabilities, np.float64), np.asarray(filtered.entered)
    for time in range(len(smoothed) - 1, 0, -1):
        arrivals, before = smoothed[time] * entered[time], smoothed[time - 1]
        sources = before * (entering @ (arrivals / (before @ entering + _TINY**2)))
        smoothed[time - 1] = smoothed[time] - arrivals + sources
    return (smoothed / smoothed.sum(axis=1, keepdims=True)).astype(np.float32)
