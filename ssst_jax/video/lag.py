"""How much older a recording's samples are for showing keyframes alone."""

import collections
import math
from fractions import Fraction

from ssst_jax.video.clock import FLICKS, flicks

WINDOW_SECONDS = 300


class Lag:
    """A sample's lag is the time from its keyframe to the frame that is really on display.

    So a pause adds none. A recording's lag is the mean over its worst five minutes.
    """

    def __init__(self, interval: Fraction) -> None:
        self._interval = flicks(interval)
        self._window: collections.deque[int] = collections.deque()
        self._size = math.ceil(WINDOW_SECONDS / interval)
        self._due = self._frame = self._keyframe = self._sum = self._most = 0

    def see(self, start: int, is_keyframe: bool) -> None:
        """Takes each frame's time in flicks. A second pass over the same frames adds nothing."""
        if start < self._frame:
            return
        # A long pause fills the window, and need not do so twice.
        self._due += max(0, (start - self._due) // self._interval - self._size) * self._interval
        while self._due < start:
            self._window.append(self._frame - self._keyframe)
            self._sum += self._window[-1]
            if len(self._window) > self._size:
                self._sum -= self._window.popleft()
            self._most, self._due = max(self._most, self._sum), self._due + self._interval
        self._frame, self._keyframe = start, start if is_keyframe else self._keyframe

    def end(self, seconds: Fraction) -> None:
        self.see(flicks(seconds), True)
        self._size = max(1, len(self._window))

    @property
    def seconds(self) -> float:
        """So far. It never falls."""
        return self._most / self._size / FLICKS
