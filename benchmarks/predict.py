"""`ssst predict` on a long video, beside the OpenCV loop and PyTorch. Start-up is included."""

import csv
import itertools
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import commands
import end_to_end
import machine
import processes
import table
import videos
from etils import epath
from options import Options

from ssst_jax.recipes.registry import RECIPES
from ssst_jax.store.workdir import find_checkpoint

_TARGET = 2


def rows(options: Options) -> Iterator[table.Row]:
    minutes = options.predict_minutes
    for recipe, gop in itertools.product(RECIPES, (videos.SHORT_GOP, videos.LONG_GOP)):
        model = end_to_end.model(options, recipe)
        video = videos.make(options.scratch, 480, gop, minutes, options.footage)
        case = f"{minutes:g} min of 480p, GOP {gop}"
        yield from beside_baseline(options, model, video, minutes, case, _TARGET)
        if gop == videos.LONG_GOP:
            yield table.alone(
                f"The same, {recipe}, known to --data_dir", "s", _known(options, model, video)
            )


def beside_baseline(
    options: Options, model: Path, video: Path, minutes: float, case: str, target: float
) -> Iterator[table.Row]:
    device, out = options.device, options.scratch / "out"
    record = find_checkpoint(epath.Path(model)).record
    ours = commands.cold_and_warm(options, "predict", "--model", model, "--out", out, video)
    _check_length(out / f"{video.stem}_pred.csv", minutes, record.task.fps)
    # The paper's frozen encoder always runs in float32.
    precision = machine.jax_on(device)["precision"] if record.recipe == "dinov2" else "float32"
    runs = processes.baselines(
        "predict.write",
        options.baseline_huge_pages,
        device,
        video=video,
        out=out / "baseline.csv",
        settings=end_to_end.settings_of(options, record, precision),
    )
    theirs = {"OpenCV, PyTorch": min(seconds for _, seconds in runs)}
    _check_length(out / "baseline.csv", minutes, record.task.fps)
    flag = " --keyframes" if record.task.preprocessing.keyframes else ""
    work = f"`ssst predict{flag}`, {record.recipe}, {precision}, {case}, {device.upper()}"
    for run, seconds in ours.items():
        yield table.versus(f"{work}, {run}", "s", seconds, theirs, target)


def _known(options: Options, model: Path, video: Path) -> float:
    """The seconds of a second run, once a first has filled the caches."""
    with tempfile.TemporaryDirectory(dir=options.scratch) as work:
        flags = "--model", model, "--out", Path(work, "out"), "--data_dir", Path(work, "data")
        command = processes.SSST, "predict", *flags, video
        processes.run(command, processes.on(options.device))
        return processes.run(command, processes.on(options.device))[1]


def _check_length(prediction: Path, minutes: float, fps: float) -> None:
    *_, last = csv.DictReader(prediction.read_text(encoding="utf-8-sig").splitlines())
    if not math.isclose(float(last["end"]), 60 * minutes, abs_tol=2 / fps):
        raise RuntimeError(f"{prediction} ends at {last['end']} s, and not with the video.")
