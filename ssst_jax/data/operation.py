"""A prepared recording, and what its frames and labels mean."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from ssst_jax.labels.intervals import Points
from ssst_jax.labels.phases import UNLABELLED, Phases
from ssst_jax.runtime.errors import UserError
from ssst_jax.video.preprocess import Preprocessing, decode_frame

if TYPE_CHECKING:
    from etils import epath

NO_FRAME = b""  # In place of the JPEG of a sample that was given as features.


@dataclasses.dataclass(frozen=True)
class Task:
    """What a model's inputs and outputs mean. A data set gives it, and a model keeps it."""

    phases: Phases
    fps: float
    order_known: bool = False  # Whether `phases` is in an agreed order, as relaxed scores need.
    preprocessing: Preprocessing = dataclasses.field(default_factory=Preprocessing)

    has_frames: ClassVar[bool] = True

    def check_given(self, features: bool, where: object) -> None:
        """Refuses features, or else video, if a model of this task takes the other."""
        if features:
            raise UserError(
                f"{where}: the model was trained on video, and needs video, not features. Give it "
                "video, or train a model for features with `ssst train --features`."
            )

    def check_takes(self, data: "Task", where: str) -> None:
        """Refuses a data set whose samples are of another kind than this model's."""
        self.check_given(not data.has_frames, where)
        if isinstance(self, FeatureTask) and isinstance(data, FeatureTask):
            self.check_features(where, data.feature_size, data.made_by)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureTask(Task):
    """Each sample is given as features, and has no frame."""

    feature_size: int
    made_by: str | None = None  # Their encoder, where the files name it.

    has_frames: ClassVar[bool] = False

    def check_given(self, features: bool, where: object) -> None:
        if not features:
            raise UserError(
                f"{where}: the model was trained on features, and cannot read video. It needs "
                f"<name>.npz files, with {self.feature_size} values per sample at {self.fps:g} "
                "fps. Make them as its training features were made, such as by `ssst features`."
            )

    def check_features(
        self, where: str, size: int, made_by: str | None = None, other: str = "the model"
    ) -> None:
        """Refuses features of another kind than these, which are those of `other`."""
        remedy = "Make all the features with one encoder."
        if size != self.feature_size:
            raise UserError(
                f"{where}: its features have {size} values per sample, and those of {other} have "
                f"{self.feature_size}. {remedy}"
            )
        if made_by and self.made_by and made_by != self.made_by:
            raise UserError(
                f"{where}: its features are from the encoder {made_by!r}, and those of {other} "
                f"from {self.made_by!r}. {remedy}"
            )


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
    features: Callable[[], np.ndarray] | None = None  # Gives [T, D], where it has no frames.
    subgroup: str | None = None  # Its group before `--group_by` or its surgeon widened that.
    keyframe_lag: float = 0.0  # Seconds by which its samples are late, if they are keyframes.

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


class DataSet(Protocol):
    """Prepared videos, or a folder of features."""

    @property
    def folder(self) -> "epath.Path": ...
    @property
    def task(self) -> Task: ...
    @property
    def operations(self) -> Sequence[Operation]: ...
