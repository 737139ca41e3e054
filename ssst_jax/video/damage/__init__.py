"""Notices what FFmpeg passes over in silence: holes in a file, and an early end.

`packets` watches the demuxer's output. The other modules each read one container's own structure.
"""

from ssst_jax.video.damage.packets import CheckedPackets, Damaged

__all__ = ["CheckedPackets", "Damaged"]
