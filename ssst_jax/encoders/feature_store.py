"""Operations' features under a frozen encoder, so that no training step has to run it."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from ssst_jax.data.corpus import Corpus
from ssst_jax.data.mapped import MappedArray
from ssst_jax.data.operation import Operation
from ssst_jax.encoders import feature_cache
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.runner import VIEWS, Runner
from ssst_jax.runtime import processes
from ssst_jax.runtime.progress import progress
from ssst_jax.temporal import chunks


class FeatureStore:
    """One memory-mapped table in every process. The processes share the encoding.

    Sample i's view v is `rows[views * i + v]`, where i counts through the corpus.
    """

    def __init__(
        self, frozen: FrozenEncoder, corpus: Corpus, augmentation_seed: int | None = None
    ) -> None:
        """With a seed, each frame has several random views. Otherwise it has its centre alone."""
        self._frozen, self._corpus = frozen, corpus
        self._keys: dict[Operation, np.ndarray] = {}
        if augmentation_seed is not None:
            rng = np.random.default_rng(augmentation_seed)
            keys = rng.integers(2**32, size=(len(corpus), 2), dtype=np.uint32)
            self._keys = dict(
                zip(corpus.operations, np.split(keys, corpus.starts[1:]), strict=True)
            )
        self.views = VIEWS if self._keys else 1
        with progress("features", "frame", total=len(corpus), delay=1) as bar:
            rounds = chunks.batched(corpus.operations, processes.count())
            self.rows = MappedArray(rows for some in rounds for rows in self._features(some, bar))

    def __iter__(self) -> Iterator[np.ndarray]:
        """Yields each operation's rows, [views T, D]."""
        for start, length in zip(self._corpus.starts, self._corpus.lengths, strict=True):
            yield self.rows[np.arange(self.views * start, self.views * (start + length))]

    def _features(self, operations: Sequence[Operation], bar: tqdm) -> list[np.ndarray]:
        """Takes them from the cache, or else encodes one operation per process."""
        paths = [
            None if self._keys else feature_cache.path_of(self._frozen, op) for op in operations
        ]
        cached = [feature_cache.read(path) if path else None for path in paths]
        missing = [index for index, rows in enumerate(cached) if rows is None]
        ours = processes.share(missing)
        bar.total -= sum(len(op.labels) for i, op in enumerate(operations) if i not in ours)
        made: collections.ChainMap[int, np.ndarray] = collections.ChainMap()
        if missing:
            runner = self._frozen.load()
            made.maps = processes.gather(
                {i: self._encode(runner, operations[i], bar) for i in ours}
            )
        for index in missing:
            if path := paths[index]:
                feature_cache.write(path, made[index])
        return [made[index] if rows is None else rows for index, rows in enumerate(cached)]

    def _encode(self, runner: Runner[bytes], operation: Operation, bar: tqdm) -> np.ndarray:
        if self._keys:
            encoded = runner.each_augmented(operation.jpegs(), self._keys[operation])
        else:
            encoded = runner.each(operation.jpegs())
        rows = []
        for features in encoded:
            rows.append(features)
            bar.update()
        return np.vstack(rows)
