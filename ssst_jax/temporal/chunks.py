"""Runs over recordings of any length in chunks of one size, so that nothing compiles twice."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

SIZE = 64


def padded(rows: tuple[np.ndarray, ...], size: int) -> np.ndarray:
    """[size, ...], with the last row repeated."""
    return np.stack(rows + rows[-1:] * (size - len(rows)))


def scan(advance: Callable[[Any, Any], tuple[Any, Any]], state: Any, rows: Iterable[Any]) -> Any:
    """Carries `state` through a causal `advance(state, chunk)`. Joins its outputs as [T, ...]."""
    outputs, count = [], 0
    for chunk in itertools.batched(rows, SIZE):
        state, output = advance(state, padded(chunk, SIZE))
        outputs.append(jax.tree.map(np.array, output))
        count += len(chunk)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *outputs)


def scan_arrays(advance: Callable[[Any, Any], tuple[Any, Any]], state: Any, arrays: Any) -> Any:
    """The same for a tree of arrays [T, ...]."""

    def indexed(state: Any, samples: np.ndarray) -> tuple[Any, Any]:
        return advance(state, jax.tree.map(lambda array: array[samples], arrays))

    return scan(indexed, state, np.arange(len(jax.tree.leaves(arrays)[0])))
