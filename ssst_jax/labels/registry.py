"""The label formats that `prepare` and `score` read."""

import pkgutil
from typing import Protocol

from ssst_jax.labels.annotations import Annotations
from ssst_jax.runtime.errors import UserError

# Formats that share a suffix are tried in this order.
FORMATS = [
    "ssst_jax.labels.formats.table",
]


class Reader(Protocol):
    """What a format's module provides."""

    SUFFIXES: tuple[str, ...]  # In lower case, with the dot.

    def read(self, file: str, content: bytes) -> list[Annotations]:
        """The file's annotations, one per tier. `file` names it in messages."""


def suffixes() -> tuple[str, ...]:
    """The endings of files that may hold labels."""
    return tuple(dict.fromkeys(suffix for reader in _readers() for suffix in reader.SUFFIXES))


def read(file: str, content: bytes, as_prediction: bool = False) -> Annotations:
    """A label file's annotations."""
    for reader in _readers():
        if file.lower().endswith(reader.SUFFIXES) and (tiers := reader.read(file, content)):
            return tiers[0]
    raise UserError(f"{file}: it is in no known label format.")


def _readers() -> list[Reader]:
    return [pkgutil.resolve_name(name) for name in FORMATS]
