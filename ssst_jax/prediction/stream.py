"""Labels frames as they arrive."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ssst_jax.data.operation import Task
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.runtime.types import Outputs
from ssst_jax.video.images import check_resolution
from ssst_jax.video.preprocess import FramePreparer

_SAME_INSTANT = 1e-6  # Seconds. Clocks that count from 1970 round by a quarter of this.


@dataclasses.dataclass(frozen=True)
class Reading:
    """A model's answer for one sample."""

    seconds: float  # From the first frame.
    phase: str
    probabilities: np.ndarray  # [K], in the order of the model's phases.
    extras: Outputs = dataclasses.field(default_factory=dict)  # A recipe's other outputs.
    unfamiliar: bool = False  # If so, the sample was not used, and the last answer is held.
    remaining: float = math.nan  # Seconds to the operation's end. NaN if the model cannot tell.
    remaining_interval: tuple[float, float] = (math.nan, math.nan)  # An 80% interval.


class Stream:
    """One operation's frames, at any rate. `Recognizer.stream` makes it.

    It samples them as a video file is sampled: each sample is the frame on display at its time.
    """

    def __init__(self, task: Task, predict: Callable[[bytes], Outputs]) -> None:
        """`predict` takes each prepared sample in turn, and gives its outputs."""
        self._task, self._predict = task, predict
        self._prepare = FramePreparer(task.preprocessing)
        self._origin = self._latest = math.nan
        self._samples = 0
        self._shown: Callable[[], np.ndarray]
        self._current: Reading

    def push(self, rgb: np.ndarray, seconds: float) -> Reading:
        """Takes the next uint8 [H, W, 3] frame, and returns the newest sample's reading.

        `seconds` may be on any clock that never goes back. The caller may reuse `rgb`.
        """
        frame = check_frame(rgb).copy()
        for _ in self.readings(lambda: frame, seconds):
            pass
        return self._current

    def readings(self, pixels: Callable[[], np.ndarray], seconds: float) -> Iterator[Reading]:
        """Takes the next frame, and yields each sample that falls due.

        `pixels` is called only if a sample needs the frame, which may be during the next call.
        """
        self._check_time(seconds := float(seconds))
        if not self._samples:
            self._origin = seconds
        yield from self.finish(seconds)
        self._shown, self._latest = pixels, seconds
        yield from self._samples_before(seconds + _SAME_INSTANT)

    def finish(self, seconds: float) -> Iterator[Reading]:
        """Yields the samples that the last frame covers, if it stays on display until `seconds`."""
        return self._samples_before(seconds - _SAME_INSTANT)

    def _samples_before(self, seconds: float) -> Iterator[Reading]:
        while (due := self._samples / self._task.fps) < seconds - self._origin:
            outputs = self._predict(self._prepare(self._shown()))
            probabilities = outputs.pop("probabilities")
            phase = self._task.phases[probabilities.argmax()]
            unfamiliar = bool(outputs.pop("unfamiliar", False))
            left, low, high = map(float, outputs.pop("remaining", [math.nan] * 3))
            self._current = Reading(
                due, phase, probabilities, outputs, unfamiliar, left, (low, high)
            )
            self._samples += 1
            yield self._current

    def _check_time(self, seconds: float) -> None:
        if not math.isfinite(seconds):
            raise UserError(f"A frame's time is {seconds}. Give it in seconds.")
        if seconds < self._latest:
            raise UserError(
                f"A frame at {seconds:g} s came after one at {self._latest:g} s. Give frames in "
                "order, and start a new stream for each operation."
            )
        if seconds > self._latest + MAX_HOURS * 3600:
            raise UserError(f"A frame came over {MAX_HOURS} hours after the last. Give seconds.")


def check_frame(rgb: Any) -> np.ndarray:
    """Refuses what is not a picture as models take it."""
    rgb = np.asarray(rgb)
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise UserError(f"A frame is {rgb.dtype} {list(rgb.shape)}. Give uint8 [H, W, 3], as RGB.")
    check_resolution("A frame", rgb.shape[1], rgb.shape[0])
    return rgb
