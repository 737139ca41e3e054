"""Random inputs in memory, the same for both sides."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ssst_jax.recipes.paper.config import FRAME_SIZE

type Sampler = Callable[[np.random.Generator, int], tuple[np.ndarray, Any]]

PHASE_COUNT, FOLD_COUNT, COMPONENTS = 8, 8, 128
DINOV2_SMALL = {"size": 384, "depth": 12, "heads": 6, "mlp_size": 1536, "patch_size": 14}


def frames(count: int, size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(count, size, size, 3), dtype=np.uint8)


def examples(stage: str, count: int, context: int) -> tuple[np.ndarray, Sampler]:
    """A table for one of the paper's stages, and a sampler that draws its rows uniformly."""
    if stage == "gan":
        return frames(count, FRAME_SIZE), lambda rng, size: (rng.integers(count, size=size), None)
    table = np.random.default_rng(0).standard_normal((2 * count, COMPONENTS), np.float32)

    def sample(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        if stage == "sorter":
            return rng.integers(len(table), size=(size, 2)), np.float32(rng.integers(2, size=size))
        targets = rng.integers((PHASE_COUNT, FOLD_COUNT), size=(size, 2), dtype=np.int32)
        return rng.integers(len(table), size=(size, context)), targets

    return table, sample
