"""Runs each side in a process of its own, so that thread pools and allocators never meet."""

import concurrent.futures
import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ssst_jax.cli.process import HUGE_PAGES
from ssst_jax.runtime.threads import cores

type Command = Sequence[object]
type Environment = Mapping[str, str]

SSST = Path(sys.executable).with_name("ssst")
_PAGES = {"on": [HUGE_PAGES], "off": [{}], "both": [{}, HUGE_PAGES]}


def on(device: str, compiled: Path | None = None) -> dict[str, str]:
    """Holds either framework to the CPU or to one GPU. JAX keeps what it compiles in `compiled`."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(compiled)} if compiled else {}
    if device == "cpu":
        return cache | {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    return cache | {"CUDA_VISIBLE_DEVICES": os.getenv("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}


def run(command: Command, environment: Environment | None = None) -> tuple[str, float]:
    """What a command printed, and its seconds."""
    inherited = {name: value for name, value in os.environ.items() if name not in HUGE_PAGES}
    words, variables = [*map(str, command)], {**inherited, **(environment or {})}
    began = time.perf_counter()
    done = subprocess.run(words, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout, time.perf_counter() - began


def run_together(commands: Sequence[Command]) -> float:
    """The seconds that commands take, one per core at a time."""
    began = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(cores()) as pool:
        list(pool.map(run, commands))
    return time.perf_counter() - began


def call(function: str, environment: Environment, **arguments: Any) -> tuple[Any, float]:
    """What a function, by its dotted name, returns in a new process, and that process's seconds."""
    command = sys.executable, __file__, function, json.dumps(arguments, default=str)
    printed, seconds = run(command, environment)
    return json.loads(printed.splitlines()[-1]), seconds


def baselines(
    function: str, pages: str, device: str, **arguments: Any
) -> Iterator[tuple[Any, float]]:
    """Calls a baseline with huge pages, without, or each way in turn."""
    for setting in _PAGES[pages]:
        yield call(f"baselines.{function}", on(device) | setting, device=device, **arguments)


def rate(work: Callable[[], int], seconds: float) -> float:
    """Items per second, from calls that each finish some and count them. Two calls warm up."""
    work(), work()
    count, began = 0, time.perf_counter()
    while not count or time.perf_counter() - began < seconds:
        count += work()
    return count / (time.perf_counter() - began)


if __name__ == "__main__":
    module, _, name = sys.argv[1].rpartition(".")
    result = getattr(importlib.import_module(module), name)(**json.loads(sys.argv[2]))
    if {"jax", "torch"} <= sys.modules.keys():
        sys.exit(f"{module} paid for importing the other side's framework.")
    print(json.dumps(result))
