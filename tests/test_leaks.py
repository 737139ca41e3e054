"""Nothing that is scored has trained, and results say what they could not predict."""

import json
import shutil

import numpy as np
import pytest
from helpers import SCRIPTS, checkpoint, write_operation, write_video
from PIL import Image

from ssst_jax.scores.bootstrap import paired_interval


def footage(seed, count=160):
    """A texture under a camera that wanders, at 2 fps."""
    rng = np.random.default_rng(seed)
    texture = Image.fromarray(rng.integers(40, 256, (24, 24, 3), np.uint8)).resize((256, 256))
    speeds = rng.integers(-2, 3, (count // 5, 2)).repeat(5, axis=0)
    corners = 96 + np.cumsum(speeds, axis=0).clip(-96, 96)
    return [np.asarray(texture)[y : y + 64, x : x + 64] for y, x in corners]


def write_labelled(path, frames, **options):
    write_video(path, frames, 2, **options)
    path.with_suffix(".csv").write_text("start,phase\n0,open\n30,cut\n55,close")


@pytest.fixture
def quick(dinov2_flags, tmp_path):
    """Flags for a model that takes few gradient steps, on the videos in `in/`."""
    paths = ["--source", tmp_path / "in", "--workdir", tmp_path / "w"]
    return [*dinov2_flags, *paths, "--trainable=head"]


def test_a_trimmed_re_encoded_copy_is_never_taken_for_unseen(ssst, quick, tmp_path):
    for seed, name in enumerate("xy"):
        write_labelled(tmp_path / f"in/{name}.mp4", footage(seed))
    ssst("train", *quick, "--test_videos=y")
    ssst("export", "--model", tmp_path / "w", "--out", model := tmp_path / "model")
    write_labelled(tmp_path / "other/again.mp4", footage(0)[1:], crf="30")
    write_labelled(tmp_path / "other/new.mp4", footage(2))
    other = ["--source", tmp_path / "other"]
    shown = ssst("evaluate", "--model", model, *other, "--out", tmp_path / "out")
    assert "trained on them: again." in shown
    adapt = ["--init_from", model, "--workdir", tmp_path / "adapted", "--test_videos=again"]
    assert "was trained on again" in ssst("train", *other, *adapt, fails=True)
    shutil.copytree(tmp_path / "other", tmp_path / "in", dirs_exist_ok=True)
    assert "same footage" in ssst("train", *quick, "--test_videos=again", fails=True)


def test_groups_shape_folds_cross_fitting_and_intervals(ssst, quick, tmp_path):
    names = ["ann_x", "ann_y", "bo_x", "bo_y", "cy_x"]
    for seed, name in enumerate(names):
        write_operation(tmp_path / f"in/{name}.mp4", seed, script=SCRIPTS["ab"[seed % 2]])
    flags = ["compare", *quick, "--models=no_sorter", "--folds=3", "--group_by=(.*)_"]
    assert "bootstrap over groups" in ssst(*flags)
    folds = sorted(tmp_path.glob("w/fold*/seed0"))
    tested = [json.loads((fold / "run.json").read_text())["test"] for fold in folds]
    assert tested == [names[:2], names[2:4], names[4:]]
    assert checkpoint(folds[2] / "labelled_all/no_sorter").record.groups == [0, 0, 1, 1]
    model, guess = json.loads((tmp_path / "w/comparison.json").read_text())["results"]
    ours, theirs = (
        np.array([list(row["seeds"]["0"]["strict"]["accuracy"]["per_video"].values())])
        for row in (model, guess)
    )
    expected = paired_interval(ours, theirs, [0, 0, 1, 1, 2])
    assert tuple(model["gain"]["accuracy"].values()) == pytest.approx(expected)
    assert expected != paired_interval(ours, theirs)


def test_a_run_does_not_resume_with_other_groups(ssst, dinov2_flags, trained_dinov2, tmp_path):
    (tmp_path / "groups.csv").write_text("video,group\na,one\nb,two\nc,three\nunlabelled,one")
    flags = [*dinov2_flags, "--workdir", shutil.copytree(trained_dinov2, tmp_path / "w")]
    grouped = ["--test_videos=c", "--group_by", tmp_path / "groups.csv"]
    assert "grouped in another way" in ssst("train", *flags, *grouped, fails=True)


def test_a_phase_that_training_lacks_is_named_or_refused(ssst, quick, tmp_path):
    write_operation(tmp_path / "in/x.mp4", 0, script=[(0, 12), (1, 15)])
    write_operation(tmp_path / "in/y.mp4", 1, phases=("open", "cut", "close"))
    notice = "No training video has these test phases, so they score 0: close."
    assert notice in ssst("train", *quick, "--test_videos=y")
    assert notice in (tmp_path / "w/report.html").read_text()
    other = ["--source", tmp_path / "in", "--out", tmp_path / "out"]
    assert notice in ssst("evaluate", "--model", tmp_path / "w", *other)
    write_operation(tmp_path / "in/x.mp4", 0, phases=("open", "Calot triangle dissection", "close"))
    write_operation(tmp_path / "in/y.mp4", 1, phases=("open", "CTD", "close"))
    flags = [*quick, "--workdir", tmp_path / "refused"]
    assert "looks like another name" in ssst("train", *flags, "--test_videos=y", fails=True)
    assert "looks like another name" in ssst("compare", *flags, "--folds=2", fails=True)
    assert not (tmp_path / "refused").exists()


def test_another_part_of_a_training_video_is_not_unseen(ssst, trained_dinov2, source, tmp_path):
    write_operation(tmp_path / "in/op_part2.mp4", 40)
    write_operation(tmp_path / "in/new.mp4", 41)
    for suffix in ("mp4", "csv"):
        shutil.copy(source / f"a.{suffix}", tmp_path / f"in/op_part1.{suffix}")
    data, evaluate = ["--source", tmp_path / "in"], ["evaluate", "--model", trained_dinov2]
    assert "groups: op_part1, op_part2." in ssst(*evaluate, *data, "--out", tmp_path)
    adapt = ["--init_from", trained_dinov2, "--workdir", tmp_path / "w", "--test_videos=op_part2"]
    assert "was trained on op_part2" in ssst("train", *data, *adapt, fails=True)
    (table := tmp_path / "groups.csv").write_text("video,group\na,x\nb,y\nc,x\nunlabelled,z")
    assert "trained on a, of one group" in ssst(*evaluate, "--group_by", table, fails=True)


def test_evaluate_trusts_a_corrected_group_but_not_a_run_from_before_groups(ssst, quick, tmp_path):
    for seed, side in enumerate(["left", "right"]):
        write_operation(tmp_path / f"in/hernia_{side}.mp4", seed, script=SCRIPTS["ab"[seed]])
    (table := tmp_path / "cases.csv").write_text("video,operation\nhernia_left,1\nhernia_right,2")
    ssst("train", *quick, "--test_videos=hernia_left", "--group_by", table)
    ssst("evaluate", "--model", tmp_path / "w")
    run = tmp_path / "w/run.json"
    run.write_text(json.dumps(json.loads(run.read_text()) | {"format_version": 1}))
    assert "of one group" in ssst("evaluate", "--model", tmp_path / "w", fails=True)
