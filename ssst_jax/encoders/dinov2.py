"""DINOv2 (Oquab et al. 2024), from weights in Hugging Face's format."""

import dataclasses
import math
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np

from ssst_jax.encoders import vit
from ssst_jax.encoders.protocol import PretrainedEncoder
from ssst_jax.runtime.types import Params

_REQUIRED = {"hidden_act": "gelu", "use_swiglu_ffn": False}
# Tuned blocks read a quarter of the patches. Stored models depend on this, as on the network.
_POOLED_SIDE = 8


@dataclasses.dataclass(frozen=True)
class Dinov2Encoder(PretrainedEncoder):
    """Its features are the class token after several blocks, from the middle to the last."""

    image_size: int = 224
    frame_size: int = 224
    pixel_mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    pixel_deviation: tuple[float, ...] = (0.229, 0.224, 0.225)
    norm_epsilon: float = 1e-6
    read_sixths: tuple[int, ...] = (3, 4, 5, 6)  # The blocks to read, in sixths of the depth.

    @classmethod
    def recognises(cls, config: dict[str, Any]) -> bool:
        return config.get("model_type") == "dinov2"

    @classmethod
    def load(cls, config: dict[str, Any], weights: dict[str, np.ndarray]) -> tuple[Self, Params]:
        for key, value in _REQUIRED.items():
            if config.get(key, value) != value:
                raise ValueError(f"its {key} is {config[key]}")
        # A model that was saved with a classifier on top has this prefix.
        weights = {name.removeprefix("dinov2."): array for name, array in weights.items()}
        encoder = cls(norm_epsilon=config.get("layer_norm_eps", cls.norm_epsilon))
        sizes = config["num_hidden_layers"], config["num_attention_heads"], encoder.image_size
        return encoder, _renamed(weights, *sizes)

    @property
    def layers(self) -> int:
        return len(self.read_sixths)

    def blocks(self, params: Params) -> list[str]:
        return sorted(name for name in params if name.startswith("block"))

    def trunk(
        self, params: Params, images: jax.Array, precision: str, blocks: int
    ) -> tuple[jax.Array, jax.Array]:
        depth = len(self.blocks(params))
        read = tuple(math.ceil(sixths * depth / 6) - 1 for sixths in self.read_sixths)
        network = vit.VisionTransformer.of(params, read, self.norm_epsilon, precision)
        images = (images - jnp.array(self.pixel_mean)) / jnp.array(self.pixel_deviation)
        features, inputs = cast(Any, network.apply({"params": params}, images))
        return features, vit.pooled(inputs[-blocks], _POOLED_SIDE)

    def top(self, blocks: Params, tokens: jax.Array, precision: str) -> jax.Array:
        return vit.last_blocks(blocks, tokens, self.norm_epsilon, precision)


def _renamed(weights: dict[str, np.ndarray], depth: int, heads: int, image_size: int) -> Params:
    """Hugging Face's weights as the parameters of `VisionTransformer`."""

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
    side = image_size // len(kernel)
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
