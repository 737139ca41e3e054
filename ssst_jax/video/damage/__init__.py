"""Notices what FFmpeg passes over in silence: holes in a file, and an early end.

`packets` and `skips` watch the demuxer's output. The other modules each read one container's or
codec's own structure.
"""

from ssst_jax.video.damage.packets import CheckedPackets, Damaged
from ssst_jax.video.damage.skips import Skips

__all__ = ["CheckedPackets", "Damaged", "Skips"]
