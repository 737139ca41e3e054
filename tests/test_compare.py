import dataclasses
import json

import pytest
from helpers import SMALL, operation, same

from ssst_jax.catalogue import CompareConfig
from ssst_jax.cli.main import run
from ssst_jax.config import TrainConfig
from ssst_jax.data import splits
from ssst_jax.errors import UserError
from ssst_jax.training import checkpoints, loop

OPERATIONS = [operation(name, seed) for seed, name in enumerate("abcde")]
OPERATIONS.append(operation("u", 9).without_labels())


def names(operations):
    return "".join(operation.name for operation in operations)


def test_folds_test_each_labelled_video_once_and_keep_given_test_videos_out():
    given = dataclasses.replace(operation("t", 8), split="test")
    folds = splits.folds([*OPERATIONS, given], 3)
    assert sorted("".join(names(fold.test) for fold in folds)) == list("abcde")
    assert all(sorted(names(fold.train + fold.test)) == list("abcdeu") for fold in folds)
    with pytest.raises(UserError, match="give 2 to 5"):
        splits.folds(OPERATIONS, 6)


def test_fewer_labels_keep_every_video_and_nest():
    split = splits.holdout(OPERATIONS, ["E.mp4"])
    limited = [split.keeping_labels(count, seed=3) for count in (1, 3)]
    one, three = ({op.name for op in each.train if op.labelled} for each in limited)
    assert (len(one), len(three), one < three) == (1, 3, True)
    assert names(limited[0].train) == "abcdu"


def test_a_copy_of_a_test_video_cannot_train():
    with pytest.raises(UserError, match="same frames as the training video copy"):
        splits.holdout([*OPERATIONS, operation("copy", 0)], ["a"])
    validating = dataclasses.replace(operation("copy", 1), split="validation")
    with pytest.raises(UserError, match="copy has the same frames as the training video b"):
        splits.holdout([*OPERATIONS, validating], ["a"])


def test_no_row_drops_both_the_memory_and_the_tuning():
    frozen, tuned = (TrainConfig("dinov2", trainable=each) for each in (None, "all"))
    assert CompareConfig().chosen(frozen).keys() - CompareConfig().chosen(tuned) == {"no_memory"}


@pytest.fixture(scope="module")
def command(source, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("compare")
    flags = [f"--source={source}", *SMALL, "--classifier_steps=20", f"--workdir={workdir}"]
    return ["compare", *flags], workdir


def test_models_share_stages_and_a_second_run_trains_nothing(command, monkeypatch, ssst):
    arguments, workdir = command
    assert run([*arguments, "--folds=2"]) == 0
    fold = workdir / "fold1/seed0"
    gan = checkpoints.find(fold, "gan").params()
    models = {
        path.name: checkpoints.find(path, "classifier").params()
        for path in (fold / "labelled_all").iterdir()
    }
    sharing = {name for name, params in models.items() if same(params["encoder"], gan["encoder"])}
    assert sharing == {"spatio_temporal", "spatial"}
    assert "lstm" not in models["spatial"]
    assert not same(models["cnn_lstm"]["encoder"], models["random"]["encoder"])
    assert models["random"]["lstm"]["recurrent"].std() == pytest.approx(0.01, rel=0.2)
    assert not models["random"]["encoder"]["bias0"].any()

    before = json.loads((workdir / "comparison.json").read_text())
    rows = {row["model"]: row for row in before["results"]}
    assert sorted(rows["spatial"]["seeds"]["0"]["strict"]["accuracy"]["per_video"]) == list("abc")
    accuracy = {name: row["strict"]["accuracy"]["mean"] for name, row in rows.items()}
    gain = rows["commonest_phase"]["gain"]["accuracy"]["mean"]
    assert gain == pytest.approx(accuracy["commonest_phase"] - accuracy["random"])
    monkeypatch.delattr(loop, "train")
    assert "Gain over random" in ssst(*arguments, "--folds=2")
    assert json.loads((workdir / "comparison.json").read_text()) == before
    assert "Give --recipe=paper" in ssst(*arguments, "--folds=2", "--recipe=dinov2", fails=True)


def test_seeds_and_label_counts_give_a_curve(command, ssst, tmp_path):
    flags = [f"--workdir={tmp_path}", "--seeds=0,1", "--labelled=1,2", "--models=spatial"]
    ssst(*command[0], *flags)
    rows = json.loads((tmp_path / "comparison.json").read_text())["results"]
    assert [(row["labelled"], list(row["seeds"])) for row in rows if row["model"] == "spatial"] == [
        (2, ["0", "1"]),
        (1, ["0", "1"]),
    ]
    assert len(list(tmp_path.glob("**/gan"))) == 2
    assert "labelled training videos" in (tmp_path / "figures/labelled.svg").read_text()
