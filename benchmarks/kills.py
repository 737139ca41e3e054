"""Kills `ssst train` at random moments, and checks that it still ends with the same bits.

python benchmarks/kills.py SCRATCH_FOLDER [KILLS]

Each run is killed and restarted until it finishes, and new runs follow until the kills are spent.
"""

import collections
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from etils import epath

from ssst_jax.data.synthetic.download import write_operations
from ssst_jax.recipes.paper.recipe import PaperRecipe
from ssst_jax.store.workdir import find_checkpoint

FLAGS = (
    *("--width=4", "--lstm_size=8", "--batch_size=8", "--context=4", "--checkpoint_every=10"),
    *("--gan_steps=60", "--sorter_steps=60", "--classifier_steps=60"),
)


def train(scratch: Path, name: str, kill_after: float | None = None) -> bool:
    """Whether the run finished before it was killed."""
    paths = {"source": "videos", "data_dir": "data", "workdir": name}
    command = [sys.executable, "-m", "ssst_jax", "train", *FLAGS]
    command += [f"--{flag}={scratch / folder}" for flag, folder in paths.items()]
    # Without compiling, most of a run's time goes to the moments that matter.
    cache = {"JAX_COMPILATION_CACHE_DIR": str(scratch / "compiled")}
    cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    try:  # On a timeout, `run` sends SIGKILL.
        done = subprocess.run(
            command, env=os.environ | cache, capture_output=True, timeout=kill_after
        )
    except subprocess.TimeoutExpired:
        return False
    if done.returncode:
        sys.exit(done.stderr.decode())
    return True


def outcome(workdir: Path) -> list[object]:
    """The checksums of every stage's whole state, its log, and the scores."""
    states = [find_checkpoint(epath.Path(workdir), stage).checksums for stage in PaperRecipe.stages]
    files = [*(f"{stage}/metrics.jsonl" for stage in PaperRecipe.stages), "metrics.json"]
    return [*states, *((workdir / name).read_text() for name in files)]


def progress(workdir: Path) -> str:
    """Where a kill caught the run."""
    begun = [stage for stage in PaperRecipe.stages if (workdir / stage).exists()]
    saving = " (mid-save)" if list(workdir.glob("*/checkpoints/*tmp*")) else ""
    return (begun[-1] if begun else "start-up") + saving


def main(scratch: Path, kills: int = 50) -> None:
    write_operations(scratch / "videos", train=2, test=1, mean_seconds=40)
    train(scratch, "warm_up")
    started = time.monotonic()
    train(scratch, "undisturbed")
    seconds, expected = time.monotonic() - started, outcome(scratch / "undisturbed")
    moments: collections.Counter[str] = collections.Counter()
    rng, runs, identical = random.Random(0), 0, 0
    while moments.total() < kills:
        name = f"run{runs}"
        while not train(scratch, name, seconds * rng.random() if moments.total() < kills else None):
            moments[progress(scratch / name)] += 1
        runs, identical = runs + 1, identical + (outcome(scratch / name) == expected)
    print(f"{moments.total()} kills {dict(moments)}: {identical} of {runs} runs ended identical.")
    sys.exit(identical != runs)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
