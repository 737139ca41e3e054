import dataclasses
import functools

import jax
import numpy as np
import pytest
from helpers import CONFIG, EVEN, PAPER, TASK, coloured_frames, operation, same, stage_folder
from jax.flatten_util import ravel_pytree
from jax.nn import softplus

from ssst_jax.data.corpus import Corpus
from ssst_jax.data.samplers import Window, pair_sampler, window_sampler
from ssst_jax.encoders.views import augment, centre
from ssst_jax.prediction.recognizer import Recognizer
from ssst_jax.recipes.paper.inversion import invert
from ssst_jax.recipes.paper.stages.gan import GanStage
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.training import mesh
from ssst_jax.training.stage import Batch
from ssst_jax.training.steps import initial_state

OPERATIONS = [
    operation("a", 0, [(0, 7), (1, 13), (2, 10)]),
    operation("b", 1, [(0, 12), (1, 8), (2, 11)]),
]


@pytest.fixture(scope="module")
def trainer():
    return Trainer(PAPER, TASK, OPERATIONS)


@pytest.fixture(scope="module")
def gan(trainer, tmp_path_factory):
    config = dataclasses.replace(CONFIG, gan_steps=300, gan_learning_rate=1e-3, gan_jitter=0.0)
    return trainer.run("gan", config, stage_folder(tmp_path_factory.mktemp("gan")))


@pytest.fixture(scope="module")
def sorter(trainer, gan, tmp_path_factory):
    config = dataclasses.replace(CONFIG, sorter_steps=1500, sorter_learning_rate=3e-3)
    return trainer.run("sorter", config, stage_folder(tmp_path_factory.mktemp("sorter")), gan)


def test_gan_learns_to_redraw_unseen_frames(gan):
    stage, params = GanStage.of(gan.record.settings), gan.params()
    images = centre(coloured_frames(np.arange(3), seed=9), 64)

    def error(z):
        return np.abs(stage.generate(params, z) - images).mean()

    guessed = error(stage.discriminate(params, images)[1])
    assert guessed < 0.85 * np.abs(np.median(images, axis=(0, 1, 2)) - images).mean()
    assert error(invert(stage, params, images, steps=30)) < guessed


@pytest.mark.parametrize("confidence", [0, -200], ids=["unsure", "certain"])
def test_each_player_follows_its_own_loss(confidence):
    stage, key = GanStage(4, 2e-4, l1_weight=0.0, gan_jitter=0.0), jax.random.key(0)
    params, batch = init_params(stage, key), Batch(coloured_frames(np.arange(2), 0))
    params["realness"]["bias"] += confidence
    ours, theirs = gradients(stage, params, batch, key)
    for name in ("generator", "encoder", "realness"):
        wanted, found = (ravel_pytree(tree[name])[0] for tree in (theirs, ours))
        assert np.linalg.norm(found - wanted) < 1e-4 * np.linalg.norm(wanted)
    assert params["encoder"]["conv3"]["kernel"].std() == pytest.approx(0.02, rel=0.05)


init_params = jax.jit(GanStage.init_params, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def gradients(stage, params, batch, key):
    """The stage's, and those of the two textbook losses taken apart."""
    view_key, z_key, *_ = jax.random.split(key, 4)
    real, z = augment(view_key, batch.inputs, 64), jax.random.normal(z_key, (2, 100))

    def losses(params):
        true, fake = (stage.discriminate(params, x)[0] for x in (real, stage.generate(params, z)))
        return (softplus(-true) + softplus(fake)).mean(), softplus(-fake).mean()

    discriminator, generator = jax.jacrev(losses)(params)
    ours = jax.grad(lambda params: stage.loss(params, batch, key)[0])(params)
    return ours, discriminator | {"generator": generator["generator"]}


def test_a_divided_batch_gives_the_gradients_of_a_whole_one():
    stage, key = GanStage(4, 2e-4, l1_weight=100.0, gan_jitter=1.0), jax.random.PRNGKey(0)
    state = initial_state(stage, key, {})
    batch = Batch(coloured_frames(np.arange(8) % 3, 0))
    whole, _ = jax.jit(stage.step)(state, batch)
    divided, _ = jax.jit(stage.step)(mesh.replicate(state), mesh.assemble(batch))
    ours, theirs = (ravel_pytree(each.optimizer[0].mu)[0] for each in (divided, whole))
    assert np.linalg.norm(np.asarray(ours) - np.asarray(theirs)) < 1e-3 * np.linalg.norm(theirs)


def test_sorter_learns_order_and_leaves_the_encoder(gan, sorter):
    rows = stage_folder(sorter.stage_folder).read_log(sorter.step)
    assert np.mean([row["accuracy"] for row in rows[-15:]]) > 62
    assert same(gan.params()["encoder"], sorter.params()["encoder"])


@pytest.mark.parametrize(
    ("trainable", "changed"),
    [("head", set()), ("temporal", {"lstm"}), ("all", {"lstm", "encoder"})],
)
def test_classifier_learns_and_frozen_parameters_stay(
    trainer, sorter, tmp_path, trainable, changed
):
    config = dataclasses.replace(CONFIG, trainable=trainable, classifier_steps=150)
    classifier = trainer.run("classifier", config, stage_folder(tmp_path), sorter)
    before, after = sorter.params(), classifier.params()
    assert {
        n for n in ("encoder", "normalizer", "lstm") if not same(before[n], after[n])
    } == changed
    unseen = operation("c", 2, [(2, 30), (0, 20), (1, 25)])
    predicted = Recognizer(classifier).predict_jpegs(unseen.jpegs()).ids
    assert (predicted == unseen.labels).mean() > 0.85


def test_augmentation_crops_and_mirrors():
    frame = np.zeros((72, 72, 3), np.uint8)
    frame[..., 0], frame[..., 1] = np.indices((72, 72))
    views = np.round(255 * augment(jax.random.key(0), np.stack([frame] * 200), 64))
    assert set(views[:, 0, 0, 0].tolist()) == set(range(9))
    assert set((views[:, 0, -1, 1] - views[:, 0, 0, 1]).tolist()) == {-63, 63}


def test_pairs_come_from_one_video_at_many_distances():
    corpus = Corpus([operation("a", 0, [(0, 90)]), operation("b", 1, [(0, 1)]), operation("c", 2)])
    pairs, in_order = pair_sampler(corpus)(np.random.default_rng(0), 2000)
    assert np.array_equal(*corpus.owners[pairs].T)
    distances = pairs[:, 1] - pairs[:, 0]
    assert np.array_equal(distances > 0, in_order)
    assert (abs(distances).min(), abs(distances).max()) == (1, 89)
    assert in_order.mean() == pytest.approx(0.5, abs=0.05)


def test_windows_end_on_a_label_and_look_back_within_their_video():
    corpus = Corpus([operation("a", 0, EVEN).without_labels(), operation("b", 1)])
    windows, targets = window_sampler(corpus, Window(4, 9))(np.random.default_rng(0), 500)
    assert windows.min() == 30
    assert np.array_equal(windows, (windows[:, -1:] - [9, 4, 1, 0]).clip(min=30))
    assert np.array_equal(targets, corpus.labels[windows[:, -1]])
