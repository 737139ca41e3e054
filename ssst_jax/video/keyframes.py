"""Decodes nothing but the keyframes that samples show, and times every frame from its packet.

Whatever packets alone cannot tell raises `NeedsFullDecode`.
"""

import heapq
import itertools
import math
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from ssst_jax.video.clock import FLICKS
from ssst_jax.video.skipping import NeedsFullDecode, headers
from ssst_jax.video.timestamps import clock_origin, is_shown_in_slots, tick_of

_REORDERED_FRAMES = 32  # No codec stores a frame further from its place on display.
_LONGEST_OPENING = 2000  # Packets before the first frame, which are held.
# DivX and Xvid pack a B-frame with the next keyframe, and later store an empty keyframe.
_PLACEHOLDER_BYTES = 19
# In Annex B, the start of a picture that is shown before all that are stored after it.
_IDR = {"h264": re.compile(rb"\0\0\x01[\x25\x45\x65]"), "hevc": re.compile(rb"\0\0\x01\x28\x01")}


class Keyframe(NamedTuple):
    packet: av.Packet | None  # None for the first frame, which is decoded already.
    until: Fraction  # When the next one comes, in seconds on the file's clock.


class Keyframes:
    """One stream's. Its first frame counts as one, though a cut may have left it between two."""

    def __init__(self, stream: av.VideoStream, packets: Iterable[av.Packet]) -> None:
        self._stream, self._tick, self._in_slots = (
            stream,
            tick_of(stream),
            is_shown_in_slots(stream),
        )
        opening: list[av.Packet] = []
        packets, frames = iter(packets), []
        self._first_slot: int | None = None
        for packet in itertools.islice(packets, _LONGEST_OPENING):
            self._first_slot = packet.dts if self._first_slot is None else self._first_slot
            if opening or packet.is_keyframe:
                opening.append(packet)
            if frames := stream.decode(packet):
                break
        if not (frames and opening and self._tick) or frames[0].is_corrupt:
            raise NeedsFullDecode("it has no first frame, or marks no keyframes")
        self.first = frames[0]
        self._primer, self._packets = opening[0], itertools.chain(opening, packets)
        self._placeholder_bytes = _PLACEHOLDER_BYTES * (stream.codec_context.name == "mpeg4")
        self._local = threading.local()

    def sampled(
        self, interval: Fraction, start: Fraction, on_frame: Callable[[int, bool], object]
    ) -> Iterator[Keyframe]:
        """The latest one at each multiple of `interval`, and the last.

        `start` is the sampling clock's reading where the file begins. `on_frame` is told when
        each frame comes on display, in flicks, and whether it is a keyframe.
        """
        tick, shown = self._tick, self._shown()
        if not (first := next(shown, None)):
            raise NeedsFullDecode("its first frame has no packet")
        (stamp, packet), latest = first, None
        origin, due = clock_origin(self._stream, stamp), -start % interval
        scale, divisor = tick.numerator * FLICKS, tick.denominator
        on_frame((stamp - origin) * scale // divisor, True)
        for stamp, packet in shown:
            is_key = packet.is_keyframe and packet.size > self._placeholder_bytes
            on_frame((stamp - origin) * scale // divisor, is_key)
            if is_key:
                if due < (until := (stamp - origin) * tick):
                    yield Keyframe(latest, until)
                    due = until + -(start + until) % interval
                latest = packet
        duration = (packet.duration or 0) * tick or 1 / (self._stream.guessed_rate or Fraction(25))
        yield Keyframe(latest, (stamp - origin) * tick + duration)

    def decode(
        self, keyframe: Keyframe, new_context: Callable[[], VideoCodecContext]
    ) -> av.VideoFrame:
        """In any thread, each of which gets a decoder from `new_context`."""
        if keyframe.packet is None:
            return self.first
        if not hasattr(self._local, "context"):
            self._local.context = new_context()
            _alone(self._local.context, self._primer)  # It may hold settings for the whole stream.
        frames = [
            frame for frame in _alone(self._local.context, keyframe.packet) if frame.key_frame
        ]
        if len(frames) != 1 or frames[0].is_corrupt or frames[0].pict_type > PictureType.I:
            raise NeedsFullDecode("a keyframe is damaged, or no picture by itself")
        return frames[0]

    def _shown(self) -> Iterator[tuple[int, av.Packet]]:
        """Each frame's timestamp and packet, in the order of display."""
        previous = None
        for stamp, packet in self._slotted() if self._in_slots else self._stamped():
            if stamp is None or (previous is not None and stamp < previous):
                raise NeedsFullDecode("a frame is untimed, or out of order")
            yield (previous := stamp), packet

    def _stamped(self) -> Iterator[tuple[int | None, av.Packet]]:
        """Frames before the first depend on a part that was cut off."""
        stamped = ((packet.pts, packet) for packet in _sorted(self._placed()))
        return itertools.dropwhile(lambda each: each[0] != self.first.pts, stamped)

    def _slotted(self) -> Iterator[tuple[int | None, av.Packet]]:
        """As `FrameTimer` has it, a frame's slot is that of the packet with which it comes out."""
        if self.first.dts is None or self._first_slot is None:
            raise NeedsFullDecode("its first frame is untimed")
        placed, again = itertools.tee(self._placed())
        delay, stored = self.first.dts - self._first_slot, (packet.dts for _, packet in again)
        slots = itertools.dropwhile(lambda slot: slot != self.first.dts, stored)
        due = 0
        for packet in itertools.dropwhile(lambda each: each is not self._primer, _sorted(placed)):
            slot = next(slots, None)
            stamp = due if slot is None else slot - delay
            due = stamp + (packet.duration or 0)
            yield stamp, packet

    def _placed(self) -> Iterator[tuple[float, av.Packet]]:
        """The packets that are shown, each with a number that rises in the order of display."""
        decoder = self._stream.codec_context
        codec, packets = decoder.name, (packet for packet in self._packets if packet.size)
        if codec == "h264" and self.first.interlaced_frame:
            # It refuses fields that are coded apart, which would count as two frames.
            packets = (each.packet for each in headers.pictures(packets, decoder.extradata or b""))
        # FFmpeg cannot guess these codecs' order in such a file. It only matters at keyframes.
        idr = _IDR.get(codec) if self._in_slots and decoder.has_b_frames else None
        # Matroska's only untimed frames are those that a cut has left before its start.
        untimed = -math.inf if "matroska" in self._stream.container.format.name else math.inf
        for packet in packets:
            if packet.is_corrupt or packet.has_sidedata("new_extradata"):
                raise NeedsFullDecode("a packet is damaged, or differently encoded")
            if idr and packet.is_keyframe and not idr.search(bytes(packet)):
                raise NeedsFullDecode("a keyframe's place is not known")
            hidden = codec == "vp8" and not memoryview(packet)[0] & 0x10  # Its show_frame bit.
            if hidden or packet.is_discard:
                continue
            place = untimed if packet.pts is None else packet.pts
            if self._in_slots and packet.is_keyframe and packet.size <= self._placeholder_bytes:
                place -= 1.5  # It stands for the B-frame, which is shown before the keyframe.
            yield 0 if idr else place, packet


def _sorted(placed: Iterable[tuple[float, av.Packet]]) -> Iterator[av.Packet]:
    waiting: list[tuple[float, int, av.Packet]] = []
    for number, (place, packet) in enumerate(placed):
        heapq.heappush(waiting, (place, number, packet))
        if len(waiting) > _REORDERED_FRAMES:
            yield heapq.heappop(waiting)[2]
    yield from (packet for *_, packet in sorted(waiting))


def _alone(context: VideoCodecContext, packet: av.Packet) -> list[av.VideoFrame]:
    frames = context.decode(packet) + context.decode(None)
    context.flush_buffers()
    return frames
