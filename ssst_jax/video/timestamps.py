"""Turns a container's timestamps into seconds on a player's clock."""

from fractions import Fraction

import av

SPLICED = ("mpeg", "mpegts")  # Formats that can be joined end to end, and state no length.
# Streams that start or end closer than this do so together. Audio priming and frame reordering
# part them by less, and must not change which frames are sampled.
TOGETHER_SECONDS = 0.25


def tick_of(stream: av.VideoStream) -> Fraction:
    """The unit of the stream's timestamps, in seconds."""
    base = stream.time_base  # PyAV has a rational type of its own.
    return Fraction(base.numerator, base.denominator) if base else Fraction(0)


def clock_origin(stream: av.VideoStream, first: int) -> int:
    """The timestamp at which a player's clock starts, given that of the first frame."""
    container, tick = stream.container, tick_of(stream)
    assert isinstance(container, av.container.InputContainer)
    if container.start_time is None or not tick:
        return first
    earliest = round(Fraction(container.start_time, av.time_base) / tick)
    return earliest if (first - earliest) * tick >= TOGETHER_SECONDS else first


def is_shown_in_slots(stream: av.VideoStream) -> bool:
    """AVI stores only decoding times, and shows its frames in those slots.

    So does ASF, where FFmpeg's guess at presentation times fails for codecs that reorder deeply.
    """
    kind, codec = stream.container.format.name, stream.codec_context.name
    return kind == "avi" or (kind == "asf" and codec in ("h264", "hevc"))


class FrameTimer:
    """Times decoded frames on a clock that never goes back, even if their timestamps restart."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream, self._tick = stream, tick_of(stream)
        self._in_slots = is_shown_in_slots(stream)
        self._origin: Fraction | int | None = None  # In ticks, and whole where it can be.
        self._first_slot: int | None = None
        self._count = 0
        self.seconds = Fraction(0)  # When the latest frame came on display.
        self.restarted = False

    def see(self, packet: av.Packet) -> None:
        """Takes each packet before it is decoded."""
        if self._first_slot is None:
            self._first_slot = packet.dts

    def advance(self, frame: av.VideoFrame, due: Fraction) -> Fraction:
        """When the next frame comes on display. That is `due`, if it has no timestamp."""
        stamp = frame.dts if self._in_slots else frame.pts
        first = self._first_slot if self._in_slots else stamp
        if not self._count and first is not None:
            due = (first - clock_origin(self._stream, first)) * self._tick
        self._count += 1
        if stamp is not None:
            seconds = due if self._origin is None else self._tick * (stamp - self._origin)
            early = seconds < self.seconds
            # Going back by less than a second is jitter, which program streams often have.
            self.restarted = early and seconds < self.seconds - 1
            if self._origin is None or self.restarted:
                origin = stamp - due / self._tick
                self._origin = origin.numerator if origin.denominator == 1 else origin
            else:
                due = self.seconds if early else seconds
        self.seconds = due
        return due
