"""How far apart keyframes may be, for phases of a given length."""

from collections.abc import Sequence

import numpy as np

from ssst_jax.data.operation import Operation
from ssst_jax.runtime.errors import UserError
from ssst_jax.temporal import gaps, prior

# Of a typical phase, which then has 16 keyframes: as many independent samples as the HMM assumes.
# docs/keyframes.md has what the lag costs in accuracy.
MOST_LAG = 0.03


def check(name: str, lag: float, typical: float, optional: bool = True) -> None:
    """Refuses a recording's lag, for phases that typically last so many seconds.

    `optional` is whether the command may sample exact frames instead.
    """
    if lag <= (most := MOST_LAG * typical):
        return
    remedy = "Give --nokeyframes, to use the exact frames. Or else add" if optional else "Add"
    command = f"ffmpeg -i INPUT -force_key_frames 'expr:gte(t,n_forced*{most:.2g})' OUTPUT.mp4"
    raise UserError(
        f"{name}: its keyframes are too far apart for phases that typically last {typical:.0f} s. "
        f"Samples would be {lag:.2f} s or more out of date, and the limit is {most:.2f} s. "
        f"{remedy} keyframes, with `{command}`."
    )


def check_data(
    operations: Sequence[Operation],
    fps: float,
    labelled: Sequence[Operation] | None = None,
    optional: bool = True,
) -> None:
    """The same for a data set, by the phases of those `labelled`, or else of all of it."""
    worst = max(operations, key=lambda operation: operation.keyframe_lag)
    annotated = [operation for operation in labelled or operations if operation.annotated]
    if worst.keyframe_lag and annotated:
        labels = [gaps.midway(operation).labels for operation in annotated]
        centres = np.zeros((1 + max(ids.max() for ids in labels), 1))
        typical = float(prior.fit(labels, centres, drift=0).typical) / fps
        check(worst.name, worst.keyframe_lag, typical, optional)
