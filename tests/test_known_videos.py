"""`predict` shares the caches of `train`."""

import collections
import os
import shutil
import types
from pathlib import Path

import numpy as np
import pytest
from helpers import SCRIPTS, TASK, write_operation

import ssst_jax
from ssst_jax.data.sources.player import Player
from ssst_jax.data.sources.recordings import video_at
from ssst_jax.encoders import feature_cache
from ssst_jax.encoders.runner import Runner
from ssst_jax.prediction.samples import Samples


@pytest.fixture
def work(monkeypatch):
    """Counts decodings, and runs of an encoder or of its branches."""
    counts = collections.Counter()

    def count(owner, method, name):
        real = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda *a: counts.update([name]) or real(*a))

    count(Player, "displayed", "decode")
    count(Runner, "each", "encode")
    count(Runner, "each_from_trunk", "branches")
    return counts


@pytest.fixture(scope="module")
def recognizer(tuned):
    return ssst_jax.load(tuned)


@pytest.fixture
def video(tmp_path):
    """One that no other test has prepared."""
    write_operation(tmp_path / "new.mp4", 31, labelled=False, script=SCRIPTS["c"])
    return tmp_path / "new.mp4"


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def jpegs_of(video, data_dir):
    with Samples(video_at(video), TASK, data_dir) as samples:
        return list(samples.jpegs)


def test_a_second_run_does_no_work_and_writes_the_same_bytes(ssst, tuned, video, tmp_path, work):
    def predict(run, *flags):
        work.clear()
        out = tmp_path / run / "out"
        ssst("predict", "--model", tuned, "--out", out, "--challenge", *flags, video)
        return contents(out)

    plain, flag = predict("plain"), f"--data_dir={tmp_path / 'd'}"
    assert predict("first", flag) == plain
    assert work == {"decode": 1, "encode": 1, "branches": 1}
    assert predict("second", flag) == plain
    assert not work


def test_what_training_cached_is_used_and_nothing_is_added(recognizer, source, video, work):
    root = Path(os.environ["TFDS_DATA_DIR"])
    before, copy = contents(root), shutil.copy(source / "c.mp4", video.with_name("copy.mp4"))
    cached = recognizer.predict(copy).probabilities
    assert not work
    recognizer.predict(video)
    assert contents(root) == before
    assert np.array_equal(cached, recognizer.predict(copy, data_dir=video.parent).probabilities)


def test_a_new_model_runs_only_its_branches(recognizer, trained_dinov2, video, tmp_path, work):
    expected = recognizer.predict(video, data_dir=tmp_path).probabilities
    (own,) = tmp_path.glob(f"feature_cache/v1_{recognizer._frozen.checksum:08x}*")
    shutil.rmtree(own)
    work.clear()
    assert np.array_equal(recognizer.predict(video, data_dir=tmp_path).probabilities, expected)
    ssst_jax.load(trained_dinov2).embed(video, tmp_path)
    assert work == {"branches": 1}


def test_training_uses_the_frames_that_prediction_kept(prepared, folder, source, tmp_path, work):
    jpegs = jpegs_of(shutil.copy(source / "c.mp4", folder / "c.mp4"), tmp_path / "d")
    assert list(prepared().operations[0].jpegs()) == jpegs
    assert work == {"decode": 1}


def test_a_changed_video_is_decoded_again(video, tmp_path):
    content, tail = video.read_bytes(), b"\0\0\0\x08free"
    write_operation(other := tmp_path / "other.mp4", 32, labelled=False, script=SCRIPTS["c"])
    size, times = 2 * len(content), (0, 0)
    video.write_bytes((content + tail).ljust(size, b"\0"))
    os.utime(video, times)
    first, listed = jpegs_of(video, tmp_path), video_at(video)
    video.write_bytes((other.read_bytes() + tail).ljust(size, b"\0"))
    os.utime(video, times)
    assert jpegs_of(video, tmp_path) == jpegs_of(other, None) != first
    with Samples(listed, TASK, tmp_path) as samples:
        assert samples.digest is None


def test_damaged_caches_are_made_again(recognizer, video, tmp_path, work):
    expected = recognizer.predict(video, data_dir=tmp_path).probabilities
    for path in [*tmp_path.glob("frame_cache/*"), *tmp_path.glob("feature_cache/*/*")]:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    for _ in range(2):
        assert np.array_equal(recognizer.predict(video, data_dir=tmp_path).probabilities, expected)
    assert work == {"decode": 2, "encode": 2, "branches": 2}


def test_a_folder_that_cannot_be_written_costs_only_a_note(recognizer, video, capsys):
    assert len(recognizer.predict(video, data_dir=video / "below").ids) == 72
    assert "frames cannot be kept there" in capsys.readouterr().err


def test_tokens_leave_half_of_a_disk_free(recognizer, tmp_path, monkeypatch, capsys):
    trunk = recognizer._frozen.trunk
    rows = np.ones((100, trunk.encoder.token_values + 8), np.float16)

    def usage(_):
        taken = sum(map(len, contents(tmp_path).values()))
        return types.SimpleNamespace(free=5 * rows.nbytes - taken)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    for digest in "abcd":
        feature_cache.keep(
            trunk, types.SimpleNamespace(digest=digest, feature_cache=tmp_path), rows
        )
    assert sorted(len(list(each.iterdir())) for each in tmp_path.iterdir()) == [2, 4]
    assert capsys.readouterr().err.count("over half of the disk's room") == 1
