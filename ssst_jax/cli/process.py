"""Settings for the command's own process. The Python interface leaves its caller's alone."""

import contextlib
import io
import logging
import os
import sys
from pathlib import Path

HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def set_up() -> None:
    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        # XLA's CPU backend maps its scratch memory anew at each step. With huge pages, that costs
        # far fewer page faults, but glibc reads this setting only as a process starts.
        os.execve(sys.executable, sys.orig_argv, os.environ | HUGE_PAGES)
    _keep_compiled_code()
    _use_one_bucket_client()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A plain ASCII terminal must not lose results.


def _use_one_bucket_client() -> None:
    """gcsfs's JSON client: neither its experimental gRPC one, nor any TensorFlow's."""
    os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    os.environ.setdefault("EPATH_USE_TF", "false")
    logging.getLogger("gcsfs").setLevel(logging.CRITICAL)  # It logs each error that it raises.


def _keep_compiled_code() -> None:
    """In the user's own cache folder, since whoever can write there can run code."""
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError, RuntimeError):  # A job may have no home that it can write to.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ssst-jax")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
