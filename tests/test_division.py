"""Two processes divide `prepare`, `features` and `predict`, as hosts that share no disk."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import write_dinov2
from hypothesis import given
from hypothesis import strategies as st
from test_processes import free_port

from ssst_datasets import leftovers
from ssst_jax.cli.main import run
from ssst_jax.runtime import division, locks

# Joins once, since that is slow, and runs each command. Files go in small pieces.
HOST = """
import contextlib, io, json, sys
from ssst_datasets.frame_cache import FrameCache
from ssst_jax.cli.main import run
from ssst_jax.runtime import division
from ssst_jax.training import hosts

division._ROUND_BYTES, decoded, store = 200_000, [], FrameCache._store
FrameCache._store = lambda s, r, *a: decoded.append(r.name) or store(s, r, *a)
with hosts.joined(hosts.ClusterConfig(sys.argv[1], 2, int(sys.argv[2]))):
    results = {}
    for name, command in json.loads(sys.argv[3]).items():
        with contextlib.redirect_stderr(io.StringIO()) as said:
            results[name] = {"status": run(command), "said": said.getvalue(), "decoded": decoded[:]}
        decoded.clear()
open("results.json", "w").write(json.dumps(results))
"""


@pytest.fixture(scope="module")
def job(source, tmp_path_factory):
    """The folders of one process alone and of two hosts, and what each host's commands did."""
    home = tmp_path_factory.mktemp("division")
    encoder, bad = write_dinov2(home / "encoder"), home / "bad"
    shutil.copytree(source, bad)
    for name in ("x", "y"):
        (bad / f"{name}.mp4").write_bytes(name.encode() * (source / "c.mp4").stat().st_size * 9)
    data, predict = [f"--source={source}", "--data_dir=data"], ["predict", f"--model={home}/w"]
    commands = {
        "prepare": ["prepare", *data],
        "features": ["features", *data, f"--encoder={encoder}", "--out=features"],
        "predict": [*predict, "--force", "--out=out", *map(str, sorted(bad.glob("*.mp4")))],
    }
    alone, *folders = (home / name for name in ("alone", "host0", "host1"))
    alone.mkdir()
    with contextlib.chdir(alone):
        head = ["--recipe=dinov2", "--trainable=head", f"--encoder={encoder}", "--all_videos"]
        assert run(["train", *data, *head, f"--workdir={home}/w"]) == 0
        assert [run(command) for command in commands.values()] == [0, 0, 1]
    commands |= {
        "again": commands["prepare"],
        "shared": ["prepare", f"--source={source}", f"--data_dir={home}/shared"],
        "bad": ["prepare", f"--source={bad}", "--data_dir=data"],
        "missing": ["prepare", "--source=lead_only", "--data_dir=data"],
        "unequal": ["prepare", "--source=unequal", "--data_dir=data"],
        "edited": [*predict, "--force", "--out=edited", str(source)],
    }
    for folder, ignored in zip(folders, ("a.*", "b.*"), strict=True):
        shutil.copytree(source, folder / "unequal", ignore=shutil.ignore_patterns(ignored))
    shutil.copytree(source, folders[0] / "lead_only")
    (folders[0] / "edited").mkdir()
    for name in ("a", "b", "c", "unlabelled"):
        (folders[0] / f"edited/{name}_pred.csv").write_text("mine")
    address = f"127.0.0.1:{free_port()}"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    started = [
        subprocess.Popen(
            [sys.executable, "-c", HOST, address, str(index), json.dumps(commands)],
            cwd=folder,
            env=environment,
        )
        for index, folder in enumerate(folders)
    ]
    try:
        assert [process.wait(timeout=600) for process in started] == [0, 0]
    finally:
        for process in started:
            process.kill()
            process.wait()
    results = [json.loads((folder / "results.json").read_text()) for folder in folders]
    return alone, folders, {name: [each[name] for each in results] for name in commands}


def contents(folder, pattern):
    found = {p.relative_to(folder): p.read_bytes() for p in folder.glob(pattern) if p.is_file()}
    assert found
    return found


def test_each_recording_is_decoded_once_and_every_host_gets_the_build(job):
    alone, folders, results = job
    for name in ("prepare", "shared"):
        first, second = (result["decoded"] for result in results[name])
        assert first and second and sorted(first + second) == ["a", "b", "c", "unlabelled"]
    for index in (0, 1):  # Neither had to wait for the other's lock.
        assert leftovers.process_folder(alone.parent / "shared", index).exists()
    assert not any(result["decoded"] or result["status"] for result in results["again"])
    for data in (*(folder / "data" for folder in folders), alone.parent / "shared"):
        assert contents(data, "folder/*/*/*") == contents(alone / "data", "folder/*/*/*")


def test_the_lead_writes_the_features_that_one_process_does(job):
    alone, (lead, other), _ = job
    assert contents(lead, "features/*") == contents(alone, "features/*")
    assert not (other / "features").exists()


def test_the_lead_gets_every_prediction_and_one_cohort_page(job):
    alone, (lead, other), results = job
    assert contents(lead, "out/**/*") == contents(alone, "out/**/*")
    assert 0 < len(list(other.glob("out/*_pred.csv"))) < 4
    assert not (other / "out/index.html").exists()
    for result, name in zip(results["predict"], "xy", strict=True):
        assert result["status"] == 1 and f"{name}.mp4" in result["said"]
        assert "2 of 6 recordings failed: x, y." in result["said"]


def test_no_host_replaces_a_table_in_the_leads_folder(job):
    _, (lead, _), results = job
    assert set(contents(lead, "edited/*").values()) == {b"mine"}
    assert "4 of 4 recordings failed" in results["edited"][0]["said"]


def test_every_process_stops_with_any_ones_error(job):
    expected = {
        "bad": ["Process 0: ", "x.mp4", "Process 1: ", "y.mp4"],
        "missing": ["Process 1: lead_only"],
        "unequal": ["Processes 0 and 1 do not both have a, b."],
    }
    for name, parts in expected.items():
        for result in job[2][name]:
            assert result["status"] == 1 and all(part in result["said"] for part in parts), result


@given(st.dictionaries(st.text(max_size=3), st.integers(1, 1000)), st.integers(1, 5))
def test_shares_are_whole_and_differ_by_one_recording_at_most(sizes, count):
    shares = division.shares(sizes, count)
    assert sorted(name for share in shares for name in share) == sorted(sizes)
    loads = [sum(sizes[name] for name in share) for share in shares]
    assert max(loads) - min(loads) <= max(sizes.values(), default=0)
    assert bool(shares[0]) == bool(sizes)


def test_a_killed_process_leaves_no_frames_but_a_running_one_keeps_its_own(tmp_path):
    killed, running = (leftovers.process_folder(tmp_path, index) for index in (0, 1))
    for folder in (killed, running):
        (folder / "tmpa1b2c3d4.tmp").mkdir(parents=True)
        (folder / "tmpa1b2c3d4.tmp/frames.zip").touch()
    with locks.exclusive(running):
        leftovers.clear(tmp_path, "folder")
    assert list(tmp_path.rglob("*.zip")) == [running / "tmpa1b2c3d4.tmp/frames.zip"]
