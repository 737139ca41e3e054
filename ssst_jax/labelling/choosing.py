"""Which video to label next, and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssst_jax.labelling.case import Case


class Choice(NamedTuple):
    case: Case | None
    reason: str = ""


def doubt(probabilities: np.ndarray) -> float:
    """The share of a video's samples [T, K] that the model itself expects to get wrong."""
    return float(1 - probabilities.max(axis=1).mean())


def choose(unlabelled: Sequence[Case]) -> Choice:
    doubts = {
        case: doubt(p.prediction.timeline.probabilities)
        for case in unlabelled
        if (p := case.proposal)
    }
    if not doubts:
        return Choice(next(iter(unlabelled), None), "There is no model yet, so any video will do.")
    return Choice(max(doubts, key=doubts.__getitem__), "The model is least sure of this one.")
