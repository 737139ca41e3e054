import itertools

import numpy as np
import pytest

from ssst_jax.temporal import hmm, prior

CENTRES = 1.5 * np.eye(4)
USUAL = np.repeat([0, 1, 2, 3], 100)


def filtered(model, emissions):
    return hmm.filter(hmm.Constants(), model, hmm.initial_state(model), emissions)[1]


def label(truth, offsets=0.0, drift=0.15, rate=1):
    """The accuracy online and offline, on noisy emissions."""
    model = prior.fit([USUAL.repeat(rate)] * 3, CENTRES, drift)
    emissions = CENTRES[truth] + offsets + np.random.default_rng(0).normal(size=(len(truth), 4))
    forward = filtered(model, emissions.repeat(rate, axis=0))
    both = np.asarray(forward.probabilities), hmm.smooth(model, forward)
    return [np.mean(each.argmax(axis=1)[::rate] == truth) for each in both]


def test_without_drift_it_is_an_exact_hidden_markov_model():
    model = prior.fit([np.array([0, 0, 1, 1, 1, 2]), np.array([1, 0, 0, 2, 2])], np.eye(3), 0)
    emissions = np.random.default_rng(0).normal(size=(5, 3))
    likelihoods = (1 + ((emissions[:, None] - np.eye(3)) ** 2).sum(axis=-1) / 10) ** (-13 / 2)
    expected = np.zeros((5, 3))
    for path in map(np.array, itertools.product(range(3), repeat=5)):
        chance = (model.start @ model.transitions)[path[0]] * model.transitions[
            path[:-1], path[1:]
        ].prod()
        expected[range(5), path] += chance * likelihoods[range(5), path].prod()
    expected /= expected.sum(axis=1, keepdims=True)
    forward = filtered(model, emissions)
    assert np.asarray(forward.probabilities[-1]) == pytest.approx(expected[-1], abs=1e-5)
    assert hmm.smooth(model, forward) == pytest.approx(expected, abs=1e-5)


def test_it_learns_order_and_durations_and_never_names_an_unseen_phase():
    model = prior.fit([np.repeat([0, -1, 2, 1], [200, 30, 20, 50])], CENTRES, 0.15)
    assert model.transitions.sum(axis=1) == pytest.approx(1)
    assert model.transitions[[0, 2], [2, 1]] == pytest.approx([1 / 200, 1 / 20], rel=0.03)
    assert 0 < model.transitions[0, 1] < model.transitions[0, 2] / 100
    assert not filtered(model, CENTRES[[3] * 50]).probabilities[:, 3].any()


@pytest.mark.parametrize(
    "truth",
    [USUAL, USUAL[::-1], USUAL[230:], USUAL[:150], np.repeat([0, 2, 1, 2, 0], 100)],
    ids=["usual", "backwards", "late start", "early stop", "unseen order"],
)
def test_it_follows_any_order_and_smoothing_helps(truth):
    online, offline = label(truth)
    assert 0.55 < online < offline > 0.9


def test_it_recovers_from_being_misled():
    misled = USUAL.copy()
    misled[10:50] = 3
    model = prior.fit([USUAL] * 3, CENTRES, 0.15)
    said = filtered(model, 2 * CENTRES[misled]).probabilities.argmax(axis=1)
    assert said[np.array([49, 99, 199])].tolist() == [3, 0, 1]


def test_a_long_segment_that_resembles_the_next_phase_is_held():
    truth = np.repeat([0, 1, 2, 3], [100, 800, 100, 100])
    offsets = 0.55 * (truth == 1)[:, None] * (CENTRES[2] - CENTRES[1])
    assert label(truth, offsets)[1] > label(truth, offsets, drift=0)[1] + 0.3


def test_the_sampling_rate_makes_no_difference():
    assert label(USUAL, rate=4) == pytest.approx(label(USUAL), abs=0.02)


def test_an_end_that_borders_a_long_gap_is_open():
    stopped = np.where(np.arange(400) < 110, USUAL, -1)
    excerpts = np.where(np.arange(400) % 200 // 10 == 5, USUAL, -1)  # Of phases 0 and 2.
    whole, partial = (prior.fit([USUAL, *rest], CENTRES, 0) for rest in ([], [stopped, excerpts]))
    assert partial.typical == pytest.approx(100)
    assert partial.transitions == pytest.approx(whole.transitions)


def test_excerpts_alone_give_no_order_and_their_lengths_are_no_durations():
    model = prior.fit([np.where(np.arange(400) % 100 // 5 == 10, USUAL, -1)], CENTRES, 0)
    assert 70 < model.typical < 110
    assert model.transitions[0, 1] == pytest.approx(model.transitions[0, 3])
    assert model.transitions.sum(axis=1) == pytest.approx(1)
    assert model.start.argmax() == 0
