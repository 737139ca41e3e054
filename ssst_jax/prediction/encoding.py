"""Gives a recording's samples their features, without encoding what the cache holds."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ssst_jax.encoders import feature_cache, repeats
from ssst_jax.encoders.frozen import FrozenEncoder

if TYPE_CHECKING:
    from ssst_jax.prediction.samples import Samples


def encoded(
    frozen: FrozenEncoder, jpegs: Iterable[bytes], samples: Samples | None = None
) -> Iterator[tuple[np.ndarray, bytes]]:
    """Yields each frame's features [D], with the frame. Only those of `samples` can be cached.

    The steps are training's, cached or not, so the numbers are the same to the last bit.
    """
    jpegs = repeats.shared(jpegs)
    path = samples and feature_cache.path_of(frozen, samples)
    if path and (cached := feature_cache.read_each(path)):
        return zip(repeats.shared(cached), jpegs, strict=True)
    if frozen.trunk:
        pairs, again = itertools.tee(encoded(frozen.trunk, jpegs, samples))
        rows = repeats.once_each(frozen.load().each_from_trunk, (tokens for tokens, _ in pairs))
        jpegs = (jpeg for _, jpeg in again)
    else:
        to_encode, jpegs = itertools.tee(jpegs)
        rows = repeats.once_each(frozen.load().each, to_encode)
    if samples and samples.keeps and frozen.checksum is not None:
        rows = feature_cache.keeping(frozen, samples, rows)
    return zip(rows, jpegs, strict=True)
