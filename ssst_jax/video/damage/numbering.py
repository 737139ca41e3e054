"""The encoder's own count of frames, which runs on through a pause and jumps at a hole.

An MPEG stream that has lost whole packs may give no other sign of it.
"""

import collections
from fractions import Fraction

import av

from ssst_jax.video.skipping import headers
from ssst_jax.video.timestamps import tick_of

_GOP_START = b"\x00\x00\x01\xb8"
_JITTER_FRAMES = 2.5  # A drop-frame time code skips two numbers.
# Only a pack's first frame has a timestamp, so small frames may show a skip in time late.
_RECENT_FRAMES, _RECENT_GOPS = 64, 4


class Numbering:
    """A codec whose count is not read. Subclasses read theirs."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream

    def shows_hole(self, packet: av.Packet, time_skips: bool) -> bool:
        """Takes each of the stream's packets in turn."""
        return False


class FrameNumbers(Numbering):
    """H.264 counts reference frames from each keyframe."""

    def __init__(self, stream: av.VideoStream) -> None:
        super().__init__(stream)
        self._recent: collections.deque[av.Packet] = collections.deque(maxlen=_RECENT_FRAMES)

    def shows_hole(self, packet: av.Packet, time_skips: bool) -> bool:
        self._recent.append(packet)
        if not time_skips:
            return False
        lost = headers.lose_a_picture(self._recent, self._stream.codec_context.extradata or b"")
        self._recent.clear()
        self._recent.append(packet)
        return lost


class TimeCodes(Numbering):
    """MPEG-1 and MPEG-2 give each group of pictures a time code."""

    def __init__(self, stream: av.VideoStream) -> None:
        super().__init__(stream)
        self._rate = stream.codec_context.framerate or Fraction(25)
        self._frames_per_tick = float(tick_of(stream) * self._rate)
        self._played = 0  # Ticks.
        # By how many frames each group's time code and timestamp are ahead of what has played.
        self._ahead: collections.deque[tuple[float, float]] = collections.deque(maxlen=_RECENT_GOPS)

    def shows_hole(self, packet: av.Packet, time_skips: bool) -> bool:
        played, self._played = self._played, self._played + (packet.duration or 0)
        if not packet.is_keyframe or packet.dts is None:
            return False
        if not (header := bytes(packet).partition(_GOP_START)[2][:4]):
            return False
        bits = int.from_bytes(header)
        seconds = 3600 * (bits >> 26 & 31) + 60 * (bits >> 20 & 63) + (bits >> 13 & 63)
        code = seconds * round(float(self._rate)) + (bits >> 7 & 63)
        code_ahead = code - played * self._frames_per_tick
        time_ahead = (packet.dts - played) * self._frames_per_tick
        jumps = [(code_ahead - code, time_ahead - time) for code, time in self._ahead]
        self._ahead.append((code_ahead, time_ahead))
        return any(min(code, time) > _JITTER_FRAMES >= abs(code - time) for code, time in jumps)


def numbering_of(stream: av.VideoStream) -> Numbering:
    container, codec = stream.container.format.name, stream.codec_context.name
    if container in ("mpeg", "mpegts") and codec == "h264":
        return FrameNumbers(stream)
    # Transport streams have counters of their own, and their time codes may tell the time of day.
    if container == "mpeg" and codec in ("mpeg1video", "mpeg2video"):
        return TimeCodes(stream)
    return Numbering(stream)
