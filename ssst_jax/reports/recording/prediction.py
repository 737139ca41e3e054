"""What every output is drawn from."""

import dataclasses

from ssst_jax.prediction.timeline import Timeline
from ssst_jax.video.clock import Clock


@dataclasses.dataclass(frozen=True)
class Prediction:
    """A recording's timeline, with what decoding it showed."""

    name: str
    timeline: Timeline
    clock: Clock

    @property
    def seconds(self) -> float:
        return self.clock.seconds

    def intervals(self) -> list[tuple[float, float, str]]:
        """The timeline's intervals, of which the last ends with the recording."""
        return [(a, min(b, self.seconds), phase) for a, b, phase in self.timeline.intervals()]

    def unfamiliar_intervals(self) -> list[tuple[float, float]]:
        return [(a, min(b, self.seconds)) for a, b in self.timeline.unfamiliar_intervals()]


def clock(seconds: float) -> str:
    """`m:ss`, or `h:mm:ss` from the first hour on."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"
