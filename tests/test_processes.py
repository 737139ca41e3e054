"""Runs in processes of their own: on several devices and hosts, killed, and out of room."""

import json
import operator
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import LAUNCH, PAPER, SMALL, checkpoint, same, stage_folder
from jax.flatten_util import ravel_pytree

STAGES = PAPER.stages
ENDLESS = ["--stage=gan", "--gan_steps=1000000", "--checkpoint_every=1000000"]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def start(source, tmp_path_factory):
    """Starts `ssst train` in a workdir. Its output goes to a file that `finish` returns."""
    folder, started = tmp_path_factory.mktemp("processes"), []

    def call(workdir, *flags, devices=1, command=("ssst",)):
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PORT": str(free_port()),
            "JAX_NUM_CPU_DEVICES": str(devices),
            "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
        }
        settings = [f"--source={source}", "--test_videos=b,c", *SMALL, "--checkpoint_every=3"]
        settings.append("--precision=float32")  # In bfloat16, another order of sums shows more.
        arguments = [*command, "train", f"--workdir={workdir}", *settings, "--classifier_steps=12"]
        with (log := folder / f"{len(started)}.log").open("w") as output:
            process = subprocess.Popen(
                [*arguments, *flags], env=environment, stdout=output, stderr=output, process_group=0
            )
        process.log = log
        started.append(process)
        return process

    yield call
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def finish(process, status=0):
    assert process.wait(timeout=240) == status, process.log.read_text()
    return process.log.read_text()


def wait_for(process, folder, pattern):
    deadline = time.monotonic() + 240
    while not list(folder.glob(pattern)):
        assert process.poll() is None and time.monotonic() < deadline, process.log.read_text()
        time.sleep(0.001)


def params(workdir):
    return {stage: checkpoint(workdir, stage).params() for stage in STAGES}


def logs(workdir):
    return [(workdir / stage / "metrics.jsonl").read_text() for stage in STAGES]


@pytest.fixture(scope="module")
def undisturbed(start, tmp_path_factory):
    finish(start(workdir := tmp_path_factory.mktemp("undisturbed")))
    return workdir


def assert_close(workdir, undisturbed):
    """Adam magnifies rounding, so each stage's gap is held against how far three steps move it."""
    learning = ("encoder", "generator", "latent", "realness"), ("lstm", "order"), ("head",)
    for stage, step, names in zip(STAGES, (6, 6, 12), learning, strict=True):
        ours, theirs, earlier = (
            ravel_pytree(operator.itemgetter(*names)(checkpoint(path, stage).params()))[0]
            for path in (workdir, undisturbed, undisturbed / f"{stage}/checkpoints/{step - 3}")
        )
        assert np.linalg.norm(ours - theirs) < 0.1 * np.linalg.norm(theirs - earlier), stage


def test_four_devices_agree_with_one(start, undisturbed, tmp_path):
    finish(start(tmp_path, devices=4))
    assert_close(tmp_path, undisturbed)


def test_two_processes_of_two_devices_resume_one_and_agree_with_it(start, undisturbed, tmp_path):
    shutil.copytree(undisturbed / "gan", tmp_path / "gan", ignore=shutil.ignore_patterns("6"))
    output = finish(start(tmp_path, devices=2, command=(LAUNCH / "local.sh", "2")))
    assert_close(tmp_path, undisturbed)
    assert "gan: resuming from step 3" in output
    assert output.count("Report:") == 1
    assert [log.count("\n") for log in logs(tmp_path)] == [2, 2, 5]
    ours, theirs = (json.loads((w / "metrics.json").read_text()) for w in (tmp_path, undisturbed))
    for found, expected in ((ours, theirs), (ours["offline"], theirs["offline"])):
        assert found["strict"] == expected["strict"]
        assert found["calibration"]["ece"] == pytest.approx(
            expected["calibration"]["ece"], abs=0.01
        )


def test_dinov2_on_two_processes_agrees_with_one(start, dinov2_flags, trained_dinov2, tmp_path):
    flags = [
        *dinov2_flags,
        "--test_videos=c",
        "--checkpoint_every=200",
        "--precision=auto",
        f"--data_dir={tmp_path}/data",
    ]
    finish(start(tmp_path / "w", *flags, command=(LAUNCH / "local.sh", "2")))
    ours, theirs = (
        ravel_pytree(checkpoint(path).params())[0] for path in (tmp_path / "w", trained_dinov2)
    )
    assert np.linalg.norm(ours - theirs) < 1e-2 * np.linalg.norm(theirs)
    assert len(list(tmp_path.glob("data/feature_cache/*/*.npz"))) == 4


def test_kills_change_no_bit_and_double_no_row(start, undisturbed, tmp_path):
    mid_save, between_stages = "gan/checkpoints/6*", "sorter/checkpoints/6"
    for moment in (mid_save, between_stages, "classifier/checkpoints/9*"):
        wait_for(process := start(tmp_path), tmp_path, moment)
        process.kill()
        finish(process, -signal.SIGKILL)
    finish(start(tmp_path))
    assert same(params(tmp_path), params(undisturbed))
    assert logs(tmp_path) == logs(undisturbed)
    assert not list(tmp_path.glob("*/checkpoints/*tmp*"))


@pytest.mark.parametrize("command", [("ssst",), (LAUNCH / "local.sh", "2")], ids=["one", "two"])
def test_sigterm_saves_and_exits(start, tmp_path, command):
    process = start(tmp_path, *ENDLESS, command=command)
    wait_for(process, tmp_path, "gan/metrics.jsonl")
    process.terminate()
    output = finish(process, 128 + signal.SIGTERM)
    assert f"gan saved at step {stage_folder(tmp_path / 'gan').latest().step}." in output


def start_pair(start, workdirs, *more):
    cluster = [f"--coordinator=127.0.0.1:{free_port()}", "--process_count=2", *ENDLESS]
    return [
        start(workdirs[0], *cluster, "--process_id=0"),
        start(workdirs[1], *cluster, "--process_id=1", *more),
    ]


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_process_dies_the_other_exits_with_an_error(start, tmp_path, victim):
    pair = start_pair(start, [tmp_path / "lead", tmp_path / "other"])
    wait_for(pair[0], tmp_path, "lead/gan/metrics.jsonl")
    pair[victim].kill()
    assert pair[1 - victim].wait(timeout=120) != 0
    assert not (tmp_path / "other").exists()  # Only the lead needs to see the workdir.


def test_processes_with_different_flags_are_refused(start, tmp_path):
    for process in start_pair(start, [tmp_path, tmp_path], "--seed=1"):
        assert "Process 1 differs from process 0: --seed" in finish(process, 1)


def test_a_disk_that_takes_no_more_loses_nothing(start, tmp_path):
    script = (  # Files may be as large as the training frames, but not as a checkpoint.
        "import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 19, 3 << 19));"
        "os.execvp('ssst', ['ssst', *sys.argv[1:]])"
    )
    flags = ["--stage=gan", "--width=16"]
    finish(start(tmp_path / "w", *flags, "--gan_steps=1"))
    before = stage_folder(tmp_path / "w/gan").latest().params()
    output = finish(start(tmp_path / "w", *flags, command=(sys.executable, "-c", script)), 1)
    assert "could not save the checkpoint" in output and "Traceback" not in output
    assert same(stage_folder(tmp_path / "w/gan").latest().params(), before)
