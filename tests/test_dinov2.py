import dataclasses
import itertools
import json
import shutil

import jax
import numpy as np
import pytest
from helpers import (
    DINOV2,
    EVEN,
    SCRIPTS,
    TASK,
    checkpoint,
    operation,
    params,
    phase_ids,
    same,
    stage_folder,
    write_dinov2,
    write_operation,
)

import ssst_jax
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.samplers import list_sampler, splice_sampler
from ssst_jax.encoders.precision import resolve
from ssst_jax.encoders.registry import load_pretrained
from ssst_jax.encoders.runner import Runner
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.recipes.dinov2.lda import Lda
from ssst_jax.recipes.dinov2.networks import Ranker
from ssst_jax.recipes.dinov2.stages.ranker import plackett_luce
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.temporal.moments import Moments
from ssst_jax.temporal.pca import whiten

IMAGE = np.float32(np.sin(np.arange(224 * 224 * 3) / 3000).reshape(1, 224, 224, 3) ** 2)
# What transformers' Dinov2Model gives for that image and `write_dinov2`'s model: the first values
# of the normalised class token after blocks 3 to 6.
FROM_TRANSFORMERS = [
    [-0.43159, 0.05588, -1.08538, -0.93138],
    [-0.42608, 0.40018, -1.06723, -1.14347],
    [-0.4272, 0.48671, -1.17205, -0.74732],
    [-0.43403, 0.50572, -1.1362, -0.60241],
]


@pytest.fixture
def train(ssst, dinov2_flags, tmp_path):
    flags = [*dinov2_flags, f"--workdir={tmp_path / 'w'}", "--test_videos=c"]
    return lambda *more, fails=False: ssst("train", *flags, *more, fails=fails)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_the_encoder_agrees_with_transformers(tmp_path, precision, tolerance):
    encoder, weights = load_pretrained(str(write_dinov2(tmp_path, depth=6)))
    features = jax.jit(encoder.features, static_argnums=2)(weights, IMAGE, precision)
    assert features.reshape(4, -1)[:, :4] == pytest.approx(
        np.array(FROM_TRANSFORMERS), abs=tolerance
    )


def test_a_wrong_encoder_is_named(train, tmp_path):
    giant = write_dinov2(tmp_path / "giant", use_swiglu_ffn=True)
    assert "its use_swiglu_ffn is True" in train(f"--encoder={giant}", fails=True)
    (write_dinov2(tmp_path / "cut") / "model.safetensors").write_bytes(b"short")
    assert "not a whole model" in train(f"--encoder={tmp_path / 'cut'}", fails=True)
    assert "no such folder" in train(f"--encoder={tmp_path / 'none'}", fails=True)


def test_plackett_luce_is_a_distribution_and_for_two_frames_the_papers_loss():
    scores = np.array([0.3, -1.0, 2.0, 0.5])
    orders = np.array(list(itertools.permutations(scores)))
    assert np.exp(-plackett_luce(orders)).sum() == pytest.approx(1)
    assert orders[plackett_luce(orders).argmin()].tolist() == sorted(scores)
    assert np.exp(-plackett_luce(scores[:2])) == pytest.approx(jax.nn.sigmoid(-1.3))


def test_lists_come_from_one_video_in_order():
    corpus = Corpus([operation("a", 0), operation("b", 1).without_labels()])
    lists, _ = list_sampler(corpus, 8)(np.random.default_rng(0), 200)
    assert (np.diff(lists) >= 0).all()
    assert {tuple(set(owners)) for owners in corpus.owners[lists].tolist()} == {(0,), (1,)}


@pytest.mark.parametrize("splicing", [0.0, 0.7])
def test_spliced_operations_keep_their_order_and_skip_unlabelled_time(splicing):
    gapped = operation("b", 1, EVEN)
    gapped.labels[12:17] = -1
    corpus = Corpus([operation("a", 0, EVEN), gapped])
    indices, phases = splice_sampler(corpus, 50, splicing)(np.random.default_rng(0), 100)
    assert (np.diff(phases, prepend=0) >= 0).all()
    assert np.ptp(corpus.owners[indices], axis=1).any() == bool(splicing)
    assert 0 < (phases[:, 0] > 0).mean() < 0.3


def videos(count, seed=0):
    """Features in which each video gives each phase an offset of its own."""
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(3), 60)
    centres = 2 * np.eye(3, 100) + 0.4 * rng.normal(size=(count, 3, 100))
    return list(centres[:, labels] + rng.normal(size=(count, 180, 100))), [labels] * count


def test_training_videos_emissions_are_as_noisy_as_new_ones():
    (rows, labels), (new, _) = videos(6), videos(40, seed=1)
    lda = Lda(rows, labels, range(6), 3, np.ones(100))
    head = lda.fit(lda.moments * 0)

    def accuracy(emissions):
        distances = np.linalg.norm(np.array(emissions)[:, :, None] - head.centres, axis=-1)
        return np.mean(distances.argmin(axis=-1) == labels[0])

    seen, unseen = (accuracy(np.array(each) @ head.kernel + head.bias) for each in (rows, new))
    assert abs(accuracy(head.out_of_fold) - unseen) < 0.12 < seen - unseen
    assert np.std(np.array(head.out_of_fold) - head.centres[labels[0]]) == pytest.approx(
        1, abs=0.02
    )


def test_moments_follow_their_phases_to_new_names():
    (rows,), (labels,) = videos(1)
    renamed = Moments.of(rows, labels, 3).renamed(np.array([[0, 1.0], [0, 0], [1, 0]]))
    direct = Moments.of(rows, np.array([1, -1, 0])[labels], 2)
    assert renamed.means == pytest.approx(direct.means)
    assert np.trace(renamed.scatter) == pytest.approx(np.trace(direct.scatter), rel=0.05)


def test_each_stage_learns(trained_dinov2, source):
    weights, model = params(trained_dinov2), ssst_jax.load(trained_dinov2)
    whitened = whiten(weights["normalizer"], model.embed(source / "c.mp4"))
    ranks, phases = Ranker().apply({"params": weights["ranker"]}, whitened), phase_ids(SCRIPTS["c"])
    assert ranks[phases == 0].mean() < ranks[phases == 2].mean()  # As in every training video.
    assert stage_folder(trained_dinov2 / "classifier").read_log(40)[-1]["accuracy"] > 95
    metrics = json.loads((trained_dinov2 / "metrics.json").read_text())
    assert metrics["strict"]["accuracy"]["mean"] > 90


def test_stages_in_pieces_give_the_same_bits_and_encode_nothing_again(
    train, trained_dinov2, tmp_path, monkeypatch
):
    monkeypatch.delattr(Runner, "each")
    train("--stage=gan")
    train("--stage=sorter", "--sorter_steps=7")
    train("--stage=sorter")
    train("--stage=classifier", "--classifier_steps=13")
    train()
    assert same(params(tmp_path / "w"), params(trained_dinov2))
    assert "--trainable was not all" in train("--trainable=all", fails=True)


def test_a_damaged_feature_cache_is_made_again(train, trained_dinov2, tmp_path):
    train(f"--data_dir={tmp_path / 'data'}", "--stage=encoder")
    train(f"--data_dir={tmp_path / 'data'}", "--stage=sorter")
    first, second, _ = (tmp_path / "data/feature_cache").glob("*/*.npz")
    first.write_bytes(first.read_bytes()[:99])
    second.write_bytes(second.read_bytes()[:999] + bytes(99) + second.read_bytes()[1098:])
    train(f"--data_dir={tmp_path / 'data'}")
    assert same(params(tmp_path / "w"), params(trained_dinov2))


def test_test_videos_feed_nothing_and_self_training_moves_the_head(
    train, source, trained_dinov2, tmp_path
):
    other = shutil.copytree(source, tmp_path / "other")
    write_operation(other / "c.mp4", seed=77, phases=("open", "open", "close"))
    train(f"--source={other}")
    assert same(params(tmp_path / "w"), params(trained_dinov2))
    shutil.rmtree(tmp_path / "w/classifier")
    train("--self_training=0", "--trainable=head")
    assert "memory" not in params(tmp_path / "w")
    assert not same(params(tmp_path / "w")["head"], params(trained_dinov2)["head"])


def test_a_refused_command_leaves_a_finished_run_as_it_was(
    ssst, train, source, trained_dinov2, tmp_path
):
    workdir = shutil.copytree(trained_dinov2, tmp_path / "w")
    assert "training videos differ" in train("--test_videos=a", fails=True)
    paper = ["train", "--source", source, "--workdir", workdir]
    assert "Give --recipe=dinov2" in ssst(*paper, fails=True)
    assert "--encoder needs --recipe=dinov2" in ssst(*paper, "--encoder=x", fails=True)
    assert (workdir / "run.json").read_text() == (trained_dinov2 / "run.json").read_text()


@pytest.mark.parametrize(
    "labels",
    [[[0, 1, 2]], [[0, 1, 1], [0, 2, 2]], [[0, -1, 2], [0, 0, 2]], [[0, 0, 0], [2, 2, 2]]],
    ids=["one video", "phases that one video shows", "a phase that none shows", "one phase each"],
)
def test_scant_labels_are_enough(labels, trained_dinov2, tmp_path):
    operations = []
    for seed, phases in enumerate(labels):
        whole, truth = operation(f"v{seed}", seed, EVEN), np.repeat(phases, 10)
        operations.append(
            dataclasses.replace(whole, labels=np.where(truth == whole.labels, truth, -1))
        )
    encoder = checkpoint(trained_dinov2, "encoder")
    config = Dinov2Config(encoder=encoder.record.settings["encoder"], trainable="head")
    trainer = Trainer(DINOV2, TASK, [*operations, operation("u", 7).without_labels()])
    parent = trainer.run("encoder", config, stage_folder(tmp_path / "encoder"))
    model = ssst_jax.Recognizer(
        trainer.run("classifier", config, stage_folder(tmp_path / "c"), parent)
    )
    unseen = operation("t", 9, [(0, 14), (1, 7), (2, 12)])
    timeline, known = model.predict_jpegs(unseen.jpegs()), np.isin(unseen.labels, labels)
    assert (timeline.ids == unseen.labels)[known].mean() > 0.8
    assert not timeline.probabilities[:, np.isin(range(3), labels, invert=True)].any()


def test_compare_shares_one_encoder_and_can_leave_unlabelled_videos_out(
    ssst, dinov2_flags, tmp_path
):
    flags = [f"--workdir={tmp_path}", "--folds=2", "--labelled=1", "--models=dinov2,labelled_only"]
    assert "offline" in ssst("compare", *dinov2_flags, *flags)
    assert list(tmp_path.glob("**/encoder")) == [tmp_path / "encoder"]
    folder = tmp_path / "fold1/seed0/labelled_1"
    whole, alone = (ssst_jax.load(folder / name).record for name in ("dinov2", "labelled_only"))
    assert len(alone.seen) == 1 < len(whole.seen)


def test_a_finished_run_keeps_the_precision_that_it_was_trained_at(train, trained_dinov2, tmp_path):
    shutil.copytree(trained_dinov2, tmp_path / "w")
    train("--precision=float32" if resolve("auto") == "bfloat16" else "--precision=bfloat16")
    before, after = (
        (path / "metrics.json").read_text() for path in (trained_dinov2, tmp_path / "w")
    )
    assert after == before
