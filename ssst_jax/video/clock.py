"""When a recording's frames are shown."""

import dataclasses
import json
import zlib
from fractions import Fraction
from typing import Self

import numpy as np
import numpy.typing as npt

# Times are counted in flicks, a unit that divides every usual frame interval. So a frame that is
# shown at a sample's time gets exactly that time, and not a rounding error later.
FLICKS = 705_600_000  # Per second.


def flicks(seconds: Fraction) -> int:
    return seconds.numerator * FLICKS // seconds.denominator


@dataclasses.dataclass(frozen=True)
class Clock:
    """What decoding a whole recording showed of its timing, on a player's clock."""

    seconds: float
    frame_count: int
    # Compressed int64 [2, N]: the frames and the flicks in each run of evenly spaced frames.
    # The first run has no frames: it is the wait for the picture. Empty for a steady rate.
    runs: bytes = dataclasses.field(default=b"", repr=False)
    keyframe_lag: float = 0.0  # Seconds, if only keyframes were sampled. See `Lag`.

    @classmethod
    def from_times(cls, starts: npt.ArrayLike, seconds: Fraction) -> Self:
        """From the flick at which each frame comes on display, and the recording's length."""
        times = np.append(np.asarray(starts, np.int64), flicks(seconds))
        count = len(times) - 1
        edges = np.concatenate([[0], np.flatnonzero(np.diff(times, 2)) + 1, [count]])
        if len(edges) == 2 and not times[0]:
            return cls(float(seconds), count)
        runs = np.diff([edges, times[edges]], prepend=0).astype("<i8")
        return cls(float(seconds), count, zlib.compress(runs.tobytes()))

    def seconds_of(self, frames: np.ndarray) -> np.ndarray:
        """When each frame, counted from 0, comes on display.

        Numbers before the first frame or past the last run on at the usual frame interval.
        """
        runs = np.array([[0, self.frame_count], [0, round(self.seconds * FLICKS)]])
        if self.runs:
            runs = np.frombuffer(zlib.decompress(self.runs), "<i8").reshape(2, -1)
        counts, lengths = runs[:, 1:]
        usual = np.quantile(lengths / counts, 0.5, weights=counts, method="inverted_cdf")
        inside = np.clip(frames, 0, self.frame_count)
        return (np.interp(inside, *runs.cumsum(axis=1)) + (frames - inside) * usual) / FLICKS

    def to_bytes(self) -> bytes:
        """A line of JSON, then the runs."""
        totals = {"seconds": self.seconds, "frame_count": self.frame_count}
        if self.keyframe_lag:
            totals["keyframe_lag"] = self.keyframe_lag
        return json.dumps(totals).encode() + b"\n" + self.runs

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        totals, _, runs = content.partition(b"\n")
        return cls(**json.loads(totals), runs=runs)
