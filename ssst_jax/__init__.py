"""Surgical phase recognition.

model = ssst_jax.load("runs/mine")
timeline = model.predict("operation.mp4")
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssst_jax.data.sources.label_file import Labels, read_labels
    from ssst_jax.prediction.recognizer import Recognizer, load
    from ssst_jax.prediction.stream import Reading, Stream
    from ssst_jax.prediction.timeline import Timeline
    from ssst_jax.runtime.errors import UserError
    from ssst_jax.video.decoding import read_frames
    from ssst_jax.workflows.compare_on_source import compare
    from ssst_jax.workflows.score import score
    from ssst_jax.workflows.train_on_source import train

__all__ = [
    "Labels",
    "Reading",
    "Recognizer",
    "Stream",
    "Timeline",
    "UserError",
    "compare",
    "load",
    "read_frames",
    "read_labels",
    "score",
    "train",
]

_HOMES = {
    "Labels": "data.sources.label_file",
    "Reading": "prediction.stream",
    "Recognizer": "prediction.recognizer",
    "Stream": "prediction.stream",
    "Timeline": "prediction.timeline",
    "UserError": "runtime.errors",
    "compare": "workflows.compare_on_source",
    "load": "prediction.recognizer",
    "read_frames": "video.decoding",
    "read_labels": "data.sources.label_file",
    "score": "workflows.score",
    "train": "workflows.train_on_source",
}


def __dir__() -> list[str]:
    """For completion in a shell or notebook."""
    return __all__


def __getattr__(name: str) -> Any:
    """Imports JAX and PyAV only once a name needs them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ssst_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ssst_jax.{_HOMES[name]}"), name)
