"""What a run measures on. Each field but the first is a flag of `run.py`."""

import dataclasses
from pathlib import Path
from typing import Any

import machine

from ssst_jax.recipes.paper.config import PaperConfig

PRECISIONS = ("float32", "bfloat16")


def _flag(default: Any, kind: type, text: str, *choices: str) -> Any:
    text += "" if default is None else " (default: %(default)s)"
    metadata = {"type": kind, "help": text, "choices": choices or None}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Options:
    scratch: Path
    devices: str = _flag("cpu,gpu", str, "Whole commands take the last.", "cpu", "gpu", "cpu,gpu")
    baseline_huge_pages: str = _flag("both", str, "With both, the better.", "on", "off", "both")
    baseline_batch: int = _flag(8, int, "Frames that PyTorch encodes at once in whole commands.")
    clip: str | None = _flag(None, str, "Footage to repeat, in place of generated footage.")
    source: str | None = _flag(None, str, "end_to_end: videos, each with a start,end,phase CSV.")
    fps: float = _flag(1.0, float, "end_to_end: samples per second.")
    seconds: float = _flag(10.0, float, "training, features: the least time behind each rate.")
    frames: int = _flag(8192, int, "training: frames to draw batches from.")
    width: int = _flag(PaperConfig.width, int, "Of the paper's encoder.")
    steps: int | None = _flag(None, int, "end_to_end: of each stage, in place of the recipe's.")
    decoding_minutes: float = _flag(20.0, float, "decoding: of video, in each case.")
    decoding_videos: str = _flag(
        "1,4", str, "decoding: counts of videos, up to 4, that share them."
    )
    training_minutes: float = _flag(5.0, float, "end_to_end: of each generated video.")
    predict_minutes: float = _flag(40.0, float, "predict, commands: of the long video.")
    keyframes_minutes: float = _flag(40.0, float, "keyframes: of each 1080p video.")
    keyframes_gops: str = _flag("25,100,250", str, "keyframes: frames from one to the next.")
    study_operations: str = _flag("5,200", str, "study, labelling: how many, in each case.")
    scored_videos: int = _flag(40, int, "commands: for `ssst score`.")
    repeats: int = _flag(3, int, "predict, commands: runs behind each median.")
    paper_hours: float = _flag(10.0, float, "stream: of samples, for the paper's recipe.")
    dinov2_hours: float = _flag(1.0, float, "stream: of samples, for dinov2.")

    @property
    def footage(self) -> Path | None:
        return Path(self.clip) if self.clip else None

    @property
    def device(self) -> str:
        """Where whole commands run."""
        return "gpu" if "gpu" in self.devices and machine.has("gpu") else "cpu"
