"""Operations' features under a frozen encoder, so that no training step has to run it."""

import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
from tqdm import tqdm

from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.encoders import feature_cache
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.repeats import once_each
from ssst_jax.encoders.runner import VIEWS
from ssst_jax.runtime import processes
from ssst_jax.runtime.progress import progress

type Keys = Mapping[Operation, np.ndarray]  # A random key per frame, for augmented views.


class FeatureStore:
    """One memory-mapped table in every process. The processes share the encoding.

    Sample i's view v is `rows[views * i + v]`, where i counts through the corpus.
    """

    def __init__(
        self, frozen: FrozenEncoder, corpus: Corpus, augmentation_seed: int | None = None
    ) -> None:
        """With a seed, each frame has several random views. Otherwise it has its centre alone."""
        keys = {}
        if augmentation_seed is not None:
            rng = np.random.default_rng(augmentation_seed)
            drawn = rng.integers(2**32, size=(len(corpus), 2), dtype=np.uint32)
            keys = dict(zip(corpus.operations, np.split(drawn, corpus.starts[1:]), strict=True))
        self.views = VIEWS if keys else 1
        self.rows = MappedArray(features_of(frozen, corpus.operations, keys))

    def __iter__(self) -> Iterator[np.ndarray]:
        """Yields each operation's rows, [views T, D]."""
        return iter(self.rows.blocks)


def features_of(
    frozen: FrozenEncoder, operations: Sequence[Operation], keys: Keys | None = None
) -> Iterator[np.ndarray]:
    """Yields each operation's rows, from the cache where it has them."""
    total = sum(len(operation.labels) for operation in operations)
    with progress("features", "frame", total=total, delay=1) as bar:
        for some in itertools.batched(operations, processes.count()):
            yield from _features(frozen, some, keys or {}, bar)


def _features(
    frozen: FrozenEncoder, operations: Sequence[Operation], keys: Keys, bar: tqdm
) -> list[np.ndarray]:
    """Takes them from the cache, or else encodes one operation per process."""
    if given := [operation.features() for operation in operations if operation.features]:
        bar.update(sum(map(len, given)))
        return given
    paths = [None if keys else feature_cache.path_of(frozen, op) for op in operations]
    cached = [feature_cache.read(path) if path else None for path in paths]
    missing = [index for index, rows in enumerate(cached) if rows is None]
    ours = processes.share(missing)
    bar.total -= sum(len(op.labels) for i, op in enumerate(operations) if i not in ours)
    if not missing:
        return cast(list[np.ndarray], cached)
    runner, uncached = frozen.load(), [operations[index] for index in missing]
    if frozen.trunk:
        bar.total += sum(len(operation.labels) for operation in uncached)
        trunks = _features(frozen.trunk, uncached, keys, bar)
        encoded = [once_each(runner.each_from_trunk, rows) for rows in trunks]
    elif keys:
        encoded = [runner.each_augmented(op.jpegs(), keys[op]) for op in uncached]
    else:
        encoded = [once_each(runner.each, op.jpegs()) for op in uncached]
    with processes.apart():
        own = {index: _collected(encoded[missing.index(index)], bar) for index in ours}
    made = collections.ChainMap(*processes.gather(own))
    for index in missing:
        if paths[index]:
            feature_cache.keep(frozen, operations[index], made[index])
    return [made[index] if rows is None else rows for index, rows in enumerate(cached)]


def _collected(encoded: Iterator[np.ndarray], bar: tqdm) -> np.ndarray:
    rows = []
    for features in encoded:
        rows.append(features)
        bar.update()
    return np.vstack(rows)
