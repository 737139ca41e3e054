"""How far a model's durations were off, on videos that had not taught it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from ssst_jax.runtime.types import Params
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.results_folder import METRICS
from ssst_jax.store.workdir import Workdir


class DurationError(NamedTuple):
    """One phase's medians, over the videos that have it."""

    seconds: float
    percent: float
    missed: int
    videos: int


@dataclasses.dataclass(frozen=True)
class KnownErrors:
    measured: str  # On what, in words.
    by_mode: dict[str, dict[str, DurationError]]  # Then by phase.

    @classmethod
    def of(cls, checkpoint: Checkpoint, stored: Params | None) -> Self | None:
        """From a model's `errors` subtree, or else from its workdir's scores."""
        phases = checkpoint.record.task.phases
        found = {
            mode: _by_phase({name: dict(zip(phases, v, strict=True)) for name, v in each.items()})
            for mode, each in (stored or {}).items()
        }
        if any(found.values()):
            count = max(each.videos for each in found["online"].values())
            return cls(f"out of fold on {count} of the model's training videos", found)
        metrics = {} if checkpoint.exported else Workdir.of(checkpoint).results().read(METRICS)
        if metrics.get("checksum") != checkpoint.checksums["params"] or "timing" not in metrics:
            return None
        found = {
            mode: _by_phase({name: v["per_phase"] for name, v in each["timing"].items()})
            for mode, each in (("online", metrics), ("offline", metrics["offline"]))
        }
        count = len(metrics["fps_per_video"])
        return cls(f"on the model's {count} test video{'' if count == 1 else 's'}", found)


def _by_phase(values: Mapping[str, Mapping[str, Any]]) -> dict[str, DurationError]:
    """From each of `Timing.per_phase`'s values, by phase."""
    return {
        phase: DurationError(
            float(values["duration_error_seconds"][phase]),
            float(values["duration_error_percent"][phase]),
            int(values["missed"][phase]),
            int(videos),
        )
        for phase, videos in values["videos"].items()
        if videos
    }
