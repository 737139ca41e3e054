"""Pushes hours of samples through one stream."""

import itertools
import resource
import statistics
import time
from pathlib import Path

import ssst_jax

_TIMED = 100  # Pushes behind each median.


def pushes(model: str, video: str, hours: float) -> list[tuple[int, float, float]]:
    """At the start, the middle and the end: samples so far, a push's median ms, and resident MB."""
    recognizer = ssst_jax.load(model)
    frames = itertools.cycle([rgb for _, rgb in ssst_jax.read_frames(video)])
    stream, total = recognizer.stream(), max(_TIMED, round(hours * 3600 * recognizer.fps))
    points, times = [], []
    for count in range(1, total + 1):
        began = time.perf_counter()
        stream.push(next(frames), count / recognizer.fps)
        times.append(time.perf_counter() - began)
        if count in (_TIMED, total // 2, total):
            points.append((count, 1000 * statistics.median(times[-_TIMED:]), _resident() / 1e6))
    return points


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
