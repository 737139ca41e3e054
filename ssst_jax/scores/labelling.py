"""What every score is computed from."""

import dataclasses

import numpy as np

from ssst_jax.labels.phases import UNLABELLED


@dataclasses.dataclass(frozen=True)
class Labelling:
    """One video's true and predicted phase ids, both [T]."""

    truth: np.ndarray
    predicted: np.ndarray
    fps: float

    def labelled(self) -> "Labelling":
        keep = self.truth != UNLABELLED
        return Labelling(self.truth[keep], self.predicted[keep], self.fps)
