"""What a container's own bytes say of damage."""

import os
from typing import IO

_DISK_BLOCK, _LARGEST_BLOCK = 512, 1 << 16


class Structure:
    """A container that says nothing. Subclasses read those that do."""

    def __init__(self, file: IO[bytes], stream_id: int) -> None:
        """`stream_id` is the container's number for the video stream."""
        self._file, self._stream_id = file, stream_id
        self.size = file.seek(0, os.SEEK_END)

    def broken_at(self) -> int | None:
        """The byte at which the headers alone show a loss. It is `size` for an early end."""
        return None

    def has_hole(self, start: int, end: int) -> bool:
        """Whether data is lost between two packets' positions, or from byte 0, or up to `size`.

        It is asked only at the two ends and where time skips, so most of a file is never parsed.
        """
        return False

    def promised_seconds(self) -> float:
        """A length that the container states and FFmpeg does not report, or else 0."""
        return 0.0

    def _is_trailer(self, start: int) -> bool:
        """Whether the bytes from `start` on are few: recorders may fill a last block."""
        filled = min(_LARGEST_BLOCK, self.size // 20) if self.size % _DISK_BLOCK == 0 else 0
        return self.size - start <= max(_DISK_BLOCK, filled)

    def _read(self, position: int, count: int) -> bytes:
        self._file.seek(position)
        return self._file.read(count)
