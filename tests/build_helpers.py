"""A small prepared source, for the tests of builds. `conftest.py` offers its fixtures."""

import os
import shutil

import pytest
import tensorflow_datasets as tfds
from helpers import numbered_frames, write_video

from ssst_datasets import source_cache
from ssst_datasets.frame_cache import FrameCache
from ssst_jax.data.config import DataConfig
from ssst_jax.data.sources import listing as source_files
from ssst_jax.workflows.prepare import prepare

LABELS = "start,end,phase\n0,70,x\n70,150,y\n"
SHARD = "folder-train.array_record-00001-of-00004"  # Samples 64 to 127 of `a`.


def contents(data):
    return {op.name: (op.labels.tolist(), list(op.jpegs())) for op in data.operations}


def tfds_contents(builder):
    """The same, read by TFDS alone."""
    found = {}
    for example in builder.as_data_source("train", decoders={"image": tfds.decode.SkipDecoding()}):
        labels, jpegs = found.setdefault(example["video"].decode(), ([], []))
        assert example["seconds"] == len(labels)
        labels.append(example["phase"])
        jpegs.append(example["image"])
    return found


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A source with three shards of `a` and one of `b`, its data folder, and their contents."""
    folder = tmp_path_factory.mktemp("original")
    for name, count, first in (("a", 150, 0), ("b", 10, 500)):
        write_video(folder / f"in/{name}.mp4", numbered_frames(count, first), rate=1)
    (folder / "in/a.csv").write_text(LABELS)
    return folder, contents(prepare(DataConfig(folder / "in", data_dir=folder / "d")))


class Place:
    """A copy of `original`, which notes what is decoded and hashed from then on."""

    def __init__(self, folder, expected):
        self.source, self.root, self.expected = folder / "in", folder / "d", expected
        (self.build,) = self.root.glob("folder/fps*/1.0.0")
        self.decoded, self.hashed = [], []

    def prepare(self, source=None):
        return prepare(DataConfig(source or self.source, data_dir=self.root))

    def open(self):
        return prepare(DataConfig(data_dir=self.root))

    def through_tfds(self):
        return tfds_contents(tfds.builder("folder", data_dir=self.root))

    def correct_a_label(self):
        (self.source / "a.csv").write_text(LABELS.replace("70", "75"))
        return self.expected | {"a": ([0] * 75 + [1] * 75, self.expected["a"][1])}

    def cached_frames(self):
        return max(self.root.glob("frame_cache/*.zip"), key=lambda path: path.stat().st_size)


@pytest.fixture
def place(original, tmp_path, monkeypatch):
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    place = Place(tmp_path, original[1])
    store, digest = FrameCache._store, source_cache._hash
    monkeypatch.setattr(source_files, "FILE_TIME_STEP", 0)
    monkeypatch.setattr(
        FrameCache, "_store", lambda s, r, *a: place.decoded.append(r.name) or store(s, r, *a)
    )
    monkeypatch.setattr(
        source_cache, "_hash", lambda r, *a: place.hashed.append(r.name) or digest(r, *a)
    )
    return place


def rewrite_unseen(path, content):
    """Changes a file in place, and sets its times back."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # File times advance in steps.
        path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
