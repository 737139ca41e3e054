"""Tells a hole from a pause by the packets alone, as a pipe needs. Only a hole skips data."""

import av

from ssst_jax.video.damage.numbering import numbering_of

HEADER_BYTES = 1024  # More than a container's own headers take between two packets.
HELD_PACKETS = 4  # Parsers hold packets back, so a hole may show in the times this much later.
_RESYNCING = ("matroska", "flv", "nut")  # Their demuxers pass over damaged bytes in silence.


class Skips:
    """Follows a demuxer's packets in bytes, and those of its video in time."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._resyncs = stream.container.format.name.startswith(_RESYNCING)
        self._numbering = numbering_of(stream)
        self._suspect = 0  # For how many more video packets a skip in time would mean a hole.
        self._latest_due: int | None = None  # The next video packet's dts, unless time skips.
        self.position: int | None = None  # The furthest byte read.
        self.most_bytes = 0  # The most that were passed over at once.
        self.time_skipped = False  # Just before the latest video packet.

    @property
    def suspected(self) -> bool:
        return self._suspect > 0

    def suspect(self) -> None:
        """Notes a sign of loss. A splice or padding gives one too, so time must skip as well."""
        self._suspect = HELD_PACKETS

    def see(self, packet: av.Packet) -> None:
        """Takes every stream's packets."""
        if packet.pos is None:
            self.position = None if self.position is None else self.position + packet.size
            return
        skipped = 0 if self.position is None else packet.pos - self.position
        self.position = max(self.position or 0, packet.pos + packet.size)
        if self._resyncs and skipped > max(HEADER_BYTES, 2 * self.most_bytes):
            self.suspect()
        self.most_bytes = max(self.most_bytes, skipped)

    def follows_hole(self, packet: av.Packet) -> bool:
        """Takes each video packet after `see`. Whether both time and data are missing before it."""
        self._suspect = max(0, self._suspect - 1)
        dts, due, duration = packet.dts, self._latest_due, packet.duration or 0
        self.time_skipped = skips = dts is not None and due is not None and dts > due
        if dts is not None:
            self._latest_due = dts + 3 * duration // 2
        elif due is not None:
            self._latest_due = due + duration
        lost = self._numbering.shows_hole(packet, skips) or (skips and self.suspected)
        if lost:
            self.most_bytes = 0  # The next hole may be smaller.
        return lost
