"""When a recording's frames are shown."""

import dataclasses
import json
from typing import Self

import numpy as np


@dataclasses.dataclass(frozen=True)
class Clock:
    """What decoding a whole recording showed of its timing."""

    seconds: float
    frame_count: int

    def seconds_of(self, frames: np.ndarray) -> np.ndarray:
        """When each frame, counted from 0, comes on display. Numbers past the last run on."""
        return frames / (self.frame_count / self.seconds)

    def to_bytes(self) -> bytes:
        return json.dumps(dataclasses.asdict(self)).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**json.loads(content))
