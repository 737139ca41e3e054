"""MPEG transport streams: packets of one size, each with a sync byte and a counter.

The syntax is that of ISO/IEC 13818-1, section 2.4.3.
"""

from ssst_jax.video.damage.structure import Structure

_SYNC, _PROGRAM_TABLE = 0x47, 0
# Each size of packet, and where its header starts. Blu-ray puts a time before it.
_HEADER_OFFSETS = {188: 0, 192: 4, 204: 0}


class TransportStream(Structure):
    """A pause keeps the counters running, and a splice starts them all again."""

    def broken_at(self) -> int | None:
        return self.size if all(self.size % size for size in _HEADER_OFFSETS) else None

    def has_hole(self, start: int, end: int) -> bool:
        return all(self._has_hole(start, end, size) for size in _HEADER_OFFSETS)

    def _has_hole(self, start: int, end: int, size: int) -> bool:
        previous, restarted = None, False
        for position in range(start - start % size, min(end + 1, self.size - size + 1), size):
            header = self._read(position + _HEADER_OFFSETS[size], 6)
            if header[0] != _SYNC:
                return end < self.size or position <= start or not self._is_trailer(position)
            pid, counter = int.from_bytes(header[1:3]) & 0x1FFF, header[3] & 15
            if pid == _PROGRAM_TABLE:
                restarted = counter == 0
            elif pid == self._stream_id:
                announced = header[3] & 0x20 and header[4] and header[5] & 0x80
                expected = previous is None or (counter - previous) % 16 <= 1
                if not (expected or announced or (restarted and counter == 0)):
                    return True
                previous, restarted = counter, False
        return False
