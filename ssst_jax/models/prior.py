"""The workflow prior: a hidden Markov model over phases, in which each stretch has its own look.

A sample's evidence is its phase's centre, plus an offset that its whole stretch shares, plus noise.
Each phase keeps a Kalman estimate of that offset. So a long stretch that looks a little like
another phase soon stops counting against its own, and a transition needs the picture to change.

Time is counted in typical stretches, so the same constants serve any rate and kind of operation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import UNLABELLED

_LOOKS = 16  # Independent samples that a typical stretch is worth. Neighbours are much alike.
_OFFSET_LIFE = 4  # Typical stretches, over which an offset is forgotten.
_TAILS = 10  # Student's degrees of freedom: one odd frame proves little.
_SURPRISE = 1e-3  # The chance of any one unseen transition, per typical stretch.
_LATE_START = 0.02  # The chance of starting in any one phase, beside those seen.
_TINY = 1e-30


class Prior(NamedTuple):
    start: np.ndarray  # [K]
    transitions: np.ndarray  # [K, K]: per sample, from the row's phase into the column's.
    typical: np.ndarray  # The geometric mean length of a stretch, in samples.
    centres: np.ndarray  # [K, E]: each phase's mean evidence. The noise has unit variance.
    drift: np.ndarray  # The offsets' variance. At 0 this is a plain hidden Markov model.


class Belief(NamedTuple):
    probabilities: jax.Array  # [K]
    offsets: jax.Array  # [K, E]: the present stretch's, were it in each phase.
    variances: jax.Array  # [K], of those estimates.


def learn(labels: Sequence[np.ndarray], centres: np.ndarray, drift: float) -> Prior:
    """Counts order and durations in each operation's labels [T]. Unseen phases never occur."""
    count = len(centres)
    starts, moves, stretches, log_lengths = np.zeros(count), np.zeros((count, count)), [], []
    for ids in labels:
        if labelled := runs(ids[ids != UNLABELLED]):
            begins, ends, phases = np.transpose(labelled)
            starts[phases[0]] += 1
            np.add.at(moves, (phases[:-1], phases[1:]), 1)
            stretches += phases.tolist()
            log_lengths += np.log(ends - begins).tolist()
    visits = np.bincount(stretches, minlength=count)
    seen, visits, typical = visits > 0, visits.clip(1), np.exp(np.mean(log_lengths))
    durations = np.exp(np.bincount(stretches, log_lengths, count) / visits)
    transitions = moves * (-np.expm1(-1 / durations) / visits)[:, None]
    transitions += _SURPRISE / typical * seen * (1 - np.eye(count))
    transitions += np.diag(1 - transitions.sum(axis=1))
    start = starts / starts.sum() + _LATE_START * seen
    fields = start / start.sum(), transitions, typical, centres, drift
    return Prior(*(np.asarray(field, np.float32) for field in fields))


def begin(prior: Prior) -> Belief:
    variances = jnp.full_like(prior.start, prior.drift)
    return Belief(jnp.asarray(prior.start), jnp.zeros_like(prior.centres), variances)


def follow(
    prior: Prior, belief: Belief, evidence: jax.Array
) -> tuple[Belief, tuple[jax.Array, jax.Array]]:
    """Filters evidence [T, E].

    Gives each phase's probability [T, K], and the share of that which has just entered it [T, K].
    """
    weight = jnp.minimum(1, _LOOKS / prior.typical)
    kept = jnp.exp(-1 / (_OFFSET_LIFE * prior.typical))
    staying, size = jnp.diag(prior.transitions), prior.centres.shape[1]
    entering = prior.transitions - jnp.diag(staying)

    def step(last: Belief, seen: jax.Array) -> tuple[Belief, tuple[jax.Array, jax.Array]]:
        # Two cases per phase, on the first axis: its stretch goes on, or a new one begins.
        before = last.probabilities
        chances = jnp.stack([before * staying, (before[:, None] * entering).sum(axis=0)])
        carried = jnp.array([[kept], [0]])
        offsets = carried[..., None] * last.offsets
        variances = carried**2 * last.variances + (1 - carried**2) * prior.drift
        errors = seen - prior.centres - offsets
        distances = (errors**2).sum(axis=-1) / (1 + variances)
        costs = (_TAILS + size) * jnp.log1p(distances / _TAILS) + size * jnp.log1p(variances)
        joint = jax.nn.softmax(jnp.log(chances) - weight * costs / 2, axis=(0, 1))
        shares = joint / (joint.sum(axis=0) + _TINY)
        noise = (_TAILS + distances) / (_TAILS + size) / weight
        gains = variances / (variances + noise)
        belief = Belief(
            joint.sum(axis=0),
            (shares[..., None] * (offsets + gains[..., None] * errors)).sum(axis=0),
            (shares * variances * (1 - gains)).sum(axis=0),
        )
        return belief, (belief.probabilities, shares[1])

    return jax.lax.scan(step, belief, evidence)


def smooth(prior: Prior, filtered: np.ndarray, entered: np.ndarray) -> np.ndarray:
    """Turns what `follow` gave for a whole recording into probabilities with hindsight: [T, K]."""
    transitions = np.asarray(prior.transitions, np.float64)
    entering = transitions - np.diag(np.diag(transitions))
    smoothed = filtered.astype(np.float64)
    for time in range(len(filtered) - 1, 0, -1):
        arrivals, before = smoothed[time] * entered[time], smoothed[time - 1]
        sources = before * (entering @ (arrivals / (before @ entering + _TINY**2)))
        smoothed[time - 1] = smoothed[time] - arrivals + sources
    return (smoothed / smoothed.sum(axis=1, keepdims=True)).astype(np.float32)
