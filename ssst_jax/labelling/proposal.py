"""What the quick model makes of one recording."""

import dataclasses
import functools
from typing import Any

from ssst_jax.reports.recording import review
from ssst_jax.reports.recording.prediction import Prediction


@dataclasses.dataclass(frozen=True)
class Proposal:
    prediction: Prediction
    moments: list[review.Moment]
    number: int  # No other proposal has it, so a page can tell whether its own is the latest.

    @functools.cached_property
    def segments(self) -> list[dict[str, Any]]:
        return review.segments(self.prediction)
