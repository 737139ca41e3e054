"""A frame that serves several samples in a row, as a keyframe does, is encoded once."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np


def once_each[Input: (bytes, np.ndarray)](
    encode: Callable[[Iterable[Input]], Iterator[np.ndarray]], inputs: Iterable[Input]
) -> Iterator[np.ndarray]:
    """Yields what `encode` does for JPEGs or rows, but gives it only the first of each run."""
    counts: collections.deque[int] = collections.deque()

    def firsts() -> Iterator[Input]:
        for first, count in _runs(inputs):
            counts.append(count)
            yield first

    for features in encode(firsts()):
        yield from itertools.repeat(features, counts.popleft())


def shared[Input: (bytes, np.ndarray)](inputs: Iterable[Input]) -> Iterator[Input]:
    """The same inputs, with one object for each run, so that holding a long run costs little."""
    return (first for first, count in _runs(inputs) for _ in range(count))


def _runs[Input: (bytes, np.ndarray)](inputs: Iterable[Input]) -> Iterator[tuple[Input, int]]:
    groups = itertools.groupby(inputs, bytes)
    return ((next(run), 1 + sum(1 for _ in run)) for _, run in groups)
