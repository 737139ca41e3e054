"""The folds of the labelled videos, by which each has out-of-fold outputs. None divides a group."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.operation import Operation
from ssst_jax.labels.phases import UNLABELLED

HEAD_FOLDS = 8  # At most. A head has a closed form.
NETWORK_FOLDS = 3  # At most. Each costs a branch of the encoder, and a TCN per input.


def folds_of(labelled: Sequence[Operation], most: int) -> list[int]:
    """Each video's fold."""
    return [number % most for number in groups.indices(labelled)]


def training_sets(labelled: Sequence[Operation]) -> list[list[Operation]]:
    """For each network fold, the videos with the labels that its networks may learn from.

    Those are the other folds' labels, and its own for any phase that no other fold shows.
    """
    folds, sets = folds_of(labelled, NETWORK_FOLDS), []
    for held_out in range(max(folds) + 1):
        others = [op for op, fold in zip(labelled, folds, strict=True) if fold != held_out]
        shown = np.unique(np.concatenate([op.labels for op in others]))
        sets.append([op if op in others else _without(op, shown) for op in labelled])
    return sets


def _without(operation: Operation, phases: np.ndarray) -> Operation:
    hidden = np.isin(operation.labels, phases)
    return dataclasses.replace(operation, labels=np.where(hidden, UNLABELLED, operation.labels))
