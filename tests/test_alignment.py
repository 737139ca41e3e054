"""Completing sparse labels, on made-up features whose true phases are known."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssst_jax.data.operation import Operation, Task
from ssst_jax.labels.intervals import runs
from ssst_jax.prediction.results import guess_commonest
from ssst_jax.temporal import alignment, gaps, semi_markov

TASK = Task(tuple("abcde"), fps=1.0)  # No video has the last phase.
LENGTHS = [(40, 15, 70, 25), (20, 65, 15, 50), (30, 20, 80, 15), (15, 70, 20, 40)]
TRUTHS = [np.repeat(range(4), lengths) for lengths in LENGTHS]


def operation(labels, points=(), name="x"):
    return Operation(name, np.asarray(labels), name, list, points=points)


def pointed(truth, name="x"):
    """A point near the end of each segment, so that midway between them is far out."""
    points = [(end - 3, phase) for _, end, phase in runs(truth)]
    return operation(np.full_like(truth, -1), points, name)


def excerpted(truth):
    labels = np.full_like(truth, -1)
    for start, _, phase in runs(truth):
        labels[start + 2 : start + 7] = phase
    return operation(labels)


def complete(operations, truths, views=1):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(5, 12))
    rows = [means[t].repeat(views, axis=0) + rng.normal(size=(views * len(t), 12)) for t in truths]
    return alignment.complete(operations, lambda: rows, TASK)


def agreement(operations, truths):
    """The worst video's. Up to a fifth of its samples may be left out."""
    pairs = list(zip(operations, truths, strict=False))
    assert all(np.mean(op.labels < 0) <= 0.25 for op, _ in pairs)
    return min(np.mean((op.labels == truth)[op.labels >= 0]) for op, truth in pairs)


@pytest.mark.parametrize(("sparse", "views"), [(pointed, 1), (excerpted, 3)])
def test_boundaries_are_found(sparse, views, capsys):
    assert agreement(complete([*map(sparse, TRUTHS)], TRUTHS, views), TRUTHS) > 0.9
    said = capsys.readouterr().err
    assert "Inferred" in said and "misplaced" not in said


def test_more_videos_than_memory_holds_are_aligned_in_batches(monkeypatch):
    truths = [*TRUTHS] * 3
    given = [*map(pointed, truths[:-2]), *map(operation, truths[-2:])]
    monkeypatch.setattr(alignment, "_MOST_SAMPLES", sum(map(len, truths)) // 2)
    first, second = alignment._batches(given)
    assert len(first + second) == len(given) + 2 and first[-2:] == second[-2:]
    assert agreement(complete(given, truths), truths) > 0.9


def test_all_kinds_of_labels_mix_and_only_sparse_ones_change():
    given = [pointed(TRUTHS[0]), excerpted(TRUTHS[1]), operation(TRUTHS[2])]
    given.append(operation(TRUTHS[3]).without_labels())
    completed = complete(given, TRUTHS)
    assert agreement(completed[:2], TRUTHS) > 0.9
    assert completed[2:] == given[2:]


def test_a_misplaced_point_is_passed_over_and_named(capsys):
    given = [*map(pointed, TRUTHS)]
    given[0] = dataclasses.replace(given[0], points=[(20, 2), (37, 0), (52, 1), (147, 3)])
    assert agreement(complete(given, TRUTHS), TRUTHS) > 0.9
    assert "worth checking: c at 20 s of x." in capsys.readouterr().err


def test_an_unusual_order_is_kept():
    truths = [np.repeat([0, 2, 1, 2, 3], [25, 30, 35, 30, 30]), *TRUTHS]
    assert agreement(complete([*map(pointed, truths)], truths), truths) > 0.9


def test_whole_labels_need_no_features():
    given = [operation(np.repeat([-1, 0, 1, -1, 2, 3, -1], [9, 10, 10, 200, 10, 10, 30]))]
    assert alignment.complete(given, pytest.fail, TASK) == given


def test_labels_reach_no_further_than_their_longest_gap():
    inferred = gaps.to_infer(operation(np.full(100, -1), [(5, 0), (16, 1), (20, 2)]))
    assert runs(inferred.astype(int)) == [(0, 31, 1), (31, 100, 0)]


def test_the_commonest_phase_of_points_is_that_of_most_time():
    train = operation(np.full(100, -1), [(5, 0), (10, 1), (15, 0), (60, 2)])
    assert guess_commonest(TASK, [train], [train]).timelines[train].ids[0] == 2


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(-9, 5), min_size=1, max_size=12), min_size=1, max_size=3))
def test_any_labels_are_completed_and_no_interval_changes(videos):
    """0 to 2 are intervals' phases, 3 to 5 points', and the rest gaps. The pictures are blank."""
    given = [
        operation(
            [code if 0 <= code < 3 else -1 for code in codes],
            [(sample, code - 3) for sample, code in enumerate(codes) if code >= 3],
        )
        for codes in videos
    ]
    rows = [np.ones((len(codes), 3)) for codes in videos]
    for old, new in zip(given, alignment.complete(given, lambda: rows, TASK), strict=True):
        assert np.array_equal(new.labels[old.labels >= 0], old.labels[old.labels >= 0])
        assert 0.7 * (most := gaps.known_samples(old)) <= (new.labels >= 0).sum() <= most
        assert not new.points


def test_posteriors_are_those_of_all_segmentations():
    rng = np.random.default_rng(0)
    scores, start, moves = rng.normal(size=(4, 3, 2)), rng.random(2), rng.random((2, 2))
    expected = np.zeros((4, 2))
    for count in (2, 3, 4):
        for cuts in itertools.combinations(range(1, 4), count - 1):
            firsts, sizes = np.array([0, *cuts]), np.diff([0, *cuts, 4])
            for path in map(np.array, itertools.product(range(2), repeat=count)):
                chance = start[path[0]] * moves[path[:-1], path[1:]].prod()
                chance *= np.exp(scores[firsts, sizes - 1, path].sum())
                expected[range(4), path.repeat(sizes)] += chance
    expected /= expected.sum(axis=1, keepdims=True)
    assert semi_markov.posteriors(scores, start, moves) == pytest.approx(expected)
