"""Runs `bucket_checks.py` where nothing can reach a real bucket or a metadata server."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from bucket_helpers import CLIENTS

CONFINED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def test_buckets_on_an_emulator_in_a_network_of_loopback_alone(tmp_path):
    environment = CLIENTS | {
        "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
        "HOME": str(tmp_path),  # It holds no credentials.
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "compiled"),  # For the run that resumes.
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    options = {"env": environment, "capture_output": True, "text": True, "check": False}
    try:
        tried = subprocess.run([*CONFINED, "true"], **options)
    except FileNotFoundError:
        pytest.skip("there is no unshare, to make a network namespace")
    if tried.returncode:
        pytest.skip(f"a network namespace is refused: {tried.stderr.strip()}")
    checks = Path(__file__).with_name("bucket_checks.py")
    command = [sys.executable, "-m", "pytest", "-n0", f"--basetemp={tmp_path / 'checks'}", checks]
    result = subprocess.run([*CONFINED, *command], timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
