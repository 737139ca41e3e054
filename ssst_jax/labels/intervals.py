"""Intervals of time in seconds, each with one phase id."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from ssst_jax.labels.phases import UNLABELLED

type Points = Sequence[Sequence[int]]  # Each point's (sample, phase id), in order.

_ROUNDING_SECONDS = 1e-6


@dataclasses.dataclass(frozen=True)
class Intervals:
    """Ordered intervals that do not overlap. All three arrays are [N]; ends are exclusive.

    One that ends where it starts is a point, and holds no time.
    """

    starts: np.ndarray
    ends: np.ndarray
    ids: np.ndarray

    @property
    def reach(self) -> float:
        """The last time that is stated: the last end, or the last start where that end is open."""
        return float(self.ends[-1] if np.isfinite(self.ends[-1]) else self.starts[-1])

    def labelled(self) -> "Intervals":
        keep = self.ids != UNLABELLED
        return Intervals(self.starts[keep], self.ends[keep], self.ids[keep])

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """The phase id at each time, or UNLABELLED."""
        seconds = seconds + _ROUNDING_SECONDS
        index = np.searchsorted(self.starts, seconds, side="right") - 1
        return np.where((index >= 0) & (seconds < self.ends[index]), self.ids[index], UNLABELLED)

    def points(self, samples: int, fps: float) -> Points:
        """The points among that many samples, less any whose sample an interval labels.

        A point goes to its nearest sample. Of several that share one, the nearest is kept.
        """
        chosen = (self.starts == self.ends) & (self.ids != UNLABELLED)
        places, ids = self.starts[chosen] * fps, self.ids[chosen]
        nearest = places.round().clip(0, samples - 1).astype(int)
        free = self.at(nearest / fps) == UNLABELLED
        farthest_first = [i for i in np.argsort(-np.abs(places - nearest), stable=True) if free[i]]
        return sorted({int(nearest[i]): int(ids[i]) for i in farthest_first}.items())


def runs(ids: np.ndarray) -> list[tuple[int, int, int]]:
    """Splits [T] ids into runs of one id: (first index, index past the last, id)."""
    edges = [0, *(np.flatnonzero(np.diff(ids)) + 1).tolist(), len(ids)]
    return [(a, b, int(ids[a])) for a, b in itertools.pairwise(edges) if a < b]
