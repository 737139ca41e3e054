"""MPEG program streams: a chain of headers, each of which gives the distance to the next.

The syntax is that of ISO/IEC 13818-1, section 2.5.3, and of ISO/IEC 11172-1.
"""

import re

from ssst_jax.video.damage.structure import Structure

_HEADER = re.compile(rb"\x00\x00\x01[\xb9-\xff]")
_END, _PACK = 0xB9, 0xBA
_FILLER_BYTES = 64  # Video CDs and some cameras put a few bytes of their own between packs.
_CD_SECTOR = 2324  # Video CDs also keep their bit rate with whole sectors of zeros.
_SEARCH_BYTES = 1 << 16


class ProgramStream(Structure):
    """A pause keeps the chain whole. A hole breaks it, unless it is of whole packs."""

    def has_hole(self, start: int, end: int) -> bool:
        position = start or self._next_header(0)  # A camera's own header may come first.
        while position < end:
            head = self._read(position, 14)
            if not _HEADER.match(head):
                following = self._next_header(position)
                if following == self.size:
                    return self._is_lost(position, following) and not self._is_trailer(position)
                if self._is_lost(position, following):
                    return True
                position = following
            elif head[3] == _END:
                if self._next_header(position + 4) == self.size:
                    return False
                position += 4
            elif len(head) < (14 if head[3] == _PACK else 6):
                return True
            elif head[3] == _PACK:
                position += 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12  # MPEG-2 or MPEG-1.
            else:
                position += 6 + int.from_bytes(head[4:6])
        return position > self.size

    def _is_lost(self, start: int, end: int) -> bool:
        """Whether bytes outside the chain stand where packets were."""
        if (end - start) % _CD_SECTOR in (0, 20) and not any(self._read(start, _CD_SECTOR)[:-20]):
            return False
        return end - start > _FILLER_BYTES

    def _next_header(self, position: int) -> int:
        while len(data := self._read(position, _SEARCH_BYTES)) > 3:
            if found := _HEADER.search(data):
                return position + found.start()
            position += len(data) - 3
        return self.size
