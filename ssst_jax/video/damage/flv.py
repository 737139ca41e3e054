"""FLV: a chain of tags, each of which gives the distance to the next.

The syntax is that of Adobe's Flash Video File Format Specification 10.1, annex E.
"""

from ssst_jax.video.damage.structure import Structure

_TAG_HEADER, _PREVIOUS_TAG_SIZE = 11, 4  # Bytes.


class Flv(Structure):
    """A pause keeps the chain whole. A hole breaks it, unless it is of whole tags."""

    def has_hole(self, start: int, end: int) -> bool:
        if not start or end == self.size:  # The ends are held to the stated length.
            return False
        position = start
        while position < end:
            data_size = int.from_bytes(self._read(position + 1, 3))
            position += _TAG_HEADER + data_size + _PREVIOUS_TAG_SIZE
        return position != end
