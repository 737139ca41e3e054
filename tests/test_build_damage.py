"""Prepared data after damage, a full disk or a kill: mended or named, and never wrong."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from build_helpers import LABELS, SHARD, contents, rewrite_unseen
from helpers import numbered_frames, write_video

from ssst_datasets.folder import Folder
from ssst_jax.data.builds import shards
from ssst_jax.data.builds.manifest import Manifest
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.data.config import DataConfig
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.workflows.prepare import prepare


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
        Folder(data_dir=place.root).download_and_prepare()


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
