"""Checkpoints on buckets. Orbax works on local copies.

A bucket cannot rename a folder. So a checkpoint's metadata comes last and goes first, and a folder
without it is no checkpoint.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from etils import epath

from ssst_jax.runtime import buckets, files
from ssst_jax.runtime.threads import map_ahead

METADATA = "_CHECKPOINT_METADATA"  # Orbax's own JSON file.


@contextlib.contextmanager
def fetched(path: epath.Path, parts: Collection[str]) -> Iterator[epath.Path]:
    """A local folder that holds these parts of the checkpoint."""
    if not files.on_bucket(path):
        yield path
        return
    names = (n for n in buckets.names_in(path) if "/" not in n or n.partition("/")[0] in parts)
    with files.scratch() as scratch:
        local = scratch / "checkpoint"
        _each(lambda name: _download(path / name, local / name), names)
        yield local


@contextlib.contextmanager
def stored(path: epath.Path) -> Iterator[epath.Path]:
    """A local path to save to, which is or becomes the checkpoint."""
    if not files.on_bucket(path):
        yield path
        return
    with files.scratch() as scratch:
        yield (local := scratch / "checkpoint")
        saved = filter(Path.is_file, Path(local).rglob("*"))
        names = [file.relative_to(local).as_posix() for file in saved]
        delete(path)
        _metadata_last(lambda name: buckets.upload(local / name, path / name), names)


def delete(folder: epath.Path) -> None:
    """Deletes a folder and any checkpoints in it."""
    if not files.on_bucket(folder):
        folder.rmtree()
        return
    for names in reversed(_split(buckets.names_in(folder))):
        _each(lambda name: buckets.delete(folder / name), names)


def move(folder: epath.Path, target: epath.Path) -> None:
    """Renames a folder that holds checkpoints."""
    if not files.on_bucket(folder):
        folder.rename(target)
        return
    names = buckets.names_in(folder)
    _metadata_last(lambda name: buckets.copy(folder / name, target / name), names)
    delete(folder)


def _download(path: epath.Path, local: epath.Path) -> None:
    if ".." not in local.parts:  # An object's name may hold anything.
        local.parent.mkdir(parents=True, exist_ok=True)
        buckets.download(path, local)


def _metadata_last(action: Callable[[str], None], names: list[str]) -> None:
    for group in _split(names):
        _each(action, group)


def _split(names: list[str]) -> tuple[list[str], list[str]]:
    """The arrays and whatever else there is, then the metadata."""
    metadata = [name for name in names if name.endswith(METADATA)]
    return [name for name in names if name not in metadata], metadata


def _each(action: Callable[[str], None], names: Iterable[str]) -> None:
    list(map_ahead(action, names))
