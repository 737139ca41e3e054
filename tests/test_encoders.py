"""Each family of pre-trained encoders, in the forms that it is published in."""

import argparse
import json
import pickle
import re
from pathlib import Path

import jax
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from helpers import checkpoint, coloured_frames, same, write_dinov2

import ssst_jax
from ssst_jax.encoders.registry import from_json, load_pretrained, to_json
from ssst_jax.encoders.tuned import Trunk
from ssst_jax.labelling.encoder import pretrained
from ssst_jax.store.migrations import V1_ENCODERS

PAGE = Path(__file__).parents[1] / "docs/encoders.md"
PIXELS = {"mean": [0.3, 0.2, 0.25], "std": [0.25, 0.2, 0.3]}
REGISTERS = np.float32(np.cos(np.arange(4 * 16) ** 2).reshape(1, 4, 16))
TO_VIT = {
    "norm1": "layernorm_before",
    "norm2": "layernorm_after",
    "mlp.fc1": "intermediate.dense",
    "mlp.fc2": "output.dense",
}
TO_TIMM = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.attention": "attn",
    "attention.output.dense": "attn.proj",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


def renamed(weights, names):
    for old, new in names.items():
        weights = {name.replace(old, new): array for name, array in weights.items()}
    return weights


def without(weights, part):
    return {name: array for name, array in weights.items() if part not in name}


def write(folder, weights, config=None, file="model.safetensors"):
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(weights, folder / file)
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def families(folder):
    """Each one's weights and config, made from one tiny random model. It sees 392 px."""
    weights = safetensors.numpy.load_file(write_dinov2(folder, depth=2) / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    timm = renamed(weights, TO_TIMM)
    for name in [name for name in timm if "query" in name]:
        parts = [timm.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        timm[name.replace("query", "qkv")] = np.concatenate(parts)
    described = {
        "architecture": "vit_tiny_patch16_224",
        "model_args": {"num_heads": 2},
        "pretrained_cfg": PIXELS,
    }
    vit = renamed(without(without(weights, "layer_scale"), "mask_token"), TO_VIT)
    return {
        "registers": (
            weights | {"embeddings.register_tokens": REGISTERS},
            config | {"model_type": "dinov2_with_registers"},
        ),
        "vit": (
            {f"vit.{name}": each for name, each in vit.items()},
            config | {"model_type": "vit"},
        ),
        "timm": (without(without(timm, ".ls"), "qkv.bias"), described),
        "timm_registers": (
            timm | {"reg_token": REGISTERS, "pos_embed": timm["pos_embed"][:, 1:]},
            described,
        ),
    }


def image(size):
    return np.float32(np.sin(np.arange(size * size * 3) / 3000).reshape(1, size, size, 3) ** 2)


# What transformers and timm give for `image(224)`: the first values of the last class token.
REFERENCES = {
    "registers": [0.09233, 0.8884, 1.36887, -1.5117, 1.90778, -1.20936],
    "vit": [-0.52193, -0.22345, -2.05153, -1.09952, 1.03481, -0.89124],
    "timm": [-0.92212, 0.01118, -2.40815, -1.15818, 1.39676, -0.63775],
    "timm_registers": [-0.15352, 1.25263, 1.29684, -1.42322, 1.5507, -0.55868],
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return families(tmp_path_factory.mktemp("dinov2"))


@pytest.mark.parametrize("family", REFERENCES)
def test_a_family_agrees_with_its_reference(models, tmp_path, family):
    encoder, params = load_pretrained(write(tmp_path, *models[family]), 224)
    features = jax.jit(encoder.features, static_argnums=2)(params, image(224), "float32")
    assert features[0, -16:-10] == pytest.approx(np.array(REFERENCES[family]), abs=1e-4)
    assert from_json(to_json(encoder)) == encoder
    assert Trunk.of(encoder, params, 1).token_shape == (17 + 4 * ("registers" in family), 16)


def test_each_has_its_own_size_and_normalisation(models, tmp_path):
    dinov2, _ = load_pretrained(str(write_dinov2(tmp_path / "dinov2")))
    assert to_json(dinov2) == V1_ENCODERS["dinov2"]  # Its cached features are found by this.
    timm, _ = load_pretrained(write(tmp_path / "timm", *models["timm"]))
    assert (timm.image_size, timm.pixel_mean) == (392, (0.3, 0.2, 0.25))
    folder = write(tmp_path / "vit", *models["vit"])
    Path(folder, "preprocessor_config.json").write_text('{"image_std": [0.1, 0.2, 0.3]}')
    vit, _ = load_pretrained(folder)
    assert (vit.image_size, vit.pixel_mean, vit.pixel_deviation) == (
        392,
        (0.5,) * 3,
        (0.1, 0.2, 0.3),
    )


def test_training_codes_wrappers_change_nothing(models, tmp_path):
    weights, config = models["timm_registers"]
    expected = load_pretrained(write(tmp_path / "plain", weights, config))
    chunked = renamed(weights, {"blocks.0": "blocks.0.0", "blocks.1": "blocks.1.1"})
    forms = {
        "mae": weights | {"decoder_blocks.0.norm1.bias": REGISTERS, "decoder_pos_embed": REGISTERS},
        "dino": {f"module.backbone.{name}": each for name, each in weights.items()}
        | {"module.head.mlp.0.weight": REGISTERS},
        "dinov2": {f"teacher.backbone.{name}": each for name, each in chunked.items()}
        | {f"student.backbone.{name}": 2 * each for name, each in chunked.items()},
    }
    for name, form in forms.items():
        folder = write(tmp_path / name, form, config, file="converted.safetensors")
        for path in (folder, f"{folder}/converted.safetensors"):
            encoder, params = load_pretrained(path)
            assert encoder == expected[0] and same(params, expected[1])


def test_half_precision_weights_of_a_usual_width_need_no_config(models, tmp_path):
    def widened(name, array):
        shape = [12 * n if n in (16, 48, 64) else n for n in array.shape]
        return np.resize(array, shape).astype(ml_dtypes.bfloat16)

    weights = {name: widened(name, array) for name, array in models["timm"][0].items()}
    encoder, params = load_pretrained(write(tmp_path, weights))
    assert params["block00"]["query"]["kernel"].shape == (192, 3, 64)
    assert params["class_token"].dtype == np.float32
    assert encoder.pixel_mean == (0.485, 0.456, 0.406)


@pytest.mark.parametrize(
    ("more", "config", "cause"),
    [
        ({"norm_pre.weight": REGISTERS}, {}, "lacks: norm_pre.weight"),
        ({"blocks.1.attn.q_norm.weight": REGISTERS}, {}, "lacks: blocks.1.attn.q_norm.weight"),
        ({"blocks.0.mlp.fc2.weight": REGISTERS[0]}, {}, "fc2.weight has the shape"),
        ({"pos_embed": None}, {}, "it has no pos_embed"),
        ({"patch_embed.proj.weight": None}, {}, "not a plain vision transformer"),
        ({"copy.patch_embed.proj.weight": REGISTERS}, {}, "several transformers"),
        ({}, {"architecture": "vit_base_patch16_clip_224"}, "its architecture is"),
        ({}, {"model_type": "resnet"}, "its model_type is resnet"),
        ({}, {"model_args": {"num_heads": 3}}, "divided among 3 heads"),
        ({}, {"pretrained_cfg": {"mean": [124, 116, 104]}}, "pixels from 0 to 1"),
    ],
)
def test_another_network_is_refused(models, tmp_path, more, config, cause):
    weights = {name: each for name, each in (models["timm"][0] | more).items() if each is not None}
    with pytest.raises(ssst_jax.UserError, match=f"{re.escape(str(tmp_path))}: .*{cause}"):
        load_pretrained(write(tmp_path, weights, models["timm"][1] | config))


def test_a_pickle_is_never_opened(tmp_path):
    class Marks:
        def __reduce__(self):
            return Path.touch, (tmp_path / "opened",)

    (file := tmp_path / "endovit.pth").write_bytes(pickle.dumps(Marks()))
    for path in (file, tmp_path):
        with pytest.raises(ssst_jax.UserError, match=r"endovit\.pth: it is a pickle.*Convert"):
            load_pretrained(str(path))
    file.rename(tmp_path / "model.safetensors")
    with pytest.raises(ssst_jax.UserError, match="renamed PyTorch file"):
        load_pretrained(str(tmp_path))
    assert not (tmp_path / "opened").exists()


def test_the_documented_conversion_works(models, tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    weights, config = models["timm"]
    state = {f"backbone.{name}": torch.tensor(array) for name, array in weights.items()}
    monkeypatch.chdir(tmp_path)
    torch.save({"teacher": state, "args": argparse.Namespace(lr=1), "epoch": 9}, "endovit_SPR.pth")
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1], names := {})
    Path("endovit/config.json").write_text(json.dumps(names["config"] | {"num_heads": 2}))
    encoder, params = load_pretrained("endovit")
    assert encoder.pixel_mean == (0.3464, 0.2280, 0.2228)
    assert same(params, load_pretrained(write(tmp_path / "plain", weights, config))[1])


def test_image_size_is_kept_by_the_run_and_its_export(ssst, source, models, tmp_path):
    folder = write(tmp_path / "encoder", *models["timm_registers"])
    flags = ["train", f"--source={source}", "--recipe=dinov2", f"--encoder={folder}"]
    flags += [f"--workdir={tmp_path / 'w'}", "--trainable=head", "--all_videos", "--sorter_steps=1"]
    assert "--image_size=112 or 168" in ssst(*flags, "--image_size=150", fails=True)
    ssst(*flags, "--image_size=112", "--stage=encoder")
    assert "--image_size was 112" in ssst(*flags, "--image_size=168", fails=True)
    ssst(*flags)
    ssst("export", "--model", tmp_path / "w", "--out", tmp_path / "model")
    record = checkpoint(tmp_path / "model").record
    assert record.settings["image_size"] == record.encoder["image_size"] == 112
    assert record.lineage[0].encoder == to_json((labelling := pretrained(folder, 112)).encoder)
    assert labelling.checksum == checkpoint(tmp_path / "w", "encoder").checksums["params"]
    truth = np.repeat([2, 0, 1], 25)
    timeline = ssst_jax.load(tmp_path / "model").predict_frames(coloured_frames(truth, seed=9))
    assert (timeline.ids == truth).mean() > 0.8
