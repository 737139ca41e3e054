"""Writes and reads a build's shards: ArrayRecord files of `tf.Example`s, as TFDS stores them."""

import contextlib
import errno
import os
import re
from collections.abc import Iterable, Iterator

import numpy as np
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from etils import epath
from google.protobuf.message import DecodeError
from tensorflow_datasets.proto import tf_example_pb2

from ssst_jax.data.builds.checksums import BLOCK_FRAMES, Damaged, checksum
from ssst_jax.data.builds.manifest import FILENAME, Shard
from ssst_jax.runtime.files import local_copy, replacing


def write(folder: epath.Path, shard: Shard, jpegs: Iterable[bytes]) -> None:
    """Writes the shard whole, or not at all."""
    with replacing(folder / shard.filename) as unfinished:
        try:
            writer = ArrayRecordWriter(os.fspath(unfinished), "group_size:1")
            with contextlib.closing(writer):
                for example in examples(shard, jpegs):
                    writer.write(example)
        except RuntimeError as error:  # ArrayRecord gives the system's errors as text alone.
            code = next((n for n in errno.errorcode if os.strerror(n) in str(error)), errno.EIO)
            raise OSError(code, _reason(error)) from error


def examples(shard: Shard, jpegs: Iterable[bytes]) -> Iterator[bytes]:
    """The shard's records, given its frames."""
    for index, jpeg in zip(shard.samples, jpegs, strict=True):
        example = tf_example_pb2.Example()
        feature = example.features.feature
        feature["image"].bytes_list.value.append(jpeg)
        video, seconds, phase = _annotations(shard, index)
        feature["video"].bytes_list.value.append(video)
        feature["seconds"].float_list.value.append(seconds)
        feature["phase"].int64_list.value.append(phase)
        yield example.SerializeToString(deterministic=True)


def read(path: epath.Path, shard: Shard, first: int = 0) -> Iterator[bytes]:
    """Yields the shard's JPEGs from sample `first` on, each only once it has been checked."""
    with local_copy(path) as local:
        yield from _read(local, path, shard, first)


def _read(local: epath.Path, path: epath.Path, shard: Shard, first: int) -> Iterator[bytes]:
    start = shard.samples.start
    first = max(first, start)
    try:
        reader = ArrayRecordReader(os.fspath(local), "readahead_buffer_size:0,max_parallelism:0")
        with contextlib.closing(reader):  # Closing raises any error in opening.
            if reader.num_records() != len(shard.samples):
                raise Damaged(path)
            for begin in range(first - first % BLOCK_FRAMES, shard.samples.stop, BLOCK_FRAMES):
                block = range(begin, min(begin + BLOCK_FRAMES, shard.samples.stop))
                records = reader.read(block.start - start, block.stop - start)
                yield from _checked_jpegs(path, shard, block, records)[max(0, first - begin) :]
    except (RuntimeError, DecodeError, ValueError, IndexError) as error:
        raise Damaged(path, f"it cannot be read ({_reason(error)})") from error


def is_sound(path: epath.Path, shard: Shard) -> bool:
    """Whether the file holds just the shard's examples. Reads all of it."""
    try:
        for _ in read(path, shard):
            pass
    except Damaged:
        return False
    return True


def _annotations(shard: Shard, index: int) -> tuple[bytes, float, int]:
    """A sample's `video`, `seconds` and `phase`."""
    seconds = float(np.float32(index / shard.fps))
    return shard.entry.name.encode(), seconds, int(shard.entry.labels[index])


def _checked_jpegs(
    path: epath.Path, shard: Shard, block: range, records: list[bytes]
) -> list[bytes]:
    """ArrayRecord checks its own bytes. This finds a whole file that is in another's place."""
    jpegs = []
    for index, record in zip(block, records, strict=True):
        feature = tf_example_pb2.Example.FromString(record).features.feature
        found = (
            feature["video"].bytes_list.value[0],
            feature["seconds"].float_list.value[0],
            feature["phase"].int64_list.value[0],
        )
        if found != _annotations(shard, index):
            raise Damaged(path, f"it does not match the build's {FILENAME}")
        jpegs.append(feature["image"].bytes_list.value[0])
    expected = shard.entry.checksums
    if expected and checksum(jpegs) != expected[block.start // BLOCK_FRAMES]:
        raise Damaged(path, "it holds other frames than were written to it")
    return jpegs


def _reason(error: Exception) -> str:
    """The first clause of ArrayRecord's message, which goes on to give paths and offsets."""
    return re.split(r"[;\n]", str(error))[0] or "not a whole ArrayRecord file"
