"""The label formats that `prepare` and `score` read."""

import importlib
from collections.abc import Sequence
from pathlib import PurePath
from typing import Protocol, cast

from ssst_jax.labels import tiers
from ssst_jax.labels.annotations import Annotations
from ssst_jax.runtime.errors import UserError

# Formats that share a suffix are tried in this order. Tables come last, as they take any text.
FORMATS = [
    "ssst_jax.labels.formats.multibypass",
    "ssst_jax.labels.formats.label_studio",
    "ssst_jax.labels.formats.cvat",
    "ssst_jax.labels.formats.elan",
    "ssst_jax.labels.formats.anvil",
    "ssst_jax.labels.formats.table",
]
# What parsers raise, and what a reader does that meets a value of the wrong kind.
_DAMAGE = (
    *(SyntaxError, RecursionError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
)


class Reader(Protocol):
    """What a format's module provides."""

    SUFFIXES: tuple[str, ...]  # In lower case, with the dot.

    def read(self, file: str, content: bytes) -> list[Annotations]:
        """Each of the file's tiers, or none if it is in another format. `file` is its name.

        A parser's own exception is reported as a damaged file. A UserError can say more.
        """


def suffixes() -> tuple[str, ...]:
    """The endings of files that may hold labels."""
    return tuple(dict.fromkeys(suffix for reader in _readers() for suffix in reader.SUFFIXES))


def read(
    file: str, content: bytes, as_prediction: bool = False, tier: str | None = None
) -> Annotations:
    """The labels in one video's file. Of one that holds a prediction beside the truth, either."""
    return choose(file, read_tiers(file, content), PurePath(file).stem, as_prediction, tier)


def choose(
    file: str, found: Sequence[Annotations], video: str, as_prediction: bool, tier: str | None
) -> Annotations:
    """The one of a file's tiers that counts for a video."""
    if not found:
        raise UserError(
            f"{file}: it holds no labels in a known format. Convert it, or move it out."
        )
    return tiers.choose(file, tiers.of_video(file, found, video), as_prediction, tier)


def read_tiers(file: str, content: bytes) -> list[Annotations]:
    """Every tier of every video, unchecked. Empty for XML or JSON of another kind."""
    for reader in _readers():
        try:
            if file.lower().endswith(reader.SUFFIXES) and (found := reader.read(file, content)):
                return found
        except _DAMAGE as error:
            cause = f"{type(error).__name__}: {error!s:.200}"
            raise UserError(f"{file}: it is damaged ({cause}). Export it again.") from error
    return []


def _readers() -> list[Reader]:
    return [cast(Reader, importlib.import_module(name)) for name in FORMATS]
