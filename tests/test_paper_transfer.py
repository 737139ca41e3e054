"""What carries the paper's recipe over to operations that it has not seen."""

import dataclasses

import jax
import numpy as np
import pytest
from helpers import checkpoint

from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation
from ssst_jax.recipes.paper import batches, cross_fitting, normalizer, predictor
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.recipes.paper.stages.classifier import ClassifierStage
from ssst_jax.recipes.registry import configure
from ssst_jax.temporal.running_mean import RunningMean
from ssst_jax.training.stage import Batch

LABELS = np.repeat([0, 1, 2], [20, 40, 20])


def corpus_of(*labels, groups=None):
    groups = groups or [None] * len(labels)
    return Corpus(
        [Operation("", ids, "", list, group=g) for ids, g in zip(labels, groups, strict=True)]
    )


def running_means(rows, recency=2):
    return np.asarray(RunningMean.initial(*rows.shape[1:]).advance(rows, recency)[1])


def test_the_running_mean_weighs_later_samples_more():
    rows, numbers = np.random.default_rng(0).normal(size=(80, 1, 3)), np.arange(1, 81)
    for recency, weights in ((0, numbers**0), (2, numbers * (numbers + 1))):
        expected = np.average(rows, axis=0, weights=weights)
        assert running_means(rows, recency)[-1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("look", "share"), [(0, 0), (6, 1)], ids=["alike", "different"])
def test_the_mean_is_subtracted_where_operations_look_different(look, share):
    rng = np.random.default_rng(0)
    rows = np.eye(3)[LABELS][:, None] + rng.normal(0, 0.1, (4, 80, 1, 3))
    rows += rng.normal(0, look, (4, 1, 1, 3))
    videos = [(each, running_means(each)) for each in rows]
    assert normalizer.subtracted_share(corpus_of(*[LABELS] * 4), videos, range(4)) == share


def test_a_stream_is_blind_to_a_constant_look(trained):
    saved = checkpoint(trained)
    params = saved.params() | {"subtracted": np.float32(1)}
    del params["calibration"]
    record = dataclasses.replace(saved.record, settings=saved.record.settings | {"prior": False})
    mean, decoder = params["normalizer"]["mean"], predictor.build(record, params)
    features = mean * np.random.default_rng(0).normal(1, 0.3, (70, len(mean))).astype("f")
    plain, push = decoder.modes(features, offline=False)[-1]["probabilities"], decoder.stream()
    shifted = [push(row + 0.3 * mean)["probabilities"] for row in features]
    assert np.ptp(plain, axis=0).max() > 0.01
    assert np.array(shifted) == pytest.approx(plain, abs=1e-3)


def test_folds_hold_whole_groups_and_a_phase_of_one_fold_teaches_every_head():
    rare = np.where(LABELS == 2, 3, LABELS)
    corpus = corpus_of(LABELS, 0 * LABELS - 1, rare, LABELS, groups=["x", "z", "y", "x"])
    folds = cross_fitting.video_folds(corpus)
    exclusive = cross_fitting.exclusive_phases(corpus.labels, folds[corpus.owners])
    assert (folds.tolist(), exclusive) == ([0, -1, 1, 0], [2, 3])
    last = np.array([[0], [79], [160], [239], [270]])
    _, targets = batches.with_folds(lambda *_: (last, None), corpus, folds, exclusive)(None, 5)
    assert targets.tolist() == [[0, 0], [2, -1], [0, 1], [3, -1], [1, 0]]


def test_a_folds_head_learns_nothing_from_that_fold():
    stage = ClassifierStage(Classifier(3, None, 1, 1, 1, fold_count=2), 4, 1, "head", 0.1, 0)
    params, key = stage.init_params(jax.random.key(0)), jax.random.key(0)
    batch = Batch(np.ones((2, 1, 4), "f"), np.array([[0, 1], [2, 1]]))
    gradient = jax.jit(jax.grad(lambda params: stage.loss(params, batch, key)[0]))(params)
    others, own = gradient["fold_heads"]["kernel"].swapaxes(0, 1)
    assert others.any() and not own.any()
    assert others == pytest.approx(np.asarray(gradient["head"]["kernel"]))


def test_earlier_frames_estimate_the_running_mean():
    corpus = corpus_of(LABELS, LABELS)
    windows = batches.with_earlier(lambda _, size: (np.full((size, 1), 139), None), corpus, 2)
    earlier = windows(np.random.default_rng(0), 500)[0][:, :-1]
    assert earlier.min() >= 80 and earlier.max() == 139
    assert earlier.mean() == pytest.approx(running_means(np.arange(80.0, 140))[-1], abs=1)


@pytest.mark.parametrize("prior", [True, False])
def test_probabilities_on_new_videos_are_calibrated(trained, prior):
    rng, record = np.random.default_rng(0), checkpoint(trained).record
    record = dataclasses.replace(record, settings=record.settings | {"prior": prior})

    def logits():
        """Overconfident, and wrong for whole segments."""
        centres = np.eye(3) + rng.normal(0, 0.5, (3, 3))
        return np.float32(6 * (centres[LABELS] + rng.normal(0, 0.5, (80, 3))))

    videos = [cross_fitting.Video(logits(), LABELS, index % 4) for index in range(40)]
    decoder = predictor.over_logits(record, cross_fitting.fit(record, videos, [], 0.15))
    for offline in (False, True):
        found = np.array([decoder.modes(logits(), offline)[-1]["probabilities"] for _ in range(60)])
        accuracy = np.mean(found.argmax(axis=2) == LABELS)
        assert found.max(axis=2).mean() == pytest.approx(accuracy, abs=0.05)


def test_one_line_points_to_dinov2_unless_a_recipe_is_given(capsys):
    configure({"recipe": "paper"})
    assert not capsys.readouterr().err
    configure({})
    (line,) = capsys.readouterr().err.splitlines()
    assert "--recipe=dinov2" in line
