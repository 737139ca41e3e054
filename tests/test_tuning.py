"""The tuned encoder, and what keeps the classifier's calibration out of fold."""

import json
import shutil

import numpy as np
import pytest
from helpers import SCRIPTS, checkpoint, params, phase_ids, same, stage_folder

import ssst_jax
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation
from ssst_jax.data.samplers import warped_sampler
from ssst_jax.encoders.runner import Runner
from ssst_jax.encoders.tuned import without_branches
from ssst_jax.recipes import familiarity
from ssst_jax.recipes.dinov2 import folds, self_training
from ssst_jax.recipes.dinov2.featurizer import Featurizer
from ssst_jax.recipes.dinov2.plans.tuning import _sampler, _spread
from ssst_jax.runtime.errors import Stopped
from ssst_jax.store.stage_folder import StageFolder
from ssst_jax.temporal import pca


def video(labels, group=None):
    return Operation("v", np.array(labels), "", list, group=group)


def test_no_fold_divides_a_group():
    labelled = [video([0], group) for group in "aabcbd"]
    assert folds.folds_of(labelled, 3) == [0, 0, 1, 2, 1, 0]


def test_a_fold_learns_from_its_own_videos_only_what_no_other_shows():
    sets = folds.training_sets([video([0, 1, 2]), video([0, 1, 1])])
    assert [[op.labels.tolist() for op in own] for own in sets] == [
        [[-1, -1, 2], [0, 1, 1]],
        [[0, 1, 2], [-1, -1, -1]],
    ]


def test_a_branch_draws_no_held_out_frame_and_at_most_half_unlabelled_ones():
    labelled, others = [video([0, -1, 1] * 9), video([0, 1] * 9)], [video([-1] * 40)] * 5
    kept = _spread([op.labels >= 0 for op in labelled] + [np.ones(40, bool)] * 5, 1000)
    sample = _sampler(folds.training_sets(labelled)[1], others, kept)
    phases, videos, samples = sample(np.random.default_rng(0), 4000)[1].T
    assert set(videos) == {0, 2, 3, 4, 5, 6} and set(phases[videos > 1]) == {-1}
    assert np.mean(videos == 0) == pytest.approx(0.5, abs=0.03)
    assert (labelled[0].labels[samples[videos == 0]] == phases[videos == 0]).all()


def test_a_training_videos_rows_hold_its_own_folds_logits():
    weights = {"normalizer": {"mean": np.zeros(1), "projection": np.ones((1, 1))}}
    features, featurizer = np.float32([[1, -1, 5, -5, 7]]), Featurizer(0.0, branches=2, logits=2)
    rows = [featurizer(weights, features, fold)[0].tolist() for fold in (0, 1, None)]
    assert rows == [[7, 1, -1], [7, 5, -5], [7, 3, -3]]


def test_windows_stay_in_one_video_and_go_forward_at_about_the_stride():
    corpus = Corpus([video([0] * 30), video([-1] * 50), video([1] * 900)])
    indices, labels = warped_sampler(corpus, 16, stride=4)(np.random.default_rng(0), 300)
    assert {tuple(set(owners)) for owners in corpus.owners[indices].tolist()} == {(0,), (2,)}
    assert np.diff(indices).min() == 0
    assert np.median(np.diff(indices)[labels[:, 1:] == 1]) == 4
    assert (labels[indices == 29] == -1).mean() > 0.8


def test_branches_learn_and_the_encoder_stays(tuned, trained_dinov2, source):
    encoder = params(tuned)["encoder"]
    assert same(without_branches(encoder), params(trained_dinov2)["encoder"])
    first, second = (branch["blocks"] for branch in encoder["branches"].values())
    assert list(first) == ["block02", "block03"]
    assert not same(first, second)
    start, *_, end = stage_folder(tuned / "encoder").read_log(400)
    assert end["loss"] < 0.85 * start["loss"]
    assert end["accuracy"] > 60
    metrics = json.loads((tuned / "metrics.json").read_text())
    assert metrics["strict"]["accuracy"]["mean"] > 90
    embeddings = (ssst_jax.load(each).embed(source / "c.mp4") for each in (tuned, trained_dinov2))
    assert next(embeddings) == pytest.approx(next(embeddings), abs=5e-3)


def test_the_tcns_learn_the_phases(tuned, source):
    model = ssst_jax.load(tuned)
    for mixture in model._predictor._predictor._params["mixture"].values():
        mixture["weights"] = np.float32([0, 1, 0])
    for offline in (False, True):
        found = model.predict(source / "c.mp4", offline).ids
        assert np.mean(found == phase_ids(SCRIPTS["c"])) > 0.8


def test_a_run_in_pieces_gives_the_same_bits_and_reads_no_frame_twice(
    ssst, tuning_flags, tuned, tmp_path, monkeypatch
):
    monkeypatch.delattr(Runner, "each")
    flags = ["train", *tuning_flags, "--workdir", tmp_path, "--test_videos=c"]
    ssst(*flags, "--stage=encoder", "--encoder_steps=13")
    ssst(*flags, "--classifier_steps=13")
    ssst(*flags)
    assert same(params(tmp_path), params(tuned))


def test_a_resumed_run_fits_nothing_again(ssst, tuning_flags, tuned, tmp_path, monkeypatch):
    def save_and_stop(folder, step, *parts, save=StageFolder.save):
        save(folder, step, *parts)
        if step == 10:
            raise Stopped("Stopped.")

    shutil.copytree(tuned / "encoder", tmp_path / "encoder")
    flags = ["train", *tuning_flags, "--workdir", tmp_path, "--test_videos=c"]
    monkeypatch.setattr(StageFolder, "save", save_and_stop)
    ssst(*flags, "--checkpoint_every=10", fails=True)  # In the sorter,
    monkeypatch.setattr(pca, "fit_normalizer", None)
    ssst(*flags, "--checkpoint_every=10", fails=True)  # and then in the classifier.
    monkeypatch.setattr(self_training, "fit", None)
    monkeypatch.setattr(familiarity, "of_features", None)
    ssst(*flags)
    assert same(params(tmp_path), params(tuned))
    assert not list(tmp_path.glob("*/fits"))


def test_adapting_starts_afresh_where_the_branches_have_seen_a_video(
    ssst, tuning_flags, tuned, tmp_path
):
    flags = ["--init_from", tuned, "--workdir", tmp_path, "--test_videos=c", "--stage=encoder"]
    ssst("train", *tuning_flags, *flags)
    assert same(*(checkpoint(each, "encoder").params() for each in (tmp_path, tuned)))


def test_a_run_that_began_frozen_stays_so(ssst, tuning_flags, trained_dinov2, tmp_path):
    workdir = shutil.copytree(trained_dinov2, tmp_path / "w")
    ssst("train", *tuning_flags, "--notcn", "--workdir", workdir, "--test_videos=c")
    assert checkpoint(workdir).checksums == checkpoint(trained_dinov2).checksums


def test_models_share_a_tuned_encoder_and_one_labelled_video_leaves_it_frozen(
    ssst, tuning_flags, tmp_path
):
    flags = ["--test_videos=c", "--labelled=1,2", "--models=dinov2,no_sorter", "--notcn"]
    ssst("compare", *tuning_flags, *flags, "--workdir", tmp_path)
    found = {path.parent.name: checkpoint(path, "encoder") for path in tmp_path.glob("**/encoder")}
    assert {name: each.step for name, each in found.items()} == {"labelled_1": 0, "labelled_2": 400}
