"""Divides operations between training and testing. No split depends on the seed."""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from ssst_jax.data.operation import Operation
from ssst_jax.data.source import VIDEO_SUFFIXES
from ssst_jax.runtime.errors import UserError, some


@dataclasses.dataclass(frozen=True)
class Split:
    """Only `train` feeds any stage. The other two are labelled, and are only scored."""

    train: tuple[Operation, ...]
    test: tuple[Operation, ...]
    validation: tuple[Operation, ...] = ()

    def __post_init__(self) -> None:
        trained = {operation.digest: operation.name for operation in self.train}
        for operation in self.test + self.validation:
            if operation.digest in trained:
                raise UserError(
                    f"The held-out video {operation.name} has the same frames as the training "
                    f"video {trained[operation.digest]}. Remove one of the copies."
                )

    def keeping_labels(self, count: int, seed: int) -> "Split":
        """The split with labels on `count` training videos. Smaller counts give subsets."""
        labelled = _labelled(self.train)
        if count > len(labelled):
            raise UserError(f"--labelled={count}: a split has only {len(labelled)} to train on.")
        kept = {labelled[i] for i in np.random.default_rng(seed).permutation(len(labelled))[:count]}
        train = tuple(op if op in kept else op.without_labels() for op in self.train)
        return dataclasses.replace(self, train=train)


def named(operations: Sequence[Operation], names: Sequence[str]) -> tuple[Operation, ...]:
    """The operations that `--test_videos` names, with or without a video's suffix."""
    known = {
        f"{operation.name}{suffix}".casefold(): operation
        for suffix in (*VIDEO_SUFFIXES, "")
        for operation in operations
    }
    if unknown := [name for name in names if name.casefold() not in known]:
        raise UserError(
            f"--test_videos: there is no {some(unknown)}. "
            f"The recordings are {some((op.name for op in operations), 12)}."
        )
    chosen = {known[name.casefold()] for name in names}
    if bare := sorted(operation.name for operation in chosen if not operation.labelled):
        raise UserError(f"--test_videos: {some(bare)} has no labels to score against.")
    return tuple(operation for operation in operations if operation in chosen)


def holdout(operations: Sequence[Operation], test_videos: Sequence[str] = ()) -> Split:
    """Tests on the source's test split, else on `test_videos`, else on a fifth of the labelled."""
    test = _given_test(operations, test_videos)
    if not test:
        candidates = _shuffled(_labelled(_in("train", operations)))
        chosen = candidates[: max(1, round(len(candidates) / 5))]
        test = tuple(operation for operation in operations if operation in chosen)
    return _split(operations, test)


def everything(operations: Sequence[Operation]) -> Split:
    """Trains on every operation, whatever its split, and leaves none to score."""
    return Split(tuple(operations), ())


def folds(
    operations: Sequence[Operation], count: int, test_videos: Sequence[str] = ()
) -> list[Split]:
    """Cross-validation over the labelled training videos. Given test videos take no part."""
    reserved = _given_test(operations, test_videos)
    pool = [operation for operation in _in("train", operations) if operation not in reserved]
    labelled = _labelled(pool)
    if not 2 <= count <= len(labelled):
        raise UserError(
            f"--folds={count}: give 2 to {len(labelled)}, the labelled training videos."
        )
    groups = [_shuffled(labelled)[fold::count] for fold in range(count)]
    tests = [tuple(op for op in labelled if op in group) for group in groups]
    return [_split(pool, test) for test in sorted(tests, key=lambda test: pool.index(test[0]))]


def _given_test(operations: Sequence[Operation], names: Sequence[str]) -> tuple[Operation, ...]:
    given, chosen = _labelled(_in("test", operations)), named(operations, names)
    if given and chosen and given != chosen:
        raise UserError(
            f"The source already sets the test videos ({some(op.name for op in given)}). "
            "Leave --test_videos out."
        )
    return given or chosen


def _split(operations: Sequence[Operation], test: tuple[Operation, ...]) -> Split:
    rest = [operation for operation in operations if operation not in test]
    return Split(_in("train", rest), test, _labelled(_in("validation", rest)))


def _in(split: str, operations: Iterable[Operation]) -> tuple[Operation, ...]:
    return tuple(operation for operation in operations if operation.split == split)


def _labelled(operations: Iterable[Operation]) -> tuple[Operation, ...]:
    return tuple(operation for operation in operations if operation.labelled)


def _shuffled(operations: Iterable[Operation]) -> list[Operation]:
    return sorted(
        operations, key=lambda operation: hashlib.sha256(operation.name.encode()).digest()
    )
