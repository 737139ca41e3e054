"""Whole-process times of the commands that have no baseline."""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import end_to_end
import numpy as np
import processes
import table
from options import Options
from processes import SSST
from videos import RATE

from ssst_jax.config import STAGES
from ssst_jax.data.phases import M2CAI16
from ssst_jax.synthetic.download import write_table

_MINUTES = 12, 67  # Of m2cai16's shortest and longest videos.
_MISTAKES = 60  # Per prediction, each of ten seconds.


def rows(options: Options) -> Iterator[table.Row]:
    def median(*command: object) -> float:
        return statistics.median(processes.run(command)[1] for _ in range(options.repeats))

    yield table.alone("`ssst --help`", "s", median(SSST, "--help"), 0.5)
    yield table.alone("`import ssst_jax`", "s", median(sys.executable, "-c", "import ssst_jax"))
    with tempfile.TemporaryDirectory(dir=options.scratch) as work:
        truth, pred = Path(work, "truth"), Path(work, "pred")
        frames = _write_labels(truth, pred, options.scored_videos)
        seconds = median(SSST, "score", "--truth", truth, "--pred", pred, "--label_fps", RATE)
    scored = f"{options.scored_videos} videos at {RATE} fps ({frames:,} rows on each side)"
    yield table.alone(f"`ssst score`, {scored}", "s", seconds, 3)
    for recipe in STAGES:
        model, out = end_to_end.model(options, recipe), options.scratch / "out"
        arguments = {
            name: ("--model", model, "--out", out / name) for name in ("evaluate", "export")
        }
        arguments["inspect"] = (model,)
        if recipe == "paper":
            arguments["sample"] = "--model", model, "--out", out / "sample.png"
        for name, rest in arguments.items():
            for run, seconds in cold_and_warm(options, name, *rest).items():
                yield table.alone(f"`ssst {name}`, {model.parent.name}, {run}", "s", seconds)


def cold_and_warm(options: Options, *arguments: object) -> dict[str, float]:
    """The seconds of `ssst` with an empty compilation cache, and their median after that.

    `out` in the scratch folder is emptied before each run.
    """
    times = []
    with tempfile.TemporaryDirectory(dir=options.scratch) as compiled:
        environment = processes.on(options.device, Path(compiled))
        for _ in range(1 + options.repeats):
            shutil.rmtree(out := options.scratch / "out", ignore_errors=True)
            out.mkdir()
            times.append(processes.run((SSST, *arguments), environment)[1])
    return {"first run": times[0], "later runs": statistics.median(times[1:])}


def _write_labels(truth: Path, pred: Path, count: int) -> int:
    """Writes m2cai16's tables, with a row per frame. Returns how many rows each folder has."""
    rng, lengths = np.random.default_rng(0), (np.linspace(*_MINUTES, count) * 60 * RATE).astype(int)
    truth.mkdir(), pred.mkdir()
    for number, length in enumerate(lengths):
        edges = np.sort(rng.integers(length, size=len(M2CAI16) - 1))
        ids = np.searchsorted(edges, np.arange(length))
        write_table(truth / f"video{number:02}.txt", ids)
        for start in rng.integers(length, size=_MISTAKES):
            ids[start : start + 10 * RATE] = rng.integers(len(M2CAI16))
        write_table(pred / f"video{number:02}_pred.txt", ids)
    return int(lengths.sum())
