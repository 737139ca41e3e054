import dataclasses
import itertools
import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from helpers import (
    CONFIG,
    PAPER,
    SMALL,
    TASK,
    checkpoint,
    operation,
    params,
    same,
    stage_folder,
    write_operation,
)
from jax.flatten_util import ravel_pytree
from orbax.checkpoint import v1 as ocp

from ssst_jax.encoders import frozen
from ssst_jax.recipes.paper.stages.sorter import SorterStage
from ssst_jax.recipes.trainer import Trainer
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.training import feed, loop
from ssst_jax.training.steps import initial_state


@pytest.fixture
def train(ssst, source, tmp_path):
    """`ssst train` as the `trained` fixture ran it, in a new workdir. Later flags win."""
    flags = [f"--source={source}", f"--workdir={tmp_path / 'w'}", "--test_videos=c", *SMALL]
    return lambda *more, fails=False: ssst("train", *flags, *more, fails=fails)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "w")


def test_stages_run_alone_and_in_pieces_give_the_same_bits(train, trained, tmp_path):
    train("--stage=gan", "--gan_steps=3")
    train("--stage=gan")
    train("--stage=sorter")
    train("--stage=classifier", "--classifier_steps=30")
    with (tmp_path / "w/classifier/metrics.jsonl").open("a") as log:
        log.write('{"step": 40, "loss": 1}\n')  # As a crash would leave it.
    train("--stage=classifier")
    assert all(
        same(params(tmp_path / "w", stage), params(trained, stage)) for stage in PAPER.stages
    )
    log = "classifier/metrics.jsonl"
    assert (tmp_path / "w" / log).read_text() == (trained / log).read_text()


def test_test_videos_feed_nothing_and_unlabelled_ones_do(train, source, trained, tmp_path):
    other = shutil.copytree(source, tmp_path / "other")
    write_operation(other / "c.mp4", seed=77, phases=("open", "open", "close"))
    train(f"--source={other}")
    assert same(params(tmp_path / "w"), params(trained))
    write_operation(other / "unlabelled.mp4", seed=78, labelled=False)
    train(f"--source={other}", f"--workdir={tmp_path / 'x'}", "--stage=gan")
    assert not same(params(tmp_path / "x", "gan"), params(trained, "gan"))


def test_a_missing_earlier_stage_is_named(train):
    assert "Run --stage=gan first" in train("--stage=sorter", fails=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--stage=sorter", "--width=8"], "--width was 4, and is now 8"),
        (["--stage=classifier", "--test_videos=a"], "training videos differ in a, c"),
        (["--stage=classifier", "--gan_steps=6", "--sorter_steps=9"], "stopped at step 6 of 9"),
        (["--seed=1"], "--seed was 0, and is now 1"),
        (["--fps=0.5"], "--fps was 1, and is now 0.5"),
        (["--trainable=all"], "--trainable was head"),
        (["--gan_steps=2"], "past --gan_steps=2"),
        (["--batch_size=7"], "cannot be shared evenly by 2 devices"),
    ],
)
def test_a_workdir_refuses_to_be_mixed(train, copy, trained, flags, message):
    assert message in train(*flags, fails=True)
    assert same(params(copy), params(trained))


def test_a_longer_stage_makes_later_ones_run_again(train, copy, trained):
    train("--gan_steps=8")
    assert same(params(copy)["encoder"], params(copy, "gan")["encoder"])
    assert not same(params(copy)["encoder"], params(trained)["encoder"])
    assert same(params(copy / "classifier.superseded1"), params(trained))


def test_an_old_classifier_is_not_scored_on_a_new_split(train, ssst, copy):
    shutil.rmtree(copy / "gan")
    train("--stage=gan", "--test_videos=a")
    assert "trained on other videos" in ssst("evaluate", "--model", copy, fails=True)


def test_a_source_with_no_labels_feeds_the_first_two_stages(ssst, tmp_path):
    write_operation(tmp_path / "in/a.mp4", 0, labelled=False)
    flags = ["train", "--source", tmp_path / "in", "--workdir", tmp_path / "w", *SMALL]
    assert "need labels" in ssst(*flags, fails=True)
    for stage in ("gan", "sorter"):
        ssst(*flags, "--stage", stage)
    assert same(
        params(tmp_path / "w", "gan")["encoder"], params(tmp_path / "w", "sorter")["encoder"]
    )


def test_a_live_workdir_refuses_a_second_run(train, copy):
    with locks.exclusive(copy):
        assert "another run is using it" in train(fails=True)


def test_a_damaged_checkpoint_is_named_and_the_one_before_it_resumes(train, trained, tmp_path):
    train("--checkpoint_every=20")
    folder = tmp_path / "w/classifier/checkpoints"
    assert sorted(path.name for path in folder.iterdir()) == ["40", "60"]
    (folder / "60/params/_METADATA").write_text("")
    assert "checkpoints/60: the checkpoint is damaged" in train(fails=True)
    shutil.rmtree(folder / "60")
    train()
    assert same(params(tmp_path / "w"), params(trained))


def test_a_changed_array_is_noticed_and_can_be_inspected(ssst, copy):
    path = copy / "classifier/checkpoints/60"
    changed = jax.tree.map(lambda leaf: np.asarray(leaf + 1), params(copy))
    ocp.save(copy / "changed", changed, checkpointable_name="params")
    shutil.rmtree(path / "params")
    (copy / "changed/params").rename(path / "params")
    with pytest.raises(UserError, match="its arrays have changed"):
        params(copy)
    assert "head/kernel" in ssst("inspect", copy)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(trained, tmp_path):
    record = dataclasses.replace(checkpoint(trained, "sorter").record, steps=50)
    stage = SorterStage.of(record.settings | {"input_size": 120})

    steps = itertools.count(1)

    def sampler(rng, size):
        return np.full((size, 2), int(next(steps) == 17)), np.ones(size, "f")

    poisoned = feed.Feed(np.array([[1] * 120, [np.nan] * 120], "f"), sampler, 8, [0])
    state = initial_state(stage, jax.random.PRNGKey(0), {})
    with pytest.raises(UserError, match=r"no longer finite.*checkpoints/15"):
        loop.train(stage, state, poisoned, stage_folder(tmp_path), record, checkpoint_every=5)
    kept = stage_folder(tmp_path).latest()
    assert kept.step == 15
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(kept.params()))


def test_a_table_that_stays_on_the_host_gives_the_same_steps(train, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "_CPU_BYTES", 0)
    train()
    ours, theirs = (ravel_pytree(params(each))[0] for each in (tmp_path / "w", trained))
    assert np.asarray(ours) == pytest.approx(np.asarray(theirs), abs=2e-3)


def test_a_frozen_encoder_runs_once_per_frame(monkeypatch, tmp_path):
    decoded, decode = [], frozen.decode_frame
    monkeypatch.setattr(frozen, "decode_frame", lambda *frame: decoded.append(1) or decode(*frame))
    operations = [operation("a", 0), operation("b", 1)]
    trainer = Trainer(PAPER, TASK, operations)
    sorter = trainer.run("sorter", CONFIG, stage_folder(tmp_path / "sorter"))
    trainer.run("classifier", CONFIG, stage_folder(tmp_path / "classifier"), sorter)
    assert len(decoded) == sum(len(each.labels) for each in operations)


def test_metrics_reach_json_lines_and_tensorboard(trained):
    rows = [json.loads(line) for line in (trained / "gan/metrics.jsonl").read_text().splitlines()]
    assert rows[-1].keys() == {"step", "loss", "generator_loss", "discriminator_loss", "l1_loss"}
    (events,) = (trained / "gan/tensorboard").iterdir()
    assert b"l1_loss" in events.read_bytes()


def test_an_older_checkpoint_is_scored_beside_the_newest(train, ssst, copy):
    train("--classifier_steps=70")
    newest = (copy / "metrics.json").read_text()
    ssst("evaluate", "--model", copy / "classifier/checkpoints/60")
    assert (copy / "metrics.json").read_text() == newest
    assert (copy / "evaluations/step_60/metrics.json").read_text() != newest


def test_checkpoints_come_by_the_clock_and_change_no_bit(train, trained, tmp_path, monkeypatch):
    assert [path.name for path in (trained / "classifier/checkpoints").iterdir()] == ["60"]
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    train()
    assert {path.name for path in (tmp_path / "w/classifier/checkpoints").iterdir()} == {"50", "60"}
    assert same(params(tmp_path / "w"), params(trained))


def test_prepared_data_trains_without_pyav(source, tmp_path, ssst, copy):
    ssst("prepare", "--source", source, "--data_dir", tmp_path / "data")
    script = "import sys; sys.modules['av'] = None; from ssst_jax.cli.main import main; main()"
    flags = [f"--data_dir={tmp_path / 'data'}", f"--workdir={copy}", "--test_videos=c", *SMALL]
    shown = subprocess.check_output([sys.executable, "-c", script, "train", *flags], text=True)
    assert "report.html" in shown
