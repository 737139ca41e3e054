import json
import os
import subprocess
import sys

import pytest
from helpers import LAUNCH

from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError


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


@pytest.mark.parametrize(
    ("status", "then"), [(0, []), (1, []), (143, [["scontrol", "requeue", "7"]])]
)
def test_the_slurm_script_requeues_only_a_run_that_was_stopped(tmp_path, status, then):
    stand_in(tmp_path / "srun", status)
    stand_in(tmp_path / "scontrol")
    expected = [["srun", "ssst", "train", "--distributed"], *then]
    assert calls(tmp_path, LAUNCH / "slurm.sh", "train", SLURM_JOB_ID="7") == (status, expected)


def test_with_no_file_locks_a_lease_refuses_a_live_run_and_outlasts_a_dead_one(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(locks, "on_bucket", lambda _: True)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.3)
    (tmp_path / ".lease").write_text("left by a killed run")
    with locks.exclusive(tmp_path):
        second = locks.exclusive(tmp_path)
        with pytest.raises(UserError, match="another run is using it"):
            second.__enter__()
    assert not list(tmp_path.iterdir())
