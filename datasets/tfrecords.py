"""Copies a build into TFRecord files, which are what `tf.data` reads. It needs no TensorFlow."""

import shutil
import struct
from collections.abc import Callable, Iterable
from pathlib import Path

import google_crc32c
from etils import epath

from ssst_datasets.builds import link_or_copy
from ssst_jax.data.builds import shards
from ssst_jax.data.builds.data_dir import TFRECORD_MARK
from ssst_jax.data.builds.manifest import Manifest
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import on_bucket
from ssst_jax.runtime.progress import progress


def copy_folder(build: epath.Path) -> epath.Path:
    """Where a build's copy lies: under a config of its own, since a build never changes."""
    return build.parent.with_name(build.parent.name + TFRECORD_MARK) / build.name


def is_copied(build: epath.Path) -> bool:
    folder = copy_folder(build)
    names = ["dataset_info.json", *(_filename(s.filename) for s in Manifest.load(build).shards)]
    return all((folder / name).exists() for name in names)


def copy(build: epath.Path, write_info: Callable[[Path, Manifest], None]) -> None:
    """Writes the copy, whole or not at all, unless it is there. It links to the build's shards."""
    if is_copied(build):
        return
    if on_bucket(build):
        raise UserError(f"{build}: write its TFRecords in a local data_dir, and copy that here.")
    folder, manifest, data = Path(copy_folder(build)), Manifest.load(build), PreparedData(build)
    staged = folder.with_name(f"incomplete_{folder.name}")
    with locks.exclusive(folder.parent, wait=True):
        if is_copied(build):
            return
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            for shard in progress("tfrecord", "shard", iterable=manifest.shards, delay=2):
                examples = shards.examples(shard, data.shard_jpegs(shard))
                _write(staged / _filename(shard.filename), examples)
                link_or_copy(Path(build / shard.filename), staged / shard.filename)
            write_info(staged, manifest)
            shutil.rmtree(folder, ignore_errors=True)
            staged.rename(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def _filename(shard_filename: str) -> str:
    return shard_filename.replace(".array_record-", ".tfrecord-")


def _write(path: Path, records: Iterable[bytes]) -> None:
    """A record is its length and then its content, each followed by a masked CRC-32C."""
    with path.open("wb") as file:
        for record in records:
            for part in (struct.pack("<Q", len(record)), record):
                crc = google_crc32c.value(part)
                masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
                file.writelines([part, struct.pack("<I", masked)])
