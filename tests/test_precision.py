"""What `--precision` promises, in the code that is lowered for a GPU and a TPU."""

import re

import jax
import numpy as np
import pytest
from helpers import write_dinov2

from ssst_jax.encoders import runner
from ssst_jax.encoders.gan import GanEncoder
from ssst_jax.encoders.registry import load_pretrained
from ssst_jax.encoders.tuned import Trunk, TunedEncoder
from ssst_jax.recipes.dinov2.stages.tuning import TuningStage
from ssst_jax.recipes.paper.stages.gan import GanStage
from ssst_jax.training import steps
from ssst_jax.training.stage import Batch

KEY = np.zeros(2, np.uint32)


def products(function, *arguments):
    """For each platform, each matrix product's and convolution's (inputs, whether at HIGHEST)."""
    traced = function.trace(*arguments)
    for platform in ("cuda", "tpu"):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        lines = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
        yield [(set(re.findall(r"x(b?f\d+)>", x.split("->")[-2])), "HIGHEST" in x) for x in lines]


def assert_keeps_to(precision, function, *arguments, always_float32):
    """At bfloat16, only so many products stay at float32, and the rest take the quick way."""
    for found in products(function, *arguments):
        full = found.count(({"f32"}, True))
        assert found and full == (len(found) if precision == "float32" else always_float32)
        assert sum(highest for _, highest in found) == full


@pytest.fixture(scope="module")
def tuned_encoder(tmp_path_factory):
    base, params = load_pretrained(str(write_dinov2(tmp_path_factory.mktemp("encoder"), depth=2)))
    probe = {"kernel": np.zeros((16, 3), np.float32), "bias": np.zeros(3, np.float32)}
    branch = {"blocks": {"block01": params["block01"]}, "probe": probe, "rank": np.zeros(16)}
    encoder = TunedEncoder(224, 224, Trunk.of(base, params, 1), 0)
    return encoder, params | {"branches": {"fold0": branch}}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_transformers_features_and_tuning(tuned_encoder, precision):
    (encoder, params), frames = tuned_encoder, np.zeros((1, 224, 224, 3), np.uint8)
    arguments = encoder, precision, params, frames
    assert_keeps_to(precision, runner._centred, *arguments, always_float32=1)  # The probe.
    stage = TuningStage(encoder.trunk.base, 1e-3, 0.5, precision)
    state = jax.eval_shape(stage.init, KEY, {"encoder": params})
    batch = Batch(np.zeros((2, 1, 17, 16), np.float16), np.zeros((2, 1, 3), np.int32))
    # The probe and the ranking head, with two gradients each.
    assert_keeps_to(precision, steps._step, stage, state, batch, always_float32=6)


def test_the_gans_features_and_steps(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")  # It chooses the convolutions.
    settings = {"width": 3, "gan_learning_rate": 1e-3, "l1_weight": 1.0, "gan_jitter": 1.0}
    stage, frames = GanStage.of(settings), np.zeros((2, 72, 72, 3), np.uint8)
    state = jax.eval_shape(stage.init, KEY, {})
    assert_keeps_to("float32", steps._step, stage, state, Batch(frames), always_float32=0)
    arguments = GanEncoder(64, 72), "float32", state.params["encoder"], frames
    assert_keeps_to("float32", runner._centred, *arguments, always_float32=0)
