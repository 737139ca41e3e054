"""ASF, the container of WMV: a header, packets of one size, and an index.

Names in comments are those of the Advanced Systems Format specification.
"""

import io
import struct
import uuid
from collections.abc import Iterator
from typing import IO, NamedTuple

from ssst_jax.video.damage.structure import Structure

_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_DATA = uuid.UUID("75B22636-668E-11CF-A6D9-00AA0062CE6C").bytes_le
_SIMPLE_INDEX = uuid.UUID("33000890-E5B1-11CF-89F4-00A0C90349CB").bytes_le
_INDEX = uuid.UUID("D6E229D3-35DA-11D1-9034-00A0C90349BE").bytes_le
_HEADER_START, _DATA_START = 30, 50  # The bytes before each of these objects' content.


class _Payload(NamedTuple):
    stream_id: int
    number: int  # Media Object Number: that of its first frame, modulo 256.
    frames: int  # How many frames end in it.


class Asf(Structure):
    """Each payload names the frame that it belongs to, by a counter that skips only on a loss."""

    def __init__(self, file: IO[bytes], stream_id: int) -> None:
        super().__init__(file, stream_id)
        self._first = self._packet_size = self._stated_packets = 0
        position = _HEADER_START
        while position + 104 <= self.size:
            head = self._read(position, 104)
            if head.startswith(_DATA):
                self._first = position + _DATA_START
                break
            if head.startswith(_FILE_PROPERTIES):
                packets, flags, smallest, largest = struct.unpack_from("<Q24xIII", head, 56)
                self._packet_size = largest if smallest == largest else 0
                self._stated_packets = 0 if flags & 1 else packets  # Broadcast Flag
            position += max(24, int.from_bytes(head[16:24], "little"))
        self._end = self._first + self._stated_packets * self._packet_size

    def broken_at(self) -> int | None:
        return self.size if self._end > self.size else None

    def has_hole(self, start: int, end: int) -> bool:
        if not self._first or not self._packet_size:
            return False
        start = max(self._first, start - (start - self._first) % self._packet_size)
        at_end = end == self.size
        end = min(end + 1, self._end if self._stated_packets else self.size)
        latest: _Payload | None = None  # Of the video.
        for position in range(start, end, self._packet_size):
            packet = self._read(position, self._packet_size)
            if not self._stated_packets and packet.startswith((_SIMPLE_INDEX, _INDEX, b"$E")):
                break  # "$E" ends a stream that FFmpeg wrote to a pipe.
            try:
                payloads = list(_payloads(packet, self._packet_size))
            except ValueError:
                return True
            for payload in (p for p in payloads if p.stream_id == self._stream_id):
                # A muxer may also leave the number as it was.
                step = (payload.number - latest.number) % 256 if latest else 0
                if latest and step not in (0, latest.frames):
                    return True
                latest = payload
        return at_end and latest is not None and not latest.frames


def _payloads(packet: bytes, size: int) -> Iterator[_Payload]:
    """Raises `ValueError` if the packet is malformed."""
    fields = io.BytesIO(packet)

    def take(count: int) -> bytes:
        if count < 0 or len(data := fields.read(count)) < count:
            raise ValueError("a field runs past the packet")
        return data

    def number(length_type: int) -> int:
        return int.from_bytes(take((0, 1, 2, 4)[length_type & 3]), "little")

    if (flags := number(1)) & 0x80:  # Error correction data comes first.
        take(flags & 15)
        flags = number(1)
    properties = number(1)
    if len(packet) < size or properties >> 6 != 1:  # Stream Number Length Type is always 1.
        raise ValueError("not a packet")
    length, _, padding = number(flags >> 5) or size, number(flags >> 1), number(flags >> 3)
    take(6)  # Send Time and Duration
    payload_flags = number(1) if flags & 1 else 1
    for _ in range(payload_flags & 63):
        stream_id, counter = number(1) & 127, number(properties >> 4)
        offset = number(properties >> 2)  # Offset Into Media Object
        replicated = take(number(properties))
        data = take(number(payload_flags >> 6) if flags & 1 else length - padding - fields.tell())
        if not stream_id:
            raise ValueError("not a payload")
        if len(replicated) == 1:
            yield _Payload(stream_id, counter, _count_compressed(data))
        else:
            frame_size = int.from_bytes(replicated[:4], "little")
            yield _Payload(stream_id, counter, int(offset + len(data) >= frame_size))


def _count_compressed(data: bytes) -> int:
    """A compressed payload holds several small frames, each after a byte with its length."""
    count = position = 0
    while position < len(data):
        count, position = count + 1, position + 1 + data[position]
    return count
