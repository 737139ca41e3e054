import json
import os
import subprocess
import sys

import jax
import pytest
from helpers import LAUNCH

from ssst_jax.runtime import processes
from ssst_jax.training import hosts


def stand_in(path, status=0):
    """A program that prints its name and arguments as a line of JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    call = f"print(json.dumps([{path.name!r}, *sys.argv[1:]]))"
    path.write_text(f"#!{sys.executable}\nimport json, sys\n{call}\nsys.exit({status})")
    path.chmod(0o755)


def calls(folder, *command, **variables):
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"} | variables
    result = subprocess.run(command, env=environment, cwd=folder, capture_output=True, check=False)
    return result.returncode, [json.loads(line) for line in result.stdout.splitlines()]


def test_the_tpu_script_gives_every_host_the_flags_unchanged(tmp_path):
    stand_in(tmp_path / "gcloud")
    stand_in(tmp_path / "ssst-env/bin/ssst")
    flags = ["train", "--workdir=gs://b/my run", "--phases=$(echo a),b;'c"]
    pod = {"TPU_NAME": "pod", "ZONE": "z", "PROJECT_ID": "p"}
    _, [[*gcloud, command]] = calls(tmp_path, LAUNCH / "tpu_pod.sh", *flags, **pod)
    assert (
        " ".join(gcloud) == "gcloud compute tpus tpu-vm ssh pod --zone=z --project=p --worker=all"
    )
    on_host = calls(tmp_path, "bash", "-c", command.removeprefix("--command="))
    assert on_host == (0, [["ssst", *flags, "--distributed"]])


def test_the_tpu_script_installs_into_a_python_of_its_own(tmp_path):
    for program in ("gcloud", "python3", "ssst-uv/bin/uv"):
        stand_in(tmp_path / program)
    requirement = "ssst-jax[tpu] @ git+https://example.org/ssst-jax.git"
    pod = {"TPU_NAME": "pod", "ZONE": "z", "PROJECT_ID": "p", "PYTHON": ""}
    _, [[*_, command]] = calls(tmp_path, LAUNCH / "tpu_pod.sh", "install", requirement, **pod)
    status, (_, *steps) = calls(tmp_path, "bash", "-c", command.removeprefix("--command="))
    assert status == 0 and steps == [
        ["uv", "venv", "--clear", "--python=3.14", "ssst-env"],
        ["uv", "pip", "install", "--python=ssst-env", requirement],
    ]


@pytest.mark.parametrize(
    ("status", "then"), [(0, []), (1, []), (143, [["scontrol", "requeue", "7"]])]
)
def test_the_slurm_script_requeues_only_a_run_that_was_stopped(tmp_path, status, then):
    stand_in(tmp_path / "srun", status)
    stand_in(tmp_path / "scontrol")
    expected = [["srun", "--cpus-per-task=6", "ssst", "train", "--distributed"], *then]
    job = {"SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "6"}
    assert calls(tmp_path, LAUNCH / "slurm.sh", "train", **job) == (status, expected)


@pytest.mark.parametrize(
    ("backend", "count", "cached"), [("gpu", 2, False), ("gpu", 1, True), ("tpu", 2, True)]
)
def test_processes_on_gpus_all_compile_for_themselves(monkeypatch, backend, count, cached):
    settings = {}
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: None)
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr(jax, "process_count", lambda: count)
    monkeypatch.setattr(processes, "_count", 1)  # So that it is put back.
    at_first_compilation = {}
    monkeypatch.setattr(processes, "gather", lambda _: at_first_compilation.update(settings))
    with hosts.joined(hosts.ClusterConfig()):
        assert at_first_compilation.keys() <= jax.config.values.keys()
        assert at_first_compilation.get("jax_enable_compilation_cache", True) == cached
