import itertools

import jax
import numpy as np
import pytest

from ssst_jax.recipes.dinov2 import motion
from ssst_jax.recipes.dinov2.networks import Tcn
from ssst_jax.scores.segments import edit_score
from ssst_jax.temporal import prior
from ssst_jax.temporal.mixture import Mixture

TRUTH = np.repeat([0, 1, 2, 1, 0], 30)
PRIOR = prior.fit([TRUTH], np.eye(3), drift=0)


def models(seed, *signals):
    """Each model's probabilities, [T, M, K]."""
    noise = np.random.default_rng(seed).normal(size=(len(TRUTH), len(signals), 3))
    odds = np.exp(noise + np.eye(3)[TRUTH][:, None] * np.array(signals)[:, None])
    return odds / odds.sum(axis=-1, keepdims=True)


def test_the_weight_goes_to_the_model_that_knows_and_the_timeline_does_not_flicker():
    videos, new = [models(seed, 0, 2, 0) for seed in range(6)], models(9, 0, 2, 0)
    mixture = Mixture.fit(PRIOR, videos, [TRUTH] * 6, offline=False)
    assert mixture.weights[1] > 3 * max(mixture.weights[[0, 2]])
    alone, mixed = new[:, 1].argmax(axis=1), mixture(PRIOR, new, offline=False).argmax(axis=1)
    assert np.mean(mixed == TRUTH) > np.mean(alone == TRUTH)
    assert edit_score(TRUTH, mixed) > 3 * edit_score(TRUTH, alone)


def test_offline_it_sums_over_every_path():
    found, mixture = models(0, 1, 1)[28:33], Mixture.of([0.7, 0.4], strength=0.5)
    evidence = ((found + mixture.floor) ** mixture.weights[:, None]).prod(axis=1)
    steps = PRIOR.transitions**0.5 / (PRIOR.transitions**0.5).sum(axis=1, keepdims=True)
    expected, times = np.zeros((5, 3)), np.arange(5)
    for path in map(np.array, itertools.product(range(3), repeat=5)):
        expected[times, path] += evidence[times, path].prod() * steps[path[:-1], path[1:]].prod()
    assert mixture(PRIOR, found, offline=True) == pytest.approx(
        expected / expected[0].sum(), abs=1e-5
    )


def test_a_tcn_with_a_stride_sees_what_it_would_of_every_such_sample():
    network, inputs = Tcn(3, layers=2, size=4), np.random.default_rng(0).normal(size=(30, 2))
    weights = jax.jit(network.init)(jax.random.PRNGKey(0), network.initial_state(), inputs)
    run = jax.jit(network.apply)
    state, _, first = run(weights, network.initial_state(stride=3), inputs[:15])
    logits = np.vstack([first, run(weights, state, inputs[15:])[2]])
    thinned = run(weights, network.initial_state(), inputs[::3])[2]
    assert logits[::3] == pytest.approx(np.asarray(thinned), abs=1e-5)


def test_motion_tells_where_and_which_way():
    y, x = np.mgrid[:56, :56]
    left, right = (200 * np.exp(-((y - 12) ** 2 + (x - at) ** 2) / 20) for at in (43, 45))
    before, after = (
        np.reshape(each, (3, -1)) for each in ([left, right, left], [right, left, left])
    )
    there, back, still = np.asarray(jax.jit(motion.between)(before, after))
    assert np.unravel_index(there[:64].argmax(), (8, 8)) in [(1, 5), (1, 6)]
    assert np.unravel_index(abs(there[64:]).argmax(), (7, 7, 2))[2] == 1
    assert there[64:] == pytest.approx(-back[64:])
    assert not still.any()
