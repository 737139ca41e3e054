"""Writes that leave the old file or the new one, never half of either."""

import contextlib
import json
import os
import posixpath
from collections.abc import Iterator

from etils import epath


@contextlib.contextmanager
def replacing(path: epath.PathLike) -> Iterator[epath.Path]:
    """A hidden path to write to, which becomes `path` if the block ends well."""
    path = epath.Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield unfinished
        unfinished.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            unfinished.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise


def write_text(path: epath.PathLike, text: str) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(text.encode())


def json_text(value: object) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def write_json(path: epath.PathLike, value: object) -> None:
    write_text(path, json_text(value))


def children(folder: epath.PathLike) -> list[epath.Path]:
    """A folder's entries, or none if it is absent. epath's `glob` misreads a `[` in its name."""
    folder = epath.Path(folder)
    return list(folder.iterdir()) if folder.is_dir() else []


def on_bucket(path: epath.PathLike) -> bool:
    return "://" in os.fspath(epath.Path(path))


def resolved(path: epath.PathLike) -> epath.Path:
    """An absolute path with no `..`, and links kept. epath's own would make a bucket's local."""
    if not on_bucket(path):
        return epath.Path(path).resolve()
    scheme, key = os.fspath(epath.Path(path)).split("://")
    return epath.Path(f"{scheme}://{posixpath.normpath(key)}")
