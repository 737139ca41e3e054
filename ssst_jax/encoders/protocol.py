"""What the rest of the program asks of an encoder."""

import abc
import dataclasses
import functools
from typing import Any, ClassVar, Self

import jax
import numpy as np

from ssst_jax.runtime.types import Params


@dataclasses.dataclass(frozen=True)
class Encoder(abc.ABC):
    """A network from one frame to its features.

    Its fields are the constants that its parameters' shapes do not tell. Every checkpoint stores
    them, so they are numbers, strings, tuples of those, or other encoders.
    """

    image_size: int  # The side of the square that it sees,
    frame_size: int  # cropped from the middle of a frame that is decoded at this size.

    CPU_BATCH: ClassVar[int]  # Frames per call and core.

    @abc.abstractmethod
    def features(self, params: Params, images: jax.Array, precision: str) -> jax.Array:
        """[B, S, S, 3] in [0, 1] -> [B, D].

        `precision` is for the inputs of matrix products. Parameters named `kernel` may already
        have been rounded to it.
        """

    def feature_size(self, params: Params) -> int:
        images = jax.ShapeDtypeStruct((1, self.image_size, self.image_size, 3), np.float32)
        features = functools.partial(self.features, precision="float32")
        return jax.eval_shape(features, params, images).shape[1]

    def embedding_size(self, params: Params) -> int:
        """How many of the features, the last ones, describe the frame whatever the phases are."""
        return self.feature_size(params)


@dataclasses.dataclass(frozen=True)
class CachedEncoder(Encoder):
    """A large one. It follows `--precision`, and its features are cached in float16."""

    # Larger batches gain little, and with one frame a file and a stream round alike.
    CPU_BATCH: ClassVar[int] = 1


@dataclasses.dataclass(frozen=True)
class PretrainedEncoder(CachedEncoder):
    """One that `--encoder` can load."""

    @classmethod
    @abc.abstractmethod
    def recognises(cls, config: dict[str, Any]) -> bool:
        """Whether a model with this `config.json` is of this family."""

    @classmethod
    @abc.abstractmethod
    def load(
        cls, config: dict[str, Any], weights: dict[str, np.ndarray], image_size: int | None
    ) -> tuple[Self, Params]:
        """The encoder and its parameters, for `--image_size` or else for its own size.

        Raises `ValueError` for a variant that it cannot run.
        """

    @abc.abstractmethod
    def blocks(self, params: Params) -> list[str]:
        """The subtrees that tuning may train, from the input to the output."""

    @abc.abstractmethod
    def trunk(
        self, params: Params, images: jax.Array, precision: str, blocks: int
    ) -> tuple[jax.Array, jax.Array]:
        """The features [B, D], and the tokens [B, N, C] from which the last `blocks` can go on.

        Tokens are cached, so they should be few. Tuning may drop any but the first.
        """

    @abc.abstractmethod
    def top(self, blocks: Params, tokens: jax.Array, precision: str) -> jax.Array:
        """Runs those last blocks on such tokens: [B, N, C] -> [B, H]."""

    def features(self, params: Params, images: jax.Array, precision: str) -> jax.Array:
        return self.trunk(params, images, precision, 1)[0]

    @property
    def layers(self) -> int:
        """The features are this many layers' outputs, of equal size and with the deepest last."""
        return 1
