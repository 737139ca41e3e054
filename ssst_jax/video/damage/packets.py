"""Reads a file's packets, and stops at the first sign of a hole or an early end."""

import collections
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import IO

import av
from av.container import InputContainer

from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.video.damage.asf import Asf
from ssst_jax.video.damage.flv import Flv
from ssst_jax.video.damage.fragments import Fragments
from ssst_jax.video.damage.program_stream import ProgramStream
from ssst_jax.video.damage.skips import HEADER_BYTES, HELD_PACKETS, Skips
from ssst_jax.video.damage.structure import Structure
from ssst_jax.video.damage.transport_stream import TransportStream
from ssst_jax.video.length import stated_seconds
from ssst_jax.video.timestamps import SPLICED, TOGETHER_SECONDS

_STRUCTURES = {
    "asf": Asf,
    "flv": Flv,
    "mov": Fragments,
    "mpeg": ProgramStream,
    "mpegts": TransportStream,
}
_MISSING_SECONDS = 2.0  # A header may overstate the length by this much.


class Damaged(Exception):
    """The cause, and the second at which it lies if that is not where decoding has reached."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class CheckedPackets:
    """Iterates over the video stream's packets, and raises `Damaged` at the first sign of loss."""

    def __init__(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        file: IO[bytes],
        on_read: Callable[[int], object],
    ) -> None:
        """`file` is the container's, opened apart. `on_read` is told every packet's size."""
        self._container, self._stream, self._on_read = container, stream, on_read
        self._kind = container.format.name.split(",")[0]
        self._structure = _STRUCTURES.get(self._kind, Structure)(file, stream.id)
        self._skips = Skips(stream)
        self._ends: dict[int, float] = collections.defaultdict(float)  # Seconds, by stream.
        self.reached = 0.0  # The latest of those.
        self._ticks = {s.index: float(s.time_base or 0) for s in container.streams}
        self._widest_at = 0.0  # The second at which most bytes were passed over.
        self._played = 0  # The ticks that the video packets last, less any pauses.
        self._unexplained = True  # The file's start, or a skip in time, is yet to be looked into.
        self._recent = collections.deque([0], HELD_PACKETS)  # Video packets' positions.

    def __iter__(self) -> Iterator[av.Packet]:
        broken_at = self._structure.broken_at()
        for packet in self._container.demux():
            self._on_read(packet.size)
            self._follow(packet)
            past_break = broken_at is not None and (self._skips.position or 0) > broken_at
            # An MPEG stream marks a packet as corrupt at every splice.
            if past_break or (packet.is_corrupt and self._kind not in SPLICED):
                raise Damaged("data is missing")
            if packet.stream is self._stream:
                if self._skips.follows_hole(packet) or self._structure_has_hole(packet):
                    raise Damaged("data is missing")
                self._played += packet.duration or bool(packet.size)
                yield packet
        if broken_at is not None or self._structure.has_hole(self._recent[0], self._structure.size):
            raise Damaged("data is missing")
        self._check_length()

    @property
    def sound_after(self) -> Fraction:
        """For how many seconds sound outlasts the picture, once every packet is read."""
        sound = max((self._ends[s.index] for s in self._container.streams.audio), default=0.0)
        seconds = sound - self._ends[self._stream.index]
        return Fraction(round(1000 * seconds), 1000) if seconds >= TOGETHER_SECONDS else Fraction(0)

    def _follow(self, packet: av.Packet) -> None:
        """Notes how far any stream's packet takes the file, in bytes and in time."""
        most = self._skips.most_bytes
        self._skips.see(packet)
        if self._skips.most_bytes > most:
            self._widest_at = self.reached
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and not packet.is_discard:
            index = packet.stream_index
            end = (stamp + (packet.duration or 0)) * self._ticks.get(index, 0.0)
            self._ends[index], self.reached = max(self._ends[index], end), max(self.reached, end)

    def _structure_has_hole(self, packet: av.Packet) -> bool:
        """Looks into the bytes before a video packet, at the file's start and where time skips."""
        self._unexplained |= self._skips.time_skipped
        if packet.pos is None:
            return False
        lost = self._unexplained and self._structure.has_hole(self._recent[0], packet.pos)
        self._unexplained = False
        self._recent.append(packet.pos)
        return lost

    def _check_length(self) -> None:
        promised = max(stated_seconds(self._container), self._structure.promised_seconds())
        reached, allowance, when = self.reached, _MISSING_SECONDS, None
        if self._kind in ("avi", "mxf"):
            # Their frames carry no times, so a hole shows only in the count.
            tick, allowance = self._ticks[self._stream.index], 0.1
            if self._kind == "avi":
                promised = self._stream.frames * tick
            else:  # It cannot pause, and FFmpeg may take times after a hole from the index.
                promised, reached = (self._stream.duration or 0) * tick, self._played * tick
            when = self._widest_at if self._skips.most_bytes > HEADER_BYTES else None
        # A file that was written to a pipe states an absurd length.
        if self._kind not in SPLICED and reached + allowance < promised < MAX_HOURS * 3600:
            raise Damaged(f"it should last {promised:.1f} s", when)
