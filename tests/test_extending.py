"""What docs/extending.md promises of encoders and outputs."""

import dataclasses
import json
import re
import sys
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import checkpoint, coloured_frames, params, same

import ssst_jax
from ssst_jax.encoders.precision import product
from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.encoders.registry import ENCODERS
from ssst_jax.recipes.dinov2 import predictor

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/extending.md").read_text()


def test_the_documented_encoder_is_tuned_exported_and_used(
    ssst, dinov2_flags, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "linear", module := types.ModuleType("linear"))
    vars(module).update(
        dataclasses=dataclasses, PretrainedEncoder=PretrainedEncoder, product=product
    )
    exec(re.search(r"## An encoder.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], vars(module))
    monkeypatch.setitem(ENCODERS, "linear", "linear:LinearEncoder")
    weight = np.random.default_rng(0).standard_normal((12, 7 * 7 * 3), np.float32) / 12
    safetensors.numpy.save_file({"weight": weight}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "linear", "image_size": 7}))

    flags = [f"--encoder={tmp_path}", "--trainable=all", "--encoder_steps=3", "--test_videos=c"]
    ssst("train", *dinov2_flags, *flags, "--workdir", tmp_path / "w")
    ssst("export", "--model", tmp_path / "w", "--out", tmp_path / "model")
    assert checkpoint(tmp_path / "model").record.encoder["trunk"]["base"]["kind"] == "linear"
    branch = params(tmp_path / "model")["encoder"]["branches"]["fold0"]
    assert not same(branch["blocks"]["layer"]["kernel"], weight.T)
    truth = np.repeat([2, 0, 1], 25)
    timeline = ssst_jax.load(tmp_path / "model").predict_frames(coloured_frames(truth, seed=9))
    assert (timeline.ids == truth).mean() > 0.8

    monkeypatch.delitem(ENCODERS, "linear")
    with pytest.raises(ssst_jax.UserError, match="unknown kind, 'linear'"):
        ssst_jax.load(tmp_path / "model")


def test_a_new_output_reaches_timelines_and_streams(trained_dinov2, monkeypatch):
    class WithSums(predictor._LdaAndGrus):
        def advance(self, params, state, features):
            state, outputs = super().advance(params, state, features)
            return state, outputs | {"sum": features.astype("float32").sum(axis=1)}

    monkeypatch.setattr(predictor, "_LdaAndGrus", WithSums)
    model, frames = ssst_jax.load(trained_dinov2), coloured_frames(np.arange(70) % 3, seed=0)
    expected = pytest.approx(model.embed(frames).sum(axis=1), abs=1e-3)
    for offline in (False, True):
        assert model.predict_frames(frames, offline).extras == {"sum": expected}
    stream = model.stream()
    assert [stream.push(rgb, second).extras["sum"] for second, rgb in enumerate(frames)] == expected


def test_a_wheel_would_hold_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in ROOT.glob("ssst_jax/**/*.py")}
    assert {".".join(folder.parts) for folder in folders} == set(listed) - {"ssst_datasets"}
