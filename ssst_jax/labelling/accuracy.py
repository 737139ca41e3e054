"""Out-of-fold accuracy, on labels that a person marked and on accepted proposals apart."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.operation import Operation
from ssst_jax.labels.phases import UNLABELLED, Phases

_MOST_FOLDS = 5

# Learns from some operations, and gives each of the others' phases [T], if it can.
type Predict = Callable[[Sequence[Operation], Sequence[Operation]], Sequence[np.ndarray] | None]


def out_of_fold(
    accepted: Mapping[Operation, np.ndarray], phases: Phases, predict: Predict
) -> dict[str, Any] | None:
    """`accepted` says which of each annotated operation's samples began as proposals: bool [T]."""
    folds = dict(zip(accepted, np.array(groups.indices(accepted)) % _MOST_FOLDS, strict=True))
    rows = []  # Each [3, T]: the labels, the predictions, and `accepted`.
    for fold in set(folds.values()):
        test = [operation for operation in folds if folds[operation] == fold and operation.labelled]
        train = [operation for operation in folds if folds[operation] != fold]
        if test and (found := predict(train, test)):
            rows += [[op.labels, ids, accepted[op]] for op, ids in zip(test, found, strict=True)]
    if not rows:
        return None
    truth, predicted, proposed = np.concatenate(rows, axis=1)

    def shares(chosen: np.ndarray) -> dict[str, Any]:
        def share(within: np.ndarray) -> float | None:
            right = (truth == predicted)[chosen & within]
            return round(float(right.mean()), 3) if len(right) else None

        by_phase = {name: share(truth == phase) for phase, name in enumerate(phases)}
        return {"overall": share(truth != UNLABELLED), "phases": by_phase}

    return {"marked": shares(proposed == 0), "accepted": shares(proposed == 1)}
