"""Refuses a recording that is past the limit on length, before much of it is decoded."""

import contextlib
import dataclasses
from collections.abc import Callable

import av
from av.container import InputContainer

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.video.timestamps import SPLICED, clock_origin, tick_of

_MAX_SECONDS = MAX_HOURS * 3600
_SETTLING_SECONDS = 30  # Before this, the bit rate so far says little of the rest.


@dataclasses.dataclass
class LengthLimit:
    """Watches one recording as it is read, and measures it once if it looks too long.

    A header cannot decide: some state no length, and those written to a pipe an absurd one.
    """

    name: str
    size: int  # Bytes, of all its parts.
    measure: Callable[[], float]  # Its seconds, found without decoding.
    read: int = 0  # Bytes so far.
    _measured: bool = False

    def check(self, seconds: float, demuxed: float = 0.0, stated: float = 0.0) -> None:
        """Takes the seconds that have played, that have been read, and that headers promise."""
        known = max(seconds, demuxed)
        projected = known * self.size / max(1, self.read) if known > _SETTLING_SECONDS else 0
        if not self._measured and max(stated, projected) > _MAX_SECONDS / 2:
            seconds, self._measured = max(seconds, self.measure()), True
        if seconds > _MAX_SECONDS:
            raise UserError(
                f"{self.name}: longer than the limit of {MAX_HOURS} hours. Split it into shorter "
                "recordings, or re-encode it if its timestamps are wrong."
            )


def stated_seconds(container: InputContainer) -> float:
    """The length that the header states, or 0."""
    if container.format.name == "asf":
        # FFmpeg gives each stream the whole file's length, and adds that to the latest start.
        return max(float((s.duration or 0) * (s.time_base or 0)) for s in container.streams)
    return (container.duration or 0) / av.time_base


def measured_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The video's length by its packets' times, or as much of it as passes the limit."""
    tick, packets = float(tick_of(stream)), container.demux(stream)
    first = next((p.dts if p.pts is None else p.pts for p in packets if p.size), None)
    origin = clock_origin(stream, first or 0)
    end = previous = origin
    if container.format.name not in SPLICED and (stated := stated_seconds(container)):
        with contextlib.suppress(av.FFmpegError):  # Without an index, every packet is read.
            container.seek(origin + int(0.99 * min(stated, _MAX_SECONDS) / tick), stream=stream)
    for packet in container.demux(stream):
        if (stamp := packet.dts if packet.dts is not None else packet.pts) is None:
            continue
        if (previous - stamp) * tick > 1 and container.format.name in SPLICED:
            origin, end = origin - (end - stamp), stamp
        previous, end = stamp, max(end, (packet.pts or stamp) + (packet.duration or 0))
        if (end - origin) * tick > _MAX_SECONDS:
            break
    return (end - origin) * tick
