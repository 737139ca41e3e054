"""Prepared data under change and damage: nothing stale, nothing wrong, nothing done twice."""

import errno
import importlib.util
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from etils.epath import testing
from helpers import numbered_frames, write_video
from PIL import Image

from ssst_datasets import source_cache
from ssst_datasets.folder import Folder
from ssst_datasets.frame_cache import FrameCache
from ssst_jax.data.builds import shards
from ssst_jax.data.builds.manifest import Entry, Manifest
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.data.config import DataConfig
from ssst_jax.data.operation import Task
from ssst_jax.data.sources import listing as source_files
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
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


def flipped(path):
    content = bytearray(path.read_bytes())
    middle = len(content) // 3 if path.suffix != ".zip" else content.index(b"100.jpg") + 300
    at = 1000 if "array_record" in path.name else middle  # The rest may be padding.
    content[at] ^= 1
    return bytes(content)


DAMAGE = {
    "flipped": lambda path: path.write_bytes(flipped(path)),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: path.write_bytes(b""),
    "replaced": lambda path: path.write_text("[1]"),
    "deleted": Path.unlink,
}


def rot(path):
    """Damage that neither the size nor the modification time shows."""
    rewrite_unseen(path, flipped(path))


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


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "name",
    [SHARD, "metadata.json", "dataset_info.json", "features.json", "../../.config/metadata.json"],
)
def test_prepare_mends_a_build(place, name, damage):
    (place.build / "notes.txt").write_text("mine")
    DAMAGE[damage](place.build / name)
    assert place.prepare().folder == place.build
    assert place.through_tfds() == contents(place.open()) == place.expected
    assert (place.decoded, (place.build / "notes.txt").read_text()) == ([], "mine")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_again(place, damage):
    DAMAGE[damage](place.cached_frames())
    assert place.correct_a_label() == contents(place.prepare())
    assert place.decoded == ["a"]
    for path in place.root.glob("source_cache/*/*.json"):
        DAMAGE[damage](path)
    assert place.correct_a_label() == contents(place.prepare())


def test_damage_is_not_passed_on_to_the_next_build(place):
    DAMAGE["flipped"](place.build / "folder-train.array_record-00000-of-00004")
    corrected = place.correct_a_label()
    place.prepare()
    assert place.through_tfds() == corrected


@pytest.mark.parametrize("cache_too", [False, True])
def test_damage_that_only_reading_finds_is_mended(place, cache_too):
    rot(place.build / SHARD)
    if cache_too:
        rot(place.cached_frames())
    assert contents(place.prepare() if cache_too else place.open()) == place.expected
    assert place.through_tfds() == place.expected
    assert place.decoded == ["a"] * cache_too


def test_the_remedy_for_a_shard_works_on_an_older_build_too(place):
    place.correct_a_label()
    place.prepare()
    rot(place.build / SHARD)
    shutil.rmtree(place.root / "frame_cache")
    with pytest.raises(UserError, match=f"{SHARD}: it cannot be read.*again with --source"):
        contents(PreparedData(place.build))
    place.prepare()
    assert contents(PreparedData(place.build)) == place.expected


def test_reading_goes_on_from_the_frame_where_it_met_damage(tmp_path, original, monkeypatch):
    monkeypatch.setattr("ssst_jax.data.builds.manifest._MOST_SHARDS", 2)
    data = prepare(DataConfig(original[0] / "in", data_dir=tmp_path))
    shard = next(data.folder.glob("*-00000-of-00002"))
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    stored = Manifest.load(data.folder).shards[0]
    assert next(shards.read(shard, stored)) and not shards.is_sound(shard, stored)
    assert contents(data) == original[1]


@pytest.mark.parametrize("change", ["labels", "frames", "position"])
def test_a_whole_shard_in_the_wrong_place_is_refused(place, tmp_path, change):
    if change == "labels":
        place.correct_a_label()
    elif change == "frames":
        write_video(place.source / "a.mp4", numbered_frames(150, first=1), rate=1)
    name = SHARD.replace("00001", "00000") if change == "position" else SHARD
    copied = shutil.copytree(place.build, tmp_path / "far/away/from/here")
    shutil.copyfile(place.prepare().folder / name, copied / SHARD)
    with pytest.raises(UserError, match=SHARD):
        contents(PreparedData(copied))


@pytest.mark.parametrize("damage", ["flipped", "cut", "replaced"])
@pytest.mark.parametrize("name", ["folder/fps*/*/metadata.json", "folder/.config/metadata.json"])
def test_with_no_source_a_damaged_record_is_named(place, name, damage):
    DAMAGE[damage](path := next(place.root.glob(name)))
    with pytest.raises(UserError, match=f"{path}: .*--source"):
        place.open()


def test_a_label_that_changed_on_disk_is_not_believed(place):
    path = place.build / "metadata.json"
    path.write_text(path.read_text().replace("[0, 70]", "[1, 70]"))
    with pytest.raises(UserError, match=r"metadata\.json: it is damaged"):
        place.open()


def test_damage_that_only_tfds_minds_is_named(place, capsys):
    DAMAGE["cut"](place.build / "dataset_info.json")
    assert contents(place.open()) == place.expected
    assert "dataset_info.json: it is damaged" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"dataset_info\.json: it is damaged"):
        Folder(data_dir=place.root)


@pytest.mark.parametrize("stage", ["decoding", "shards"])
def test_a_full_disk_gets_a_message_and_loses_nothing(place, ssst, stage):
    expected = place.correct_a_label()
    if stage == "decoding":
        place.cached_frames().unlink()
    before = set(place.root.glob("fr*/*")), set(place.root.glob("folder/**/*"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        message = ssst("prepare", "--source", place.source, "--data_dir", place.root, fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(place.root) in message and "File too large. Make room" in message
    assert before == (set(place.root.glob("fr*/*")), set(place.root.glob("folder/**/*")))
    assert contents(place.open()) == place.expected
    assert contents(place.prepare()) == expected


def test_a_build_that_a_kill_left_unfinished_is_cleared(place):
    place.correct_a_label()
    code = (
        "import os, sys; from ssst_jax.data.builds import shards;"
        "from ssst_jax.cli.main import run;"
        "shards._annotations = lambda *_: os.kill(os.getpid(), 9); run(sys.argv[1:])"
    )
    flags = ["prepare", "--source", place.source, "--data_dir", place.root]
    assert subprocess.run([sys.executable, "-c", code, *flags]).returncode == -signal.SIGKILL
    (place.source / "a.csv").write_text(LABELS)
    with locks.exclusive(place.root / "frame_cache"):  # As if it were still running.
        place.prepare()
        assert list(place.root.glob("folder/*/incomplete.*/*.array_record*"))
    place.prepare()
    assert list(place.root.glob("folder/fps*")) == [place.build.parent]


def test_only_our_own_leftovers_are_cleared(place):
    staged = "folder/fps1_0123456789ab/incomplete.A1B2C3_1.0.0"
    ours = [f"{staged}/{SHARD}", "frame_cache/tmpa1b2c3d4.tmp/frames.zip"]
    theirs = [
        f"{staged}/notes.txt",
        f"folder/mine/incomplete.A1B2C3_1.0.0/{SHARD}",
        f"mnist/fps1_0123456789ab/incomplete.A1B2C3_1.0.0/{SHARD}",
        "frame_cache/mine.tmp/frames.zip",
        "frame_cache/notes.tmp",
    ]
    for name in ours + theirs:
        (place.root / name).parent.mkdir(parents=True, exist_ok=True)
        (place.root / name).touch()
    place.correct_a_label()
    place.prepare()
    assert [name for name in ours + theirs if (place.root / name).exists()] == theirs
    assert not (place.root / ours[1]).parent.exists()


def test_another_programs_data_set_keeps_its_default(place):
    place.build.parent.rename(place.root / "folder/theirs")
    pointer = place.root / "folder/.config/metadata.json"
    pointer.write_text(text := '{"default_config_name": "theirs"}')
    with pytest.raises(UserError, match="ssst did not prepare"):
        place.prepare()
    assert pointer.read_text() == text


@pytest.mark.skipif(
    bool(importlib.util.find_spec("tensorflow")), reason="epath would bypass the mock"
)
@pytest.mark.parametrize("whole_folder", [True, False])
def test_a_build_on_a_bucket_keeps_its_address(place, whole_folder):
    def locally(original, path, *rest):
        inside = os.fspath(path).removeprefix("gs://bucket")
        assert inside != os.fspath(path), f"{path} is outside the bucket"
        return original(f"{place.root if whole_folder else place.build}{inside}", *rest)

    with testing.mock_epath(exists=locally, open=locally):
        data = prepare(DataConfig(data_dir="gs://bucket"))
    inside = f"/{place.build.relative_to(place.root)}" if whole_folder else ""
    assert str(data.folder) == f"gs://bucket{inside}"
    assert data.operations[0].feature_cache == "gs://bucket/feature_cache"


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
