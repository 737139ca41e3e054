"""Labels as a file gives them."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ssst_jax.runtime.errors import UserError

MAX_FILE_BYTES = 64 << 20


def check_size(file: str, size: int) -> None:
    """Refuses a label file that is far larger than any operation's."""
    if size > MAX_FILE_BYTES:
        raise UserError(f"{file}: a label file may hold {MAX_FILE_BYTES >> 20} MB at most.")


@dataclasses.dataclass(frozen=True)
class Annotations:
    """A label file as written, before its names become ids and its frames seconds."""

    file: str
    # Ordered `_SPAN` records. Ends are exclusive, and an empty name means unlabelled.
    spans: np.recarray
    in_frames: bool
    frames: np.ndarray | None = None  # [rows], in a per-frame table.
    step: int = 1  # Frames from one row to the next, in a per-frame table.

    def first_spans(self) -> Iterator[np.record]:
        """The first span of each name, in order."""
        firsts: dict[str, int] = {}
        for index, name in enumerate(self.spans.name):
            firsts.setdefault(name, index)
        return (self.spans[index] for index in firsts.values())
