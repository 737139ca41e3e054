"""Files on a disk or a bucket. A write leaves the old file or the new one, never half of either."""

import contextlib
import json
import os
import posixpath
import secrets
import tempfile
from collections.abc import Iterator

from etils import epath

from ssst_jax.runtime import buckets


def located(path: epath.PathLike) -> epath.Path:
    """A path that a user gave. If it is on a bucket, that has answered."""
    path = epath.Path(path).expanduser()
    if os.fspath(path).startswith("gs://"):
        buckets.check(os.fspath(path := resolved(path)))
    return path


@contextlib.contextmanager
def replacing(path: epath.PathLike) -> Iterator[epath.Path]:
    """A hidden, local path to write to, which becomes `path` if the block ends well."""
    path = epath.Path(path)
    if on_bucket(path):
        with scratch() as folder:
            yield folder / path.name
            buckets.upload(folder / path.name, path)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not the process's id, which other hosts of a shared disk may have too.
    unfinished = path.with_name(f".{path.name}.{secrets.randbelow(10**7)}.tmp")
    try:
        yield unfinished
        unfinished.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            unfinished.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise


@contextlib.contextmanager
def local_copy(path: epath.Path) -> Iterator[epath.Path]:
    """The file itself, unless it is on a bucket. An absent file has an absent copy."""
    if not on_bucket(path):
        yield path
        return
    with scratch() as folder:
        with contextlib.suppress(FileNotFoundError):
            buckets.download(path, folder / path.name)
        yield folder / path.name


@contextlib.contextmanager
def scratch() -> Iterator[epath.Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield epath.Path(folder)


def read_bytes(path: epath.PathLike) -> bytes:
    return buckets.read(path) if on_bucket(path) else epath.Path(path).read_bytes()


def write_text(path: epath.PathLike, text: str) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(text.encode())


def json_text(value: object) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def write_json(path: epath.PathLike, value: object) -> None:
    write_text(path, json_text(value))


def delete(path: epath.Path) -> None:
    """Deletes a file, if it is there."""
    if on_bucket(path):
        buckets.delete(path)
    else:
        path.unlink(missing_ok=True)


def move(path: epath.Path, target: epath.Path) -> None:
    """Moves a file, into a folder that need not exist."""
    if on_bucket(path):
        buckets.copy(path, target)
        buckets.delete(path)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)


def children(folder: epath.PathLike) -> list[epath.Path]:
    """A folder's entries, or none if it is absent. epath's `glob` misreads a `[` in its name."""
    folder = epath.Path(folder)
    if not on_bucket(folder):
        return list(folder.iterdir()) if folder.is_dir() else []
    # There, `is_dir` says no when the bucket does not answer.
    with buckets.reaching(folder), contextlib.suppress(FileNotFoundError):
        return list(folder.iterdir()) if folder.stat().is_directory else []
    return []


def on_bucket(path: epath.PathLike) -> bool:
    return "://" in os.fspath(epath.Path(path))


def resolved(path: epath.PathLike) -> epath.Path:
    """An absolute path with no `..`, and links kept. epath's own would make a bucket's local.

    A bucket is its own parent, as `/` is. Above it lie other people's buckets.
    """
    if not on_bucket(path):
        return epath.Path(path).resolve()
    scheme, address = os.fspath(epath.Path(path)).split("://")
    bucket, _, key = address.partition("/")
    return epath.Path(f"{scheme}://{bucket}{posixpath.normpath(f'/{key}')}")
