"""Folders of features, as people save them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import PHASES, phase_ids, write_features
from hypothesis import given
from hypothesis import strategies as st

import ssst_jax
from ssst_jax.data import splits
from ssst_jax.data.features import arrays, writing
from ssst_jax.data.features.folder import FeatureFolder
from ssst_jax.data.operation import Operation, Task
from ssst_jax.labels.phases import CHOLEC80

IDS = phase_ids([(0, 14), (-1, 2), (1, 9), (2, 15)])
NAMES = np.array([*PHASES, ""])[IDS]
VALUES = np.random.default_rng(0).integers(-99, 99, (40, 6)) / 4
CLEAN = {"features": VALUES, "seconds": np.arange(40) / 2, "labels": IDS, "phases": PHASES}


def save(path, **changes):
    np.savez(path, **{name: each for name, each in (CLEAN | changes).items() if each is not ...})
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {"features": VALUES.astype(np.float16), "seconds": np.arange(40, dtype=np.float16) / 2},
        {"features": np.asfortranarray(VALUES, ">f4")[..., None, None]},
        {"features": VALUES[None], "labels": IDS[None]},
        {"labels": NAMES, "phases": ...},
        {"labels": NAMES.astype(bytes), "phases": np.array(PHASES, bytes)},
        {"labels": np.where(IDS < 0, np.nan, IDS)[:, None]},
        {"labels": np.where(IDS < 0, -100, IDS).astype(np.int8)},
        {"seconds": 1.7e9 + np.arange(40) / 2},
        {"seconds": np.ceil(np.arange(40) * 12.5) / 25, "notes": {"never": "read"}},
    ],
)
def test_other_forms_give_the_clean_files_result(folder, changes):
    save(folder / "clean.npz")
    save(folder / "other.npz", **changes)
    data = FeatureFolder(folder)
    assert (data.task.phases, data.task.fps, data.task.feature_size) == (PHASES, 2, 6)
    for operation in data.operations:
        assert np.array_equal(operation.labels, IDS)
        assert np.array_equal(operation.features(), VALUES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": np.where(np.eye(40, 6, -7), np.nan, 1)}, "NaN.* first at index 7"),
        ({"features": VALUES * 1e300}, "infinite"),
        ({"features": VALUES.T}, "transpose"),
        ({"features": VALUES[:0]}, r"shape \[0, 6\]"),
        ({"features": VALUES[:, :5]}, "5 values per sample.* have 6"),
        ({"features": np.zeros((1, 9000))}, "past the limit"),
        ({"features": ..., "feats": VALUES}, "no array named features, only .*feats"),
        ({"labels": ..., "label": IDS}, "none named labels"),
        ({"labels": IDS[1:]}, r"labels have the shape \[39\]"),
        ({"labels": np.eye(3)[IDS]}, "argmax"),
        ({"labels": IDS + 1}, "count from 1"),
        ({"labels": IDS / 2}, "whole numbers"),
        ({"labels": NAMES.astype(object)}, "labels are pickled"),
        ({"labels": np.char.replace(NAMES, "cut", "sew")}, "sample 17: 'sew' is not one of"),
        ({"labels": IDS.clip(1), "phases": [1, 2, 3]}, "themselves, or places"),
        ({"phases": NAMES}, "each phase once"),
        ({"seconds": np.delete(np.arange(41), 20) / 2}, "from 9.5 to 10.5"),
        ({"seconds": np.zeros(40)}, "even steps"),
        ({"seconds": np.arange(40)}, "rate is 1 .* is 2"),
        ({"seconds": ...}, "--fps"),
        ({"encoder": "another"}, "from the encoder 'another'"),
        ({"points": [[40, 0]]}, "points"),
        ({"format_version": 2}, "newer"),
    ],
)
def test_a_faulty_file_is_named(folder, changes, message):
    for name in ("a", "c"):
        save(folder / f"{name}.npz", encoder="usual")
    save(folder / "b.npz", **changes)
    with pytest.raises(ssst_jax.UserError, match=f"b.npz.*{message}"):
        FeatureFolder(folder)


@given(st.integers(0, 3500), st.integers(0, 255), st.booleans())
def test_damage_gives_the_same_features_or_a_message(tmp_path_factory, place, byte, cut):
    path = save(tmp_path_factory.getbasetemp() / "damaged.npz")
    whole = path.read_bytes()
    path.write_bytes(whole[:place] + (b"" if cut else bytes([byte]) + whole[place + 1 :]))
    try:
        assert np.array_equal(FeatureFolder(path).operations[0].features(), VALUES)
    except ssst_jax.UserError as error:
        assert "damaged.npz" in str(error)


@given(st.sampled_from([0.1, 0.25, 1 / 3, 1, 5, 25, 30000 / 1001]), st.integers(2, 3000))
def test_a_rate_survives_float32(fps, samples):
    own = arrays.rate_of("", np.float32(np.arange(samples) / fps))
    assert arrays.round_rate(own) == pytest.approx(fps, rel=1e-6)
    assert arrays.same_rate(own, fps, samples) and not arrays.same_rate(own, 1.2 * fps, samples)


def test_phases_are_matched_by_name_and_ordered_only_if_agreed(folder):
    save(folder / "a.npz")
    save(folder / "b.npz", labels=np.zeros(40, int), phases=["Close"])
    save(folder / "c.npz", labels=..., phases=...)
    data = FeatureFolder(folder)
    assert [set(op.labels) for op in data.operations] == [{-1, 0, 1, 2}, {2}, {-1}]
    assert data.task.phases == PHASES and not data.task.order_known
    assert FeatureFolder(save(folder / "d.npz", phases=CHOLEC80)).task.order_known
    assert not FeatureFolder(save(folder / "d.npz", phases=sorted(CHOLEC80))).task.order_known
    numbered = FeatureFolder(save(folder / "d.npz", labels=3 * IDS, phases=np.unique(3 * IDS)))
    assert numbered.task.phases == ("0", "3", "6")
    assert np.array_equal(numbered.operations[0].labels, IDS)
    bare = save(folder / "d.npz", phases=..., seconds=...)
    assert FeatureFolder(bare, fps=1).task.phases == ("0", "1", "2")
    assert np.array_equal(FeatureFolder(bare, PHASES, 1).operations[0].labels, IDS)


def test_folders_set_the_split_and_no_copy_crosses_it(folder):
    for seed, name in enumerate(["train/1", "train/2", "test/1"]):
        write_features(folder / f"{name}.npz", seed)

    def split():
        return splits.holdout(FeatureFolder(folder).operations)

    assert [op.name for op in split().test] == ["test_1"]
    shutil.copy(folder / "test/1.npz", folder / "train/3.npz")
    with pytest.raises(ssst_jax.UserError, match="same features as the training video 3"):
        split()
    with np.load(folder / "test/1.npz") as file:
        trimmed = file["features"][10:].astype(np.float16)
    np.savez(folder / "train/3.npz", features=trimmed, seconds=np.arange(len(trimmed)))
    with pytest.raises(ssst_jax.UserError, match="same footage"):
        split()


def test_a_file_that_changes_during_a_run_is_refused(folder):
    (operation,) = FeatureFolder(save(folder / "a.npz")).operations
    save(folder / "a.npz", features=VALUES + 1)
    with pytest.raises(ssst_jax.UserError, match="has changed"):
        operation.features()


def test_a_files_labels_are_truth_for_scores(folder):
    labels = ssst_jax.read_labels(save(folder / "a.npz"))
    assert labels.intervals() == [(0, 7, "open"), (8, 12.5, "cut"), (12.5, 20, "close")]
    always_open = ssst_jax.Timeline(PHASES, 2, np.eye(3)[[0] * 40])
    for sides in ((folder / "a.npz", always_open), (folder, {"a": always_open})):
        assert ssst_jax.score(*sides)["strict"]["accuracy"]["mean"] == pytest.approx(1400 / 38)


def test_a_videos_suffix_is_no_part_of_a_name(folder):
    path = save(folder / "a.mp4.npz")
    assert [op.name for each in (folder, path) for op in FeatureFolder(each).operations] == [
        "a"
    ] * 2
    (table := folder / "a.mp4_pred.csv").write_text("start,end,phase\n0,20,open\n")
    assert ssst_jax.score(folder, table)["strict"]["accuracy"]["mean"] == pytest.approx(1400 / 38)


def test_a_written_file_keeps_points_groups_and_its_split_in_a_zip(folder):
    unlabelled, points = np.full(40, -1), [(3, 0), (30, 2)]
    written = Operation("a", unlabelled, "", tuple, "test", None, "g", points, "s")
    with (folder / "a.npz").open("wb") as file:
        writing.write(file, written, Task(PHASES, 2.0, order_known=True), VALUES, "an encoder")
    data = FeatureFolder(Path(shutil.make_archive(folder, "zip", folder)))
    (read,) = data.operations
    assert (read.points, read.group, read.surgeon, read.split) == (points, "g", "s", "test")
    assert np.array_equal(read.features(), VALUES) and data.task.order_known
