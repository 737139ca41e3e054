"""Google Cloud Storage, through one client: the gcsfs instance that epath uses.

Orbax, ArrayRecord and tensorboardX would each bring a client of their own, and report its failures
just as they report a damaged file. So they get local copies.
"""

import contextlib
import errno
import functools
import os
import traceback
from collections.abc import Iterator
from typing import Any

from ssst_jax.runtime.errors import UserError

type PathLike = str | os.PathLike[str]


class Unreachable(UserError, OSError):
    """A bucket did not answer, or refused. That says nothing about what it holds."""


@contextlib.contextmanager
def reaching(path: PathLike = "a bucket") -> Iterator[None]:
    """Turns the client's errors, which are of many kinds, into one. An absent file is not one."""
    try:
        yield
    except (UserError, FileNotFoundError):
        raise
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}
        if not packages & {"gcsfs", "fsspec"} or getattr(error, "errno", None) == errno.ENOSPC:
            raise
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        unreachable = Unreachable(
            f"Could not reach {path} ({cause}). Check the network, and that your credentials may "
            "use the bucket (`gcloud auth application-default login`). Then run the command again."
        )
        unreachable.strerror = cause
        raise unreachable from error


@functools.cache
def check(address: str) -> None:
    """Refuses an address whose bucket cannot be listed, before anything takes it for empty."""
    bucket, _, key = address.removeprefix("gs://").partition("/")
    if not bucket or set(address) & set("*?[#"):
        raise UserError(f"{address}: write gs://BUCKET/FOLDER, with none of * ? [ # in it.")
    try:
        with reaching(address):
            _client().ls(bucket, prefix=key)
    except FileNotFoundError as error:
        raise UserError(f"{address}: there is no bucket {bucket}. Check its name.") from error


def read(path: PathLike) -> bytes:
    with reaching(path):
        return _client().cat_file(os.fspath(path))


def download(path: PathLike, local: PathLike) -> None:
    with reaching(path):
        _client().get_file(os.fspath(path), os.fspath(local))


def upload(local: PathLike, path: PathLike) -> None:
    """The object appears whole, or not at all."""
    with reaching(path):
        _client().put_file(os.fspath(local), os.fspath(path))


def copy(path: PathLike, target: PathLike) -> None:
    with reaching(path):
        _client().cp_file(os.fspath(path), os.fspath(target))


def delete(path: PathLike) -> None:
    """epath's `unlink` would take the name `case[1].csv` for a pattern, and delete `case1.csv`."""
    with reaching(path), contextlib.suppress(FileNotFoundError):
        _client().rm_file(os.fspath(path))


def names_in(folder: PathLike) -> list[str]:
    """The path within `folder` of every object below it."""
    prefix = os.fspath(folder).removeprefix("gs://").rstrip("/") + "/"
    with reaching(folder):
        found = _client().find(prefix)
    inside = (name.removeprefix(prefix) for name in found if name.startswith(prefix))
    return [name for name in inside if name and not name.endswith("/")]  # Less folders' markers.


@functools.cache
def _client() -> Any:
    """By default it keeps listings for ever, and would never see what another run writes."""
    from etils.epath.backend import fsspec_backend

    client = fsspec_backend.fs("gs://")
    client.dircache.use_listings_cache = False
    client.invalidate_cache()
    return client
