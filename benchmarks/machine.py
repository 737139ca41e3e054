"""The hardware and versions behind a run."""

import functools
import os
import platform
import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

import processes

from ssst_jax.runtime.threads import cores

_PACKAGES = (
    "jax",
    "flax",
    "optax",
    "av",
    "torch",
    "transformers",
    "openvino",
    "opencv-python-headless",
)


def has(device: str) -> bool:
    return device == "cpu" or jax_on("gpu")["platform"] == "gpu"


def precisions(device: str) -> list[str]:
    """Those that it has instructions for, with the fastest last."""
    return list(dict.fromkeys(["float32", jax_on(device)["precision"]]))


@functools.cache
def jax_on(device: str) -> dict[str, Any]:
    """JAX's `platform` and `kind` of device, and the `precision` that it takes by default."""
    return processes.call("machine.probe", processes.on(device))[0]


def probe() -> dict[str, Any]:
    import jax

    from ssst_jax.encoders.precision import resolve

    device = jax.devices()[0]
    return {"platform": device.platform, "kind": device.device_kind, "precision": resolve("auto")}


def description() -> str:
    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", about.read_text()) if about.exists() else None
    gpu = jax_on("gpu")["kind"] if has("gpu") else "no GPU"
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in _PACKAGES if name in installed]
    if shutil.which("ffmpeg"):
        versions.append(f"ffmpeg {processes.run(('ffmpeg', '-version'))[0].split()[2]}")
    return (
        f"{named[1] if named else platform.machine()}, {cores()} cores, {gpu}, "
        f"{platform.system()}.\nPython {platform.python_version()}, {', '.join(versions)}."
    )


def others_seconds() -> float:
    """A running count of the time that unrelated programs have had on our cores."""
    ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(tick) for name, *fields in lines if name in ours for tick in fields[:3])
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])
