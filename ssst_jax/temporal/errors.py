"""A model's own errors in phases' durations, which it carries as its `errors` subtree."""

from collections.abc import Mapping, Sequence

import numpy as np

from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.runtime.types import Params
from ssst_jax.scores.labelling import Labelling
from ssst_jax.scores.timing import Timing

_LEAST_LABELLED = 0.5  # Of a video. With less, its phases' true durations are not known.


def out_of_fold_errors(
    predicted: Mapping[str, Sequence[np.ndarray]],
    labels: Sequence[np.ndarray],
    phase_count: int,
    fps: float,
) -> Params:
    """From each video's out-of-fold ids [T] under `online` and `offline`, and its true ones [T].

    Gives `Timing.per_phase` for each mode. Parameters must be finite, so -1 stands for undefined.
    """
    errors = {}
    for mode, ids in predicted.items():
        videos = [
            Labelling(truth, said, fps)
            for truth, said in zip(labels, ids, strict=True)
            if np.mean(truth != UNLABELLED) >= _LEAST_LABELLED
        ]
        values = Timing.of(videos, phase_count).per_phase()
        errors[mode] = {n: np.nan_to_num(v, nan=-1).astype(np.float32) for n, v in values.items()}
    return errors
