"""A pre-trained encoder with branches: tuned copies of its last blocks, each under a linear probe.

The encoder itself never changes. So its trunk runs once per frame, for any number of steps, folds
and models, and its own features stay beside the branches' logits.
"""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp

from ssst_jax.encoders.protocol import CachedEncoder, PretrainedEncoder
from ssst_jax.runtime.float32 import full_float32
from ssst_jax.runtime.types import Params


@dataclasses.dataclass(frozen=True)
class Trunk(CachedEncoder):
    """Its features are the tokens that enter the branches, flattened, and then `base`'s own."""

    base: PretrainedEncoder
    blocks: int  # How many of the last blocks a branch copies.
    token_shape: tuple[int, int]

    @classmethod
    def of(cls, base: PretrainedEncoder, params: Params, blocks: int) -> "Trunk":
        blocks = min(blocks, len(base.blocks(params)))
        images = jax.ShapeDtypeStruct((1, base.image_size, base.image_size, 3), jnp.float32)
        trunk = functools.partial(base.trunk, precision="float32", blocks=blocks)
        _, tokens = jax.eval_shape(trunk, params, images)
        return cls(base.image_size, base.frame_size, base, blocks, tokens.shape[1:])

    @property
    def token_values(self) -> int:
        return math.prod(self.token_shape)

    def features(self, params: Params, images: jax.Array, precision: str) -> jax.Array:
        features, tokens = self.base.trunk(params, images, precision, self.blocks)
        return jnp.hstack([tokens.reshape(len(images), -1), features])


@dataclasses.dataclass(frozen=True)
class TunedEncoder(CachedEncoder):
    """Its features are each branch's logits [K] in turn, and then the pre-trained encoder's own.

    Its parameters are that encoder's, with one more subtree, `branches`.
    """

    trunk: Trunk
    trunk_checksum: int  # Of the other subtrees, under which the trunk's features are cached.

    def features(self, params: Params, images: jax.Array, precision: str) -> jax.Array:
        rows = self.trunk.features(without_branches(params), images, precision)
        return self.from_trunk(params, rows.astype(jnp.float16), precision)  # As they are cached.

    def embedding_size(self, params: Params) -> int:
        return self.trunk.base.feature_size(without_branches(params))

    def from_trunk(self, params: Params, rows: jax.Array, precision: str) -> jax.Array:
        """The trunk's features [B, ...] -> this encoder's."""
        tokens, features = jnp.split(rows.astype(jnp.float32), [self.trunk.token_values], axis=1)
        tokens = tokens.reshape(len(rows), *self.trunk.token_shape)
        branches = (branch for _, branch in sorted(params["branches"].items()))
        logits = [probed(self.trunk.base, branch, tokens, precision)[0] for branch in branches]
        return jnp.hstack([*logits, features])


@full_float32()
def probed(
    base: PretrainedEncoder, branch: Params, tokens: jax.Array, precision: str
) -> tuple[jax.Array, jax.Array]:
    """Tokens [B, N, C] -> a branch's logits [B, K], and the vectors [B, C] that its probe read."""
    vectors = jax.nn.standardize(base.top(branch["blocks"], tokens, precision))
    return vectors @ branch["probe"]["kernel"] + branch["probe"]["bias"], vectors


def without_branches(params: Params) -> Params:
    return {name: subtree for name, subtree in params.items() if name != "branches"}
