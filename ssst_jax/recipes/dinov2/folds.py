"""Which labelled videos calibrate the classifier, and in which folds. No group is ever divided."""

from collections.abc import Sequence

from ssst_jax.data import groups
from ssst_jax.data.operation import Operation

_MOST_FOLDS = 8


def held_out_of_tuning(labelled: Sequence[Operation]) -> list[Operation]:
    """Every third group. The features of those that tune the encoder have an in-sample bias."""
    numbers = groups.indices(labelled)
    return [op for op, number in zip(labelled, numbers, strict=True) if number % 3 == 1]


def calibration_folds(labelled: Sequence[Operation], tuned: bool) -> dict[int, int]:
    """The fold of each video in the calibration set, by its index."""
    calibration = (tuned and held_out_of_tuning(labelled)) or labelled
    numbers = zip(calibration, groups.indices(calibration), strict=True)
    return {labelled.index(operation): number % _MOST_FOLDS for operation, number in numbers}
