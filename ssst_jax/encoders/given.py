"""Stands in for the encoder of a model that is given features. Someone else's made them."""

import dataclasses
from typing import ClassVar

import jax
import numpy as np

from ssst_jax.encoders.protocol import Encoder
from ssst_jax.runtime.types import Params


@dataclasses.dataclass(frozen=True)
class GivenFeatures(Encoder):
    image_size: int = 0
    frame_size: int = 0

    CPU_BATCH: ClassVar[int] = 1
    PARAMS: ClassVar[Params] = {"none": np.zeros((), np.int32)}  # Orbax saves no empty tree.

    def features(self, params: Params, images: jax.Array, precision: str) -> jax.Array:
        raise TypeError("A model of features takes no images.")  # `Task.check_given` says so first.
