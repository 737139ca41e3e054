"""Prepared data as its source changes: nothing stale, and nothing done twice."""

import errno
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from build_helpers import LABELS, contents, rewrite_unseen, tfds_contents
from helpers import numbered_frames, write_video
from PIL import Image

from ssst_datasets import source_cache
from ssst_datasets.folder import Folder
from ssst_jax.data.builds.manifest import Entry, Manifest
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.data.config import DataConfig
from ssst_jax.data.operation import Task
from ssst_jax.data.sources import listing as source_files
from ssst_jax.runtime.errors import UserError
from ssst_jax.workflows.prepare import prepare


def test_touching_moving_and_zipping_a_source_make_nothing_new(place, tmp_path):
    for path in place.source.iterdir():
        path.touch()
        path.chmod(0o600)
    moved = place.source.rename(tmp_path / "moved")
    for source in (moved, Path(shutil.make_archive(tmp_path / "zipped", "zip", moved))):
        place.hashed.clear()
        assert place.prepare(source).folder == place.prepare(source).folder == place.build
        assert (place.decoded, place.hashed) == ([], ["a", "b"])  # Each was read once.


def test_a_file_that_was_just_written_is_hashed_again(place, monkeypatch):
    monkeypatch.setattr(source_files, "FILE_TIME_STEP", float("inf"))
    place.prepare(), place.prepare()
    assert place.hashed == ["a", "b"] * 2


@pytest.mark.parametrize(
    "labels",
    [LABELS, "start,phase\n0:00,x\n1:10,y", "\ufeffStart;End;Phase\r\n0;69.6;x\r\n69.6;150;y\r\n"],
)
def test_labels_that_mean_the_same_give_the_same_build(place, labels):
    (place.source / "a.csv").unlink()
    (place.source / "a.txt").write_text(labels, encoding="utf-8")
    assert place.prepare().folder == place.build


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("kind", ["video", "images"])
def test_an_edit_that_keeps_size_and_times_is_seen(place, tmp_path, kind, zipped):
    def written(folder, shade):
        frames = [np.full((16, 16, 3), shade if n == 3 else 90, np.uint8) for n in range(6)]
        if kind == "video":
            return write_video(folder / "op.avi", frames, 1, "rawvideo")
        (folder / "op").mkdir(parents=True)
        for number, rgb in enumerate(frames):
            Image.fromarray(rgb).save(folder / f"op/{25 * number}.bmp")
        return folder / "op/75.bmp"

    def shades():
        source = shutil.make_archive(folder, "zip", folder) if zipped else folder
        return [
            round(rgb.mean(), -1) for rgb in place.prepare(Path(source)).operations[0].frames(8)
        ]

    path, edited = written(folder := tmp_path / "own", 90), written(tmp_path / "other", 200)
    assert shades() == shades() == [90] * 6
    assert path.stat().st_size == edited.stat().st_size
    rewrite_unseen(path, edited.read_bytes())
    assert shades() == [90, 90, 90, 200, 90, 90]
    assert place.decoded == ["op", "op"]


def test_a_video_that_changes_while_it_is_decoded_is_not_remembered(place, monkeypatch):
    video = write_video(place.source / "c.mp4", numbered_frames(5), rate=1)
    add = source_cache.SourceCache.add
    with monkeypatch.context() as patch:
        patch.setattr(
            source_cache.SourceCache,
            "add",
            lambda *a: rewrite_unseen(video, video.read_bytes()) or add(*a),
        )
        with pytest.raises(UserError, match=r"c\.mp4 changed while it was read"):
            place.prepare()
    place.prepare()
    assert place.decoded == ["c", "c"]


@pytest.mark.parametrize("links", [True, False])
def test_a_corrected_label_writes_one_shard_and_leaves_the_old_build(place, monkeypatch, links):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links here")

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    corrected, new = place.correct_a_label(), place.prepare()
    files = sorted(Path(new.folder).glob("*.array_record*"))
    shared = [path.samefile(place.build / path.name) for path in files]
    assert shared == [links, False, links, links]
    assert contents(PreparedData(place.build)) == place.expected
    assert tfds_contents(tfds.builder_from_directory(place.build)) == place.expected
    shutil.rmtree(place.build.parent)
    assert contents(new) == place.through_tfds() == corrected
    assert place.decoded == []


def test_a_whole_build_needs_no_frame_cache(place):
    shutil.rmtree(place.root / "frame_cache")
    assert (place.prepare().folder, place.decoded) == (place.build, [])
    assert place.correct_a_label() == contents(place.prepare())
    assert place.decoded == ["a"]


@pytest.mark.parametrize(
    ("recordings", "length", "size"), [(5, 700, 64), (40, 2150, 512), (1000, 2400, 4096)]
)
def test_shards_grow_so_that_their_reader_has_few_files_open(recordings, length, size):
    entries = [Entry(str(n), "train", "", [[0, length]]) for n in range(recordings)]
    (lengths,) = Manifest.plan("folder", Task(("x",), 1), entries).shard_lengths.values()
    assert max(lengths) == min(size, length) and sum(lengths) == recordings * length
    assert len(lengths) <= max(220, recordings)


def test_a_newer_format_is_refused(place):
    path = place.build / "metadata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    with pytest.raises(UserError, match="Upgrade ssst-jax"):
        place.open()


@pytest.fixture
def released(tmp_path):
    """The source and the data folder that commit 96039f9 left."""
    with tarfile.open(Path(__file__).parent / "released/96039f9.tar.xz") as archive:
        wanted = (member for member in archive if member.name.startswith(("./data", "./source")))
        archive.extractall(tmp_path, wanted, filter="data")
    return tmp_path


def test_a_released_build_opens_and_is_prepared_to_the_same_frames(released):
    old = prepare(DataConfig(data_dir=released / "data"))
    assert old.folder.parent.name == "fps1_33fa985bb470"
    expected = tfds_contents(tfds.builder("folder", data_dir=released / "data"))
    assert contents(old) == expected and len(expected) == 4
    assert Folder(data_dir=released / "data").data_path == old.folder
    new = prepare(DataConfig(released / "source", data_dir=released / "data"))
    assert new.folder != old.folder and contents(new) == contents(old)
    assert new.task == old.task
    assert [op.digest for op in new.operations] == [op.digest for op in old.operations]


@pytest.mark.parametrize("column", [0, 1])
def test_damaged_labels_of_a_released_build_are_refused(released, column):
    (path,) = released.glob("data/folder/fps*/*/metadata.json")
    shards_before = [shard.read_bytes() for shard in sorted(path.parent.glob("*.array_record*"))]
    stored = json.loads(path.read_text())
    stored["recordings"][0]["runs"][0][column] += 1  # A phase id, or a length.
    path.write_text(json.dumps(stored))
    prepare(DataConfig(released / "source", data_dir=released / "data"))
    with pytest.raises(UserError, match=r"metadata\.json"):
        contents(PreparedData(path.parent))
    assert shards_before == [s.read_bytes() for s in sorted(path.parent.glob("*.array_record*"))]
