"""Watches a demuxer's packets for lost data. A pause skips time, and a hole skips data too."""

import collections
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import IO

import av
from av.container import InputContainer

from ssst_jax.runtime.limits import MAX_HOURS
from ssst_jax.video.damage.asf import Asf
from ssst_jax.video.damage.fragments import Fragments
from ssst_jax.video.damage.numbering import numbering_of
from ssst_jax.video.damage.program_stream import ProgramStream
from ssst_jax.video.damage.structure import Structure
from ssst_jax.video.damage.transport_stream import TransportStream
from ssst_jax.video.length import stated_seconds
from ssst_jax.video.timestamps import SPLICED, TOGETHER_SECONDS

_STRUCTURES = {"asf": Asf, "mov": Fragments, "mpeg": ProgramStream, "mpegts": TransportStream}
_MISSING_SECONDS = 2.0  # A header may overstate the length by this much.
# More than a container's own headers take between two packets.
_SKIPPED_BYTES = {"matroska": 1024, "flv": 1024}
_HELD_PACKETS = 4  # Parsers hold packets back, so a hole may show in the times this much later.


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
        self._numbering = numbering_of(stream)
        self._ends: dict[int, float] = collections.defaultdict(float)  # Seconds, by stream.
        self.reached = 0.0  # The latest of those.
        self._ticks = {s.index: float(s.time_base or 0) for s in container.streams}
        self._position: int | None = None  # The furthest byte read.
        self._widest_skip = (0, 0.0)  # Bytes, and when.
        self._suspect = 0  # For how many more video packets a skip in time would mean a hole.
        self._latest_due: int | None = None  # The next video packet's dts, unless time skips.
        self._unexplained = True  # The file's start, or a skip in time, is yet to be looked into.
        self._recent = collections.deque([0], _HELD_PACKETS)  # Video packets' positions.

    def __iter__(self) -> Iterator[av.Packet]:
        broken_at = self._structure.broken_at()
        for packet in self._container.demux():
            self._on_read(packet.size)
            self._follow(packet)
            past_break = broken_at is not None and (self._position or 0) > broken_at
            # An MPEG stream marks a packet as corrupt at every splice.
            if past_break or (packet.is_corrupt and self._kind not in SPLICED):
                raise Damaged("data is missing")
            if packet.stream is self._stream:
                self._check_skip(packet)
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
        if packet.pos is not None:
            skipped = 0 if self._position is None else packet.pos - self._position
            self._position = max(self._position or 0, packet.pos + packet.size)
            if skipped > self._widest_skip[0]:
                if skipped > max(_SKIPPED_BYTES.get(self._kind, skipped), 2 * self._widest_skip[0]):
                    self._suspect = _HELD_PACKETS
                self._widest_skip = (skipped, self.reached)
        elif self._position is not None:
            self._position += packet.size
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and not packet.is_discard:
            index = packet.stream_index
            end = (stamp + (packet.duration or 0)) * self._ticks.get(index, 0.0)
            self._ends[index], self.reached = max(self._ends[index], end), max(self.reached, end)

    def _check_skip(self, packet: av.Packet) -> None:
        """A splice or some padding looks like a loss, but only a loss skips time too."""
        self._suspect = max(0, self._suspect - 1)
        dts, due, duration = packet.dts, self._latest_due, packet.duration or 0
        skips = dts is not None and due is not None and dts > due
        if (skips and self._suspect) or self._numbering.shows_hole(packet, skips):
            raise Damaged("data is missing")
        self._unexplained |= skips
        if packet.pos is not None:
            if self._unexplained and self._structure.has_hole(self._recent[0], packet.pos):
                raise Damaged("data is missing")
            self._unexplained = False
            self._recent.append(packet.pos)
        if dts is not None:
            self._latest_due = dts + 3 * duration // 2
        elif due is not None:
            self._latest_due = due + duration

    def _check_length(self) -> None:
        promised = max(stated_seconds(self._container), self._structure.promised_seconds())
        allowance, when = _MISSING_SECONDS, None
        if self._kind == "avi":
            # Its frames carry no times, so a hole shifts all later ones and shows in the count.
            promised, allowance = float(self._stream.frames * (self._stream.time_base or 0)), 0.1
            when = self._widest_skip[1] if self._widest_skip[0] > 1024 else None
        # A file that was written to a pipe states an absurd length.
        if self._kind not in SPLICED and self.reached + allowance < promised < MAX_HOURS * 3600:
            raise Damaged(f"it should last {promised:.1f} s", when)
