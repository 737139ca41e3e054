"""One label file, as the Python interface gives it."""

import dataclasses
import os
from pathlib import Path

import numpy as np

from ssst_jax.data.features.reading import labels_in_seconds
from ssst_jax.data.features.writing import SUFFIX
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.labels import naming, registry, timing
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.intervals import Intervals
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError, some


@dataclasses.dataclass(frozen=True)
class Labels:
    """One recording's labels. `read_labels` makes it."""

    annotations: Annotations
    label_fps: float | None = None

    def __repr__(self) -> str:
        return f"<Labels of {self.annotations.file}: {some(self.annotations.names)}>"

    @property
    def names(self) -> Phases:
        """Its phases, or the public data set's list that holds them."""
        return naming.infer_phases([self.annotations])

    def intervals(self, names: Phases | None = None) -> list[tuple[float, float, str]]:
        """(start, end, phase) in seconds. An open end is infinite. A point has no length."""
        found = self._in_seconds(names := names or self.names).labelled()
        rows = zip(found.starts.tolist(), found.ends.tolist(), found.ids, strict=True)
        return [(start, end, names[phase]) for start, end, phase in rows]

    def ids(self, seconds: np.ndarray, names: Phases | None = None) -> np.ndarray:
        """The index in `names` of the phase at each time [T], or -1 where there is no label."""
        return self._in_seconds(names or self.names).at(np.asarray(seconds))

    def _in_seconds(self, names: Phases) -> Intervals:
        seconds_of = timing.timebase(self.annotations, self.label_fps)
        return timing.to_intervals(self.annotations, names, seconds_of)


def read_labels(
    path: str | os.PathLike[str],
    label_fps: float | None = None,
    tier: str | None = None,
    video: str | None = None,
) -> Labels:
    """Reads any label file that the commands do, or the labels in a file of features.

    `label_fps` and `tier` are as the flags. `video` chooses in a file that labels several.
    """
    file = SourceFile.at(Path(path).expanduser())
    if file.suffix == SUFFIX:
        if not (own := labels_in_seconds(file, label_fps)):
            raise UserError(f"{file}: it has no labels. Give a file that has.")
        return Labels(own)
    found = registry.choose(str(file), file.read_tiers(), video or file.subject, False, tier)
    return Labels(timing.likelier_reading(found, label_fps, seconds=None), label_fps)
