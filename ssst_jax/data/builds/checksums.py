"""How damage to prepared data is noticed."""

import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from etils import epath

from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import read_bytes, write_text

BLOCK_FRAMES = 64  # A recording has a checksum for each block of this many frames.


class Damaged(UserError):
    """A file of prepared data is missing, or does not hold what was written to it."""

    def __init__(self, path: epath.PathLike, fault: str = "it is damaged") -> None:
        super().__init__(f"{path}: {fault}. Prepare the data again with --source.")


def checksum(parts: Iterable[bytes], crc: int = 0) -> int:
    """`crc` is the checksum of any parts before these."""
    for part in parts:
        crc = zlib.crc32(part, crc)
    return crc


def write_checked(path: epath.PathLike, fields: Mapping[str, Any]) -> None:
    """Writes a JSON object, with a checksum of its fields among them."""
    write_text(path, json.dumps({**fields, "checksum": _json_checksum(fields)}))


def read_checked(path: epath.PathLike) -> dict[str, Any]:
    """The fields that `write_checked` was given."""
    return verified(path, read_object(path))


def read_object(path: epath.PathLike) -> dict[str, Any]:
    """The JSON object in a file."""
    try:
        fields = json.loads(read_bytes(path))
    except FileNotFoundError as error:
        raise Damaged(path, "it is missing") from error
    except (ValueError, RecursionError) as error:
        raise Damaged(path) from error
    if not isinstance(fields, dict):
        raise Damaged(path)
    return fields


def verified(path: epath.PathLike, stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored object's fields, less the checksum that they match."""
    fields = dict(stored)
    if fields.pop("checksum", None) != _json_checksum(fields):
        raise Damaged(path)
    return fields


def _json_checksum(fields: Mapping[str, Any]) -> int:
    return checksum([json.dumps(fields, sort_keys=True).encode()])
