"""A vision transformer with LayerScale and any registers, at the size that its positions have."""

import math
from typing import Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from ssst_jax.encoders.precision import product
from ssst_jax.runtime.types import Params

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
    norm_epsilon: float
    precision: str
    last: bool  # Nothing reads the last block's patches, so it updates the class token alone.

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        size = tokens.shape[-1]
        x = nn.LayerNorm(self.norm_epsilon, name="norm1")(tokens)
        kept = slice(1 if self.last else None)
        query, key, value = (
            _Linear((self.heads, size // self.heads), self.precision, name=name)(inputs)
            for name, inputs in (("query", x[:, kept]), ("key", x), ("value", x))
        )
        x = _attend(query, key, value, self.precision).reshape(len(x), -1, size)
        x = _Linear((size,), self.precision, name="output")(x)
        tokens = tokens[:, kept] + x * self.param("scale1", nn.initializers.ones, (size,))
        x = nn.LayerNorm(self.norm_epsilon, name="norm2")(tokens)
        x = _Linear((self.mlp_size,), self.precision, name="fc1")(x)
        x = _Linear((size,), self.precision, name="fc2")(x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2)
        return tokens + x * self.param("scale2", nn.initializers.ones, (size,))


class VisionTransformer(nn.Module):
    """Gives the normalised class token after each block in `read`, side by side."""

    size: int
    heads: int
    mlp_size: int
    patch_size: int
    read: tuple[int, ...]  # Counted from 0, in order. The last of them ends the network.
    norm_epsilon: float = 1e-6
    precision: str = "float32"
    registers: int = 0  # Tokens with no patch or position, which follow the class token.

    @classmethod
    def of(cls, params: Params, read: tuple[int, ...], norm_epsilon: float, precision: str) -> Self:
        """The network that has parameters of these shapes."""
        block = params["block00"]
        size, heads, _ = block["query"]["kernel"].shape
        patch_size = round((len(params["patches"]["kernel"]) / 3) ** 0.5)
        mlp_size, registers = len(block["fc1"]["bias"]), len(params.get("registers", ()))
        return cls(size, heads, mlp_size, patch_size, read, norm_epsilon, precision, registers)

    @nn.compact
    def __call__(self, images: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        """Standardised images [B, S, S, 3] -> [B, len(read) size], and each block's input."""
        count, side = len(images), images.shape[1] // self.patch_size
        x = images.reshape(count, side, self.patch_size, side, -1).swapaxes(2, 3)
        x = _Linear((self.size,), self.precision, name="patches")(x.reshape(count, side**2, -1))
        token = self.param("class_token", _INIT, (self.size,))
        x = jnp.concatenate([jnp.broadcast_to(token, (count, 1, self.size)), x], axis=1)
        x += self.param("positions", _INIT, x.shape[1:])
        if self.registers:
            extra = self.param("registers", _INIT, (self.registers, self.size))
            x = jnp.concatenate([x[:, :1], jnp.tile(extra, (count, 1, 1)), x[:, 1:]], axis=1)
        tokens, shared = [x], (self.heads, self.mlp_size, self.norm_epsilon, self.precision)
        for index in range(self.read[-1] + 1):
            block = _Block(*shared, last=index == self.read[-1], name=f"block{index:02}")
            tokens.append(block(tokens[-1]))
        read = jnp.stack([tokens[index + 1][:, 0] for index in self.read], axis=1)
        return nn.LayerNorm(self.norm_epsilon, name="norm")(read).reshape(count, -1), tokens[:-1]


def pooled(tokens: jax.Array, others: int, most: int) -> jax.Array:
    """Averages neighbouring patches, to a grid of at most `most` a side: [B, others + S S, C]."""
    count, side = len(tokens), math.isqrt(tokens.shape[1] - others)
    window = (math.ceil(side / most),) * 2
    grid = tokens[:, others:].reshape(count, side, side, -1)
    grid = nn.avg_pool(grid, window, window, "SAME", count_include_pad=False)
    return jnp.concatenate([tokens[:, :others], grid.reshape(count, -1, grid.shape[-1])], axis=1)


def last_blocks(
    blocks: Params, tokens: jax.Array, norm_epsilon: float, precision: str
) -> jax.Array:
    """Tokens [B, N, C] -> the class token [B, C] after these blocks, in their names' order."""
    for name, params in sorted(blocks.items()):
        sizes = len(params["query"]["bias"]), len(params["fc1"]["bias"])
        block = _Block(*sizes, norm_epsilon, precision, last=name == max(blocks))
        tokens = jnp.asarray(block.apply({"params": params}, tokens))
    return tokens[:, 0]
