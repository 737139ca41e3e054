"""A prepared recording, and what its frames and labels mean."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ssst_jax.labels.intervals import Points
from ssst_jax.labels.phases import UNLABELLED, Phases
from ssst_jax.video.preprocess import Preprocessing, decode_frame


@dataclasses.dataclass(frozen=True)
class Task:
    """What a model's inputs and outputs mean. A data set gives it, and a model keeps it."""

    phases: Phases
    fps: float
    order_known: bool = False  # Whether `phases` is in an agreed order, as relaxed scores need.
    preprocessing: Preprocessing = dataclasses.field(default_factory=Preprocessing)


@dataclasses.dataclass(frozen=True, eq=False)
class Operation:
    """One prepared recording."""

    name: str
    labels: np.ndarray  # [T] phase ids from intervals, or UNLABELLED. Only these are ever scored.
    digest: str  # Of the frames.
    jpegs: Callable[[], Iterable[bytes]]  # Gives each prepared frame in turn.
    split: str = "train"
    feature_cache: str | None = None  # A folder in which its features may be kept.
    group: str | None = None  # Operations of one group stay on one side of every split.
    points: Points = ()  # They lie where `labels` has none.
    surgeon: str | None = None  # Where the data set tells. It is the default for `--group_by`.

    def frames(self, size: int) -> Iterator[np.ndarray]:
        """Yields each uint8 [size, size, 3]."""
        return (decode_frame(jpeg, size) for jpeg in self.jpegs())

    @property
    def labelled(self) -> bool:
        """Whether it has intervals, and so can be scored."""
        return bool((self.labels != UNLABELLED).any())

    @property
    def annotated(self) -> bool:
        """Whether it has intervals or points, and so can teach the phases."""
        return self.labelled or bool(self.points)

    @property
    def annotations(self) -> np.ndarray:
        """[T] the labels, with each point's phase at its sample."""
        ids = self.labels.copy()
        for sample, phase in self.points:
            ids[sample] = phase
        return ids

    def without_labels(self) -> "Operation":
        return dataclasses.replace(self, labels=np.full_like(self.labels, UNLABELLED), points=())
