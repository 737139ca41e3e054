"""Reads a DINOv2 model in Hugging Face's format, by name or from a folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ssst_jax.models.dinov2 import IMAGE_SIZE, NORM_EPSILON
from ssst_jax.runtime.errors import UserError

_FILES = ("config.json", "model.safetensors")
_REQUIRED = {
    "model_type": "dinov2",
    "hidden_act": "gelu",
    "use_swiglu_ffn": False,
    "layer_norm_eps": NORM_EPSILON,
}
_REMEDY = "Give facebook/dinov2-small, -base or -large, or a folder that holds such a model."


def load_dinov2(name: str) -> dict[str, Any]:
    """The parameters of `models.dinov2.Dinov2`, as float32 NumPy arrays."""
    try:
        config = json.loads(_fetch(name, _FILES[0]).read_text())
        if unlike := [key for key, value in _REQUIRED.items() if config.get(key, value) != value]:
            raise UserError(f"--encoder={name}: its {unlike[0]} is {config[unlike[0]]}. {_REMEDY}")
        weights = safetensors.numpy.load_file(_fetch(name, _FILES[1]))
        # A model that was saved with a classifier on top has this prefix.
        weights = {k.removeprefix("dinov2."): v.astype(np.float32) for k, v in weights.items()}
        return _renamed(weights, config["num_hidden_layers"], config["num_attention_heads"])
    except (ValueError, KeyError, AttributeError, safetensors.SafetensorError) as error:
        raise UserError(f"--encoder={name}: not a whole model ({error!r}). {_REMEDY}") from error


def _fetch(name: str, file: str) -> Path:
    if (folder := Path(name).expanduser()).exists() or name.startswith((".", "/", "~")):
        if not (folder / file).is_file():
            raise UserError(f"--encoder={name}: {folder / file} is missing. {_REMEDY}")
        return folder / file
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(name, file))
    except Exception as error:  # Its own errors, and those of its HTTP client.
        raise UserError(
            f"--encoder={name}: it is no folder, and Hugging Face did not supply it "
            f"({type(error).__name__}). Check the name. With no network, copy the model's "
            f"{' and '.join(_FILES)} into a folder, and give that."
        ) from error


def _renamed(weights: dict[str, np.ndarray], depth: int, heads: int) -> dict[str, Any]:
    def norm(name: str) -> dict[str, np.ndarray]:
        return {"scale": weights[f"{name}.weight"], "bias": weights[f"{name}.bias"]}

    def linear(name: str, *shape: int) -> dict[str, np.ndarray]:
        kernel, bias = weights[f"{name}.weight"].T, weights[f"{name}.bias"].reshape(*shape, -1)
        return {"kernel": kernel.reshape(-1, *bias.shape).copy(), "bias": bias}

    def block(name: str) -> dict[str, Any]:
        attention = f"{name}.attention.attention"
        return {
            **{part: linear(f"{attention}.{part}", heads) for part in ("query", "key", "value")},
            "output": linear(f"{name}.attention.output.dense"),
            **{f"norm{n}": norm(f"{name}.norm{n}") for n in (1, 2)},
            **{f"fc{n}": linear(f"{name}.mlp.fc{n}") for n in (1, 2)},
            **{f"scale{n}": weights[f"{name}.layer_scale{n}.lambda1"] for n in (1, 2)},
        }

    patches = "embeddings.patch_embeddings.projection"
    kernel = weights[f"{patches}.weight"].transpose(2, 3, 1, 0)  # [P, P, 3, D]
    side = IMAGE_SIZE // len(kernel)
    return {
        "patches": {
            "kernel": kernel.reshape(-1, kernel.shape[-1]).copy(),
            "bias": weights[f"{patches}.bias"],
        },
        "class_token": weights["embeddings.cls_token"].ravel(),
        "positions": _resized(weights["embeddings.position_embeddings"][0], side),
        **{f"block{index:02}": block(f"encoder.layer.{index}") for index in range(depth)},
        "norm": norm("layernorm"),
    }


def _resized(positions: np.ndarray, side: int) -> np.ndarray:
    """[1 + S S, D] -> [1 + side side, D], by PyTorch's bicubic rule, which is not JAX's."""
    stored, a = round((len(positions) - 1) ** 0.5), -0.75
    centres = (np.arange(side)[:, None] + 0.5) * stored / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    x = abs(taps - centres)
    weights = np.where(x <= 1, (a + 2) * x**3 - (a + 3) * x**2 + 1, a * (x - 1) * (x - 2) ** 2)
    matrix = (weights[..., None] * np.eye(stored)[taps.clip(0, stored - 1)]).sum(axis=1)
    grid = positions[1:].reshape(stored, stored, -1)
    grid = np.einsum("ya,xb,abd->yxd", matrix, matrix, grid, optimize=True)
    return np.concatenate([positions[:1], grid.reshape(side**2, -1)], dtype=np.float32)
