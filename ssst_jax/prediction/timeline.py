"""A model's answer for one recording."""

import csv
import dataclasses
import io
import os
from typing import TYPE_CHECKING, Self

import numpy as np

from ssst_jax.data.operation import Task
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.phases import Phases
from ssst_jax.labels.tables.sheets import as_text
from ssst_jax.runtime.types import Outputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ssst_jax.data.sources.label_file import Labels


@dataclasses.dataclass(frozen=True)
class Timeline:
    """The probability of each phase at each sample."""

    names: Phases  # [K], in the order of the probabilities' columns.
    fps: float
    probabilities: np.ndarray  # [T, K]
    extras: Outputs = dataclasses.field(default_factory=dict)  # A recipe's other outputs, [T, ...].
    marked: np.ndarray | None = None  # `unfamiliar`, from a model that can tell.
    estimates: np.ndarray | None = None  # [T, 3]: `remaining` and its interval, likewise.

    @classmethod
    def of(cls, task: Task, outputs: Outputs) -> Self:
        extras = dict(outputs)
        probabilities, marked = extras.pop("probabilities"), extras.pop("unfamiliar", None)
        estimates = extras.pop("remaining", None)
        return cls(task.phases, task.fps, probabilities, extras, marked, estimates)

    @property
    def times(self) -> np.ndarray:
        """Seconds from the recording's start, [T]."""
        return np.arange(len(self.probabilities)) / self.fps

    @property
    def ids(self) -> np.ndarray:
        """The likeliest phase's index in `names`, [T]."""
        return self.probabilities.argmax(axis=1)

    @property
    def phases(self) -> np.ndarray:
        """The likeliest phase's name, [T]."""
        return np.array(self.names)[self.ids]

    @property
    def unfamiliar(self) -> np.ndarray:
        """Which samples look like nothing in the training videos, bool [T]."""
        return np.zeros(len(self.probabilities), bool) if self.marked is None else self.marked

    @property
    def mostly_unfamiliar(self) -> bool:
        return bool(2 * self.unfamiliar.sum() > len(self.unfamiliar))

    @property
    def remaining(self) -> np.ndarray:
        """Seconds to the recording's end, judged online, [T]. NaN if the model cannot tell."""
        return self._estimates[:, 0]

    @property
    def remaining_interval(self) -> np.ndarray:
        """The ends of its 80% interval, [T, 2]."""
        return self._estimates[:, 1:]

    @property
    def _estimates(self) -> np.ndarray:
        return np.full((len(self.ids), 3), np.nan) if self.estimates is None else self.estimates

    def unfamiliar_intervals(self) -> list[tuple[float, float]]:
        """(start, end) for each stretch of unfamiliar samples, in seconds."""
        stretches = runs(self.unfamiliar.astype(int))
        return [(a / self.fps, b / self.fps) for a, b, marked in stretches if marked]

    def intervals(self) -> list[tuple[float, float, str]]:
        """(start, end, phase) for each segment, in seconds. Ends are exclusive."""
        return [(a / self.fps, b / self.fps, self.names[phase]) for a, b, phase in runs(self.ids)]

    def to_csv(self) -> str:
        """The intervals as a label table."""
        rows = ([f"{a:.12g}", f"{b:.12g}", as_text(name)] for a, b, name in self.intervals())
        return "".join(map(csv_line, [["start", "end", "phase"], *rows]))

    # Quoted, since `inspect.signature` would not find these names.
    def plot(self, truth: "Labels | str | os.PathLike[str] | None" = None) -> "Figure":  # noqa: UP037
        """The report's picture, as a Matplotlib figure. With labels, it marks the errors too."""
        from ssst_jax.data.sources.label_file import Labels, read_labels
        from ssst_jax.reports.evaluation.timeline_figure import timeline_figure

        labels = truth if truth is None or isinstance(truth, Labels) else read_labels(truth)
        ids = None if labels is None else labels.ids(self.times, self.names)
        return timeline_figure({"predicted": self}, ids)


def csv_line(cells: list[str], separator: str = ",") -> str:
    """One row of a table, quoted where a cell needs it."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerow(cells)
    return text.getvalue()
