"""The PyTorch baselines have our losses and gradients, given our weights and random draws."""

import importlib
from pathlib import Path

import jax
import numpy as np
import pytest

from ssst_jax.recipes.dinov2.stages.gru import GruStage
from ssst_jax.recipes.dinov2.stages.ranker import RankerStage
from ssst_jax.recipes.paper.config import PaperConfig
from ssst_jax.recipes.paper.networks.temporal import Classifier
from ssst_jax.recipes.paper.predictor import CONSTANTS
from ssst_jax.recipes.paper.stages.classifier import ClassifierStage
from ssst_jax.recipes.paper.stages.gan import GanStage
from ssst_jax.recipes.paper.stages.sorter import SorterStage
from ssst_jax.temporal import hmm, prior
from ssst_jax.training.stage import Batch

torch = pytest.importorskip("torch")

SIZES = {"phase_count": 3, "components": 5, "emission_size": 2, "input_size": 6}
SETTINGS = PaperConfig(width=2, lstm_size=4, l1_weight=1, precision="float32").values() | SIZES


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def uniform(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


@pytest.fixture
def baseline(monkeypatch):
    """Imports one, and has both frameworks draw the same numbers."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.setattr(torch, "randn", lambda shape, device: torch.tensor(normal(*shape)))
    monkeypatch.setattr(torch, "rand", lambda shape, device: torch.tensor(uniform(*shape)))
    monkeypatch.setattr(jax.random, "normal", lambda key, shape, *_: normal(*shape))
    monkeypatch.setattr(jax.random, "uniform", lambda key, shape, minval: 2 * uniform(*shape) - 1)
    return lambda name: importlib.import_module(f"baselines.{name}")


def dense(layer):
    return [layer[name].T for name in ("kernel", "bias") if name in layer]


def conv(layer):
    return [layer["kernel"].transpose(3, 2, 0, 1)]


def norm(layer):
    return [layer["scale"], layer["bias"]]


def lstm(layer):
    return [layer["input"]["kernel"].T, layer["recurrent"].T, layer["input"]["bias"]]


def gru(layer):
    def gates(array):  # PyTorch's update gate comes second, and is the share that is kept.
        update, reset, new = np.split(array.T, 3)
        return np.concatenate([reset, -update, new])

    own = layer["input"]["kernel"], layer["recurrent"], layer["input"]["bias"]
    return [*dense(layer["embed"]), *map(gates, own), *dense(layer["head"])]


def gan(params):
    encoder, generator = params["encoder"], params["generator"]
    arrays = [*conv(encoder["conv0"]), encoder["bias0"]]
    for layer in (1, 2, 3):
        arrays += conv(encoder[f"conv{layer}"]) + norm(encoder[f"norm{layer}"])
    arrays += dense(params["realness"]) + dense(params["latent"]) + dense(generator["project"])
    for layer in range(4):
        arrays += norm(generator[f"norm{layer}"]) + conv(generator[f"conv{layer}"])
    return [*arrays, generator["bias"]]


def weights(stage):
    shapes, rng = jax.eval_shape(stage.init_params, jax.random.PRNGKey(0)), np.random.default_rng(0)
    return jax.tree.map(lambda leaf: 0.3 * rng.standard_normal(leaf.shape, np.float32), shapes)


def assert_same(monkeypatch, stage, module, batch, listed):
    """`listed` turns our parameters into the module's that learn, in order."""
    params = weights(stage)
    ours = jax.value_and_grad(lambda params: stage.loss(params, batch, jax.random.PRNGKey(0))[0])
    loss, gradient = jax.device_get(jax.jit(ours)(params))
    learning = [param for param in module.parameters() if param.requires_grad]
    load(learning, listed(params))
    for compiling in (False, True):  # Some take another path under `torch.compile`.
        monkeypatch.setattr(torch.compiler, "is_compiling", lambda compiling=compiling: compiling)
        theirs = module(*(None if part is None else torch.tensor(part) for part in batch))
        assert theirs.item() == pytest.approx(loss, rel=1e-4)
        for found, expected in zip(
            torch.autograd.grad(theirs, learning), listed(gradient), strict=True
        ):
            assert np.linalg.norm(found.numpy() - expected) < 1e-3 * np.linalg.norm(expected)


def load(params, arrays):
    for param, array in zip(params, arrays, strict=True):
        param.detach().copy_(torch.tensor(array))


def test_gan(baseline, monkeypatch):
    half = (255 * uniform(2, 64, 32, 3)).astype(np.uint8)
    frames = np.concatenate([half, half[:, :, ::-1]], axis=2)  # Every view of these is the same.
    module = baseline("gan").Gan(SETTINGS)
    assert_same(monkeypatch, GanStage.of(SETTINGS), module, Batch(frames), gan)


def test_sorter(baseline, monkeypatch):
    stage, module = SorterStage.of(SETTINGS), baseline("temporal").Sorter(SETTINGS)
    batch = Batch(normal(2, 2, 6), np.float32([0, 1]))
    assert_same(monkeypatch, stage, module, batch, lambda p: lstm(p["lstm"]) + dense(p["order"]))


def test_classifier(baseline, monkeypatch):
    def listed(params):
        head, folds = params["head"], params["fold_heads"]
        kernel = np.hstack([head["kernel"], folds["kernel"].reshape(-1, 6)])
        return [kernel.T, np.append(head["bias"], folds["bias"])]

    network = Classifier(3, 4, **CONSTANTS["weights"], fold_count=2)
    stage = ClassifierStage.of(SETTINGS | {"network": network})
    module = baseline("temporal").Classifier(SETTINGS, 3, 2)
    load(module.lstm.weights[:3], lstm(weights(stage)["lstm"]))
    batch = Batch(normal(3, 16, 6), np.array([[0, 0], [2, 1], [1, -1]]))
    assert_same(monkeypatch, stage, module, batch, listed)


def test_ranker(baseline, monkeypatch):
    def listed(params):
        return dense(params["ranker"]["hidden"]) + dense(params["ranker"]["score"])

    module = baseline("causal").Ranker(SETTINGS, 5)
    assert_same(monkeypatch, RankerStage.of(SETTINGS), module, Batch(normal(2, 8, 5)), listed)


def test_the_hmm_filter(baseline):
    workflow = prior.fit([np.repeat([0, 1, 2, 1], [30, 20, 40, 25])], 2 * normal(3, 2), drift=0.15)
    emissions = normal(50, 2) + workflow.centres[np.arange(50) // 17]
    _, ours = hmm.filter(hmm.Constants(), workflow, hmm.initial_state(workflow), emissions)
    theirs = baseline("hmm").filtered(workflow, emissions)
    assert theirs == pytest.approx(np.asarray(ours.probabilities), abs=1e-5)


def test_grus(baseline, monkeypatch):
    stage = GruStage.of(SETTINGS)
    module = baseline("causal").Grus(SETTINGS, 2, 3)
    batch = Batch(normal(2, 6, 2), (3 * uniform(2, 6)).astype(int))
    assert_same(monkeypatch, stage, module, batch, lambda p: gru(p["memory"]) + gru(p["hindsight"]))
