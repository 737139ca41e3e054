"""Surgical phase recognition.

model = ssst_jax.load("runs/mine")
timeline = model.predict("operation.mp4")
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssst_jax.data.video import read_frames
    from ssst_jax.errors import UserError
    from ssst_jax.recognizer import Recognizer, load
    from ssst_jax.stream import Reading, Stream
    from ssst_jax.timeline import Timeline

__all__ = ["Reading", "Recognizer", "Stream", "Timeline", "UserError", "load", "read_frames"]

_HOMES = {
    "Reading": "stream",
    "Recognizer": "recognizer",
    "Stream": "stream",
    "Timeline": "timeline",
    "UserError": "errors",
    "load": "recognizer",
    "read_frames": "data.video",
}


def __getattr__(name: str) -> Any:
    """Imports JAX and PyAV only once a name needs them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ssst_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ssst_jax.{_HOMES[name]}"), name)
