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

from ssst_jax.data.synthetic.download import write_table
from ssst_jax.labels.phases import CHOLEC80, M2CAI16
from ssst_jax.recipes.registry import RECIPES

_MINUTES = 12, 67  # Of m2cai16's shortest and longest videos.
_SHORT_MINUTES = 0.5
_MISTAKES = 60  # Per prediction, each of ten seconds.


def rows(options: Options) -> Iterator[table.Row]:
    yield table.alone("`ssst --help`", "s", _median(options, SSST, "--help"), 0.5)
    importing = _median(options, sys.executable, "-c", "import ssst_jax")
    yield table.alone("`import ssst_jax`", "s", importing)
    for count in (1, options.scored_videos):
        with tempfile.TemporaryDirectory(dir=options.scratch) as work:
            truth, pred = Path(work, "truth"), Path(work, "pred")
            frames = _write_labels(truth, pred, count)
            flags = "--truth", truth, "--pred", pred, "--label_fps", RATE
            seconds = _median(options, SSST, "score", *flags)
        scored = f"{frames:,} rows on each side, in {count} files at {RATE} fps"
        yield table.alone(f"`ssst score`, {scored}", "s", seconds, 3)
    # `predict` wants familiar footage, and `evaluate` some that the model did not train on.
    short = end_to_end.labelled_videos(options, _SHORT_MINUTES, end_to_end.VARIANTS[:1])
    long = end_to_end.labelled_videos(options, options.predict_minutes, end_to_end.VARIANTS[-1:])
    out, data = options.scratch / "out", options.scratch / "data"
    shutil.rmtree(data, ignore_errors=True)
    for source in (short, long):
        for run in ("first run", "second run"):
            _, seconds = processes.run((SSST, "prepare", "--source", source, "--data_dir", data))
            yield table.alone(f"`ssst prepare`, {source.name}, {run}", "s", seconds)
        shutil.rmtree(out, ignore_errors=True)
        flags = "--pred", source, "--source", source, "--phase", CHOLEC80[-1], "--out", out
        seconds = processes.run((SSST, "clips", *flags))[1]
        yield table.alone(f"`ssst clips` of the last seventh, {source.name}", "s", seconds)
    for recipe in RECIPES:
        model = end_to_end.model(options, recipe)
        flags = "--model", model, "--out", out / "results"
        commands = {
            "evaluate": flags,
            f"evaluate ({long.name})": (*flags, "--source", long, "--data_dir", data),
            f"predict ({short.name})": (*flags, short),
            f"predict --offline --overlay ({short.name})": (
                *flags,
                "--offline",
                "--overlay",
                short,
            ),
            "export": flags,
            "inspect": (model,),
        }
        if recipe == "paper":
            commands["sample"] = "--model", model, "--out", out / "sample.png"
        for name, rest in commands.items():
            for run, seconds in cold_and_warm(options, name.split()[0], *rest).items():
                yield table.alone(f"`ssst {name}`, {model.parent.name}, {run}", "s", seconds)


def _median(options: Options, *command: object) -> float:
    return statistics.median(processes.run(command)[1] for _ in range(options.repeats))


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
