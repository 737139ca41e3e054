"""Fragmented MP4: pairs of boxes, `moof` and `mdat`, with a number each and perhaps an index.

Box names and layouts are those of ISO/IEC 14496-12.
"""

import itertools
import statistics
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from ssst_jax.video.damage.structure import Structure


class _Box(NamedTuple):
    kind: bytes
    start: int
    content: int  # Where its header ends.
    end: int


class Fragments(Structure):
    """FFmpeg stops at the first box that it cannot read, and does not count fragments."""

    def __init__(self, file: IO[bytes], stream_id: int) -> None:
        super().__init__(file, stream_id)
        # A plain MP4 lists every frame, so FFmpeg notices a missing one.
        self._top = list(self._boxes(0, self.size)) if self._find(b"moov", b"mvex") else []
        self._fragments = [box for box in self._top if box.kind == b"moof"]

    def broken_at(self) -> int | None:
        if not self._top:
            return None
        faults = *self._breaks(), *self._skipped_numbers(), *self._index_faults()
        malformed = (box.start for box in self._fragments if not self._is_well_formed(box))
        return min((*faults, *malformed), default=None)

    def promised_seconds(self) -> float:
        movie, extension = self._find(b"moov", b"mvhd"), self._find(b"moov", b"mvex", b"mehd")
        # An index at the end shows that nothing is cut off, and the length may be a guess.
        if not movie or not extension or self._top[-1].kind == b"mfra":
            return 0.0
        scale = self._number(movie.content + 4 + 2 * self._width(movie), 4)
        return self._number(extension.content + 4, self._width(extension)) / scale if scale else 0.0

    def _breaks(self) -> Iterator[int]:
        """Where the chain of boxes stops short of the file's end, or runs past it."""
        last = self._top[-1]
        rest = self.size - last.end
        if last.kind == b"moof" or (rest < 0 and last.kind != b"mfra"):
            yield self.size if last.kind == b"mdat" else last.start
        elif rest > 0 and last.kind != b"mfra":
            is_padding = self._is_trailer(last.end) and not any(self._read(last.end, rest))
            if not is_padding:
                yield last.end

    def _is_well_formed(self, box: _Box) -> bool:
        """Whether its children fill it exactly, and those of each track's fragment too."""
        children = list(self._boxes(box.content, box.end))
        filled = children[-1].end if children else box.content
        tracks = (child for child in children if box.kind == b"moof" and child.kind == b"traf")
        return filled == box.end and all(map(self._is_well_formed, tracks))

    def _skipped_numbers(self) -> Iterator[int]:
        """The fragments that follow a missing one. Only most muxers count in steps of 1."""
        fragments = self._fragments
        # `mfhd` comes first, and holds its size, name, version and then the sequence_number.
        numbers = [self._number(box.content + 12, 4) for box in fragments]
        steps = [later - earlier for earlier, later in itertools.pairwise(numbers)]
        if statistics.median_low([1, *steps]) == 1:
            yield from (b.start for b, step in zip(fragments[1:], steps, strict=True) if step > 1)

    def _index_faults(self) -> Iterator[int]:
        """The file's end, if an index lists more than the file holds."""
        fragments = len(self._fragments)
        for box in self._top:
            if box.kind == b"sidx" and self._indexed_end(box) > self.size:
                yield self.size
            if box.kind == b"mfra" and box.end <= self.size:
                tracks = (b for b in self._boxes(box.content, box.end) if b.kind == b"tfra")
                if len({*itertools.chain(*map(self._indexed_fragments, tracks))}) > fragments:
                    yield self.size

    def _indexed_end(self, sidx: _Box) -> int:
        width = self._width(sidx)
        position = sidx.content + 12 + width  # first_offset
        references = self._read(position + width + 4, 12 * self._number(position + width + 2, 2))
        sizes = struct.iter_unpack(">I8x", references[: len(references) // 12 * 12])
        return sidx.end + self._number(position, width) + sum(size % 2**31 for (size,) in sizes)

    def _indexed_fragments(self, tfra: _Box) -> Iterator[int]:
        """The moof_offset of each entry: after a time, and before three numbers of set sizes."""
        width, sizes = self._width(tfra), self._number(tfra.content + 11, 1)
        step = 2 * width + sum((sizes >> shift & 3) + 1 for shift in (0, 2, 4))
        for position in range(tfra.content + 16, min(tfra.end, self.size) - step + 1, step):
            yield self._number(position + width, width)

    def _boxes(self, position: int, end: int) -> Iterator[_Box]:
        """The boxes from `position` on, as far as they can be read."""
        while position + 8 <= min(end, self.size):
            size, kind = struct.unpack(">I4s", self._read(position, 8))
            content = position + (16 if size == 1 else 8)
            size = self._number(position + 8, 8) if size == 1 else size or end - position
            if position + size < content or not all(32 <= letter < 127 for letter in kind):
                return
            yield _Box(kind, position, content, position + size)
            position += size

    def _find(self, *path: bytes) -> _Box | None:
        box: _Box | None = _Box(b"", 0, 0, self.size)
        for kind in path:
            children = self._boxes(box.content, box.end) if box else ()
            box = next((child for child in children if child.kind == kind), None)
        return box

    def _width(self, box: _Box) -> int:
        """The bytes in each of its times and offsets, which its version sets."""
        return 8 if self._number(box.content, 1) else 4

    def _number(self, position: int, width: int) -> int:
        return int.from_bytes(self._read(position, width))
