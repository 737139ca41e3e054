"""Whitening by damped principal components. It is a `dinov2` checkpoint's `normalizer`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ssst_jax.runtime.types import Params

_COMPONENTS = 384
_MOST_SAMPLES = 1 << 18  # Past this many, the covariance comes from an even spread.
_DAMPING = 2.0  # Added to each component's variance, so that whitening does not amplify noise.


def fit_normalizer(features: Iterable[np.ndarray], size: int) -> Params:
    """Fits the last `size` of each video's features [T, D], in two passes. Videos count equally."""
    lengths, means = zip(
        *((len(rows), rows[:, -size:].mean(axis=0, dtype=np.float32)) for rows in features),
        strict=True,
    )
    mean, covariance = np.mean(means, axis=0), np.zeros((size, size), np.float32)
    stride = sum(lengths) // _MOST_SAMPLES * 2 + 1  # Odd, so as to take both views of frames.
    for rows in features:
        centred = rows[::stride, -size:] - mean
        covariance += centred.T @ centred / np.float32(len(centred) * len(means))
    deviation = np.sqrt(np.diag(covariance)) + 1e-4
    variances, directions = np.linalg.eigh(covariance / deviation / deviation[:, None])
    noise = 1 / (variances[-_COMPONENTS:] + _DAMPING)  # The variance of unit noise, once projected.
    projection = directions[:, -_COMPONENTS:] * np.sqrt(noise) / deviation[:, None]
    return {"mean": mean, "projection": projection, "noise": noise}


def whiten(normalizer: Params, features: Any) -> Any:
    """[..., D] -> [..., C]. It reads only the last features, which are the deepest layers'."""
    read = features[..., -len(normalizer["mean"]) :]
    return (read - normalizer["mean"]) @ normalizer["projection"]
