"""DINOv2's vision transformer (Oquab et al. 2024), at one image size."""

import math
from typing import Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.config import READ_LAYERS
from ssst_jax.models import Params
from ssst_jax.models.precision import product

IMAGE_SIZE = 224
NORM_EPSILON = 1e-6
_PIXEL_MEAN, _PIXEL_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_INIT = nn.initializers.normal(0.02)


class _Linear(nn.Module):
    shape: tuple[int, ...]  # Of each output.
    precision: str

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """[B, T, D] -> [B, T, *shape]."""
        kernel = self.param("kernel", _INIT, (x.shape[-1], *self.shape))
        bias = self.param("bias", nn.initializers.zeros, self.shape)
        rows, columns = x.reshape(-1, x.shape[-1]), kernel.reshape(len(kernel), -1)
        flat = product("ij,jk->ik", rows, columns, self.precision) + bias.ravel()
        return flat.reshape(*x.shape[:-1], *self.shape)


def _attend(query: jax.Array, key: jax.Array, value: jax.Array, precision: str) -> jax.Array:
    """[B, Q, H, C], [B, T, H, C], [B, T, H, C] -> [B, Q, H, C]."""
    scores = product("bqhc,bthc->bhqt", query * query.shape[-1] ** -0.5, key, precision)
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True)))
    mixed = product("bhqt,bthc->bhqc", weights, value, precision)
    return (mixed / weights.sum(axis=-1, keepdims=True)).swapaxes(1, 2)


class _Block(nn.Module):
    heads: int
    mlp_size: int
    precision: str
    last: bool  # Nothing reads the last block's patches, so it updates the class token alone.

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        size = tokens.shape[-1]
        x = nn.LayerNorm(NORM_EPSILON, name="norm1")(tokens)
        kept = slice(1 if self.last else None)
        query, key, value = (
            _Linear((self.heads, size // self.heads), self.precision, name=name)(inputs)
            for name, inputs in (("query", x[:, kept]), ("key", x), ("value", x))
        )
        x = _attend(query, key, value, self.precision).reshape(len(x), -1, size)
        x = _Linear((size,), self.precision, name="output")(x)
        tokens = tokens[:, kept] + x * self.param("scale1", nn.initializers.ones, (size,))
        x = nn.LayerNorm(NORM_EPSILON, name="norm2")(tokens)
        x = _Linear((self.mlp_size,), self.precision, name="fc1")(x)
        x = _Linear((size,), self.precision, name="fc2")(x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2)
        return tokens + x * self.param("scale2", nn.initializers.ones, (size,))


class Dinov2(nn.Module):
    """Gives the class token after four blocks, spread from the middle to the last."""

    size: int
    depth: int
    heads: int
    mlp_size: int
    patch_size: int
    precision: str = "float32"
    frozen_blocks: int = 0  # No gradient reaches these, nor the embeddings before them.

    @classmethod
    def of(cls, params: Params, precision: str, tuned_blocks: int = 0) -> Self:
        """The network that has parameters of these shapes."""
        depth, block = sum(name.startswith("block") for name in params), params["block00"]
        size, heads, _ = block["query"]["kernel"].shape
        patch_size = round((len(params["patches"]["kernel"]) / 3) ** 0.5)
        shape = size, depth, heads, len(block["fc1"]["bias"]), patch_size
        return cls(*shape, precision, max(0, depth - tuned_blocks))

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        """[B, 224, 224, 3] in [0, 1] -> [B, 4 size], with the network's usual output last."""
        x = (images - jnp.array(_PIXEL_MEAN)) / jnp.array(_PIXEL_DEVIATION)
        side = IMAGE_SIZE // self.patch_size
        x = x.reshape(len(x), side, self.patch_size, side, -1).swapaxes(2, 3)
        x = _Linear((self.size,), self.precision, name="patches")(x.reshape(len(x), side**2, -1))
        token = self.param("class_token", _INIT, (self.size,))
        x = jnp.concatenate([jnp.broadcast_to(token, (len(x), 1, self.size)), x], axis=1)
        x += self.param("positions", _INIT, x.shape[1:])
        tokens = []
        for index in range(self.depth):
            last, name = index == self.depth - 1, f"block{index:02}"
            x = _Block(self.heads, self.mlp_size, self.precision, last, name=name)(x)
            x = jax.lax.stop_gradient(x) if index < self.frozen_blocks else x
            tokens.append(x[:, 0])
        sixths = range(1, 7)[-READ_LAYERS:]
        read = jnp.stack([tokens[math.ceil(sixth * self.depth / 6) - 1] for sixth in sixths], 1)
        return nn.LayerNorm(NORM_EPSILON, name="norm")(read).reshape(len(x), -1)
