"""From video files to a scored model: `ssst train`, beside ffmpeg and then PyTorch.

Each side starts with nothing cached but DINOv2's weights, and tests on the last video.
"""

import dataclasses
import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import decoding
import machine
import processes
import table
import videos
from etils import epath
from options import Options

from ssst_jax.data.sources.listing import VIDEO_SUFFIXES
from ssst_jax.labels.phases import CHOLEC80
from ssst_jax.recipes.registry import RECIPES
from ssst_jax.store.record import Record
from ssst_jax.store.workdir import find_checkpoint

VARIANTS = range(3)  # Of the footage, a video apiece. The last is the test video.
_TARGET = 2

_AS_THE_BASELINE = {"trainable": "temporal", "tcn": False}  # It has neither tuning nor TCNs.


def rows(options: Options) -> Iterator[table.Row]:
    files = _files(options)
    data = Path(options.source).name if options.source else f"{options.training_minutes:g} min each"
    for recipe, precision in itertools.product(RECIPES, machine.precisions(options.device)):
        workdir = _workdir(options, recipe, precision)
        ours = _train(options, files, recipe, precision, workdir)
        accuracy, theirs = _baseline(options, files, precision, workdir)
        work = f"{len(files)} videos ({data}) to a scored {recipe} model, {precision}"
        work += f", {options.device.upper()}" + ("" if options.source else ", made-up labels")
        row = table.versus(work, "s", ours, {"ffmpeg, PyTorch": theirs}, _TARGET)
        scores = json.loads((workdir / "metrics.json").read_text())
        yield row._replace(
            ours=f"{row.ours} (accuracy {scores['strict']['accuracy']['mean']:.1f})",
            baseline=f"{row.baseline} (accuracy {accuracy:.1f})",
        )


def model(options: Options, recipe: str) -> Path:
    """The workdir that `rows` left, or else one of the same shape, barely trained."""
    for name in (machine.jax_on(options.device)["precision"], "brief"):
        if ((workdir := _workdir(options, recipe, name)) / "metrics.json").exists():
            return workdir
    brief = dataclasses.replace(options, source=None, fps=1, steps=2, training_minutes=0.4)
    _train(brief, _files(brief), recipe, "auto", workdir)
    return workdir


def _workdir(options: Options, recipe: str, name: str) -> Path:
    return options.scratch / "models" / f"{recipe}_{name}" / "workdir"


def _files(options: Options) -> list[Path]:
    source = Path(options.source or labelled_videos(options, options.training_minutes, VARIANTS))
    return sorted(path for path in source.iterdir() if path.suffix.lower() in VIDEO_SUFFIXES)


def labelled_videos(options: Options, minutes: float, variants: range) -> Path:
    """Their labels have nothing to do with their pictures, so they serve for timing alone."""
    shutil.rmtree(folder := options.scratch / f"{len(variants)}x{minutes:g}min", True)
    folder.mkdir()
    for index in variants:
        seconds = round(60 * minutes)
        video = videos.make(options.scratch, 480, videos.LONG_GOP, minutes, options.footage, index)
        shutil.copyfile(video, folder / f"{index}.mp4")
        edges = [seconds * part // len(CHOLEC80) for part in range(len(CHOLEC80) + 1)]
        lines = [f"{edges[i]},{edges[i + 1]},{phase}" for i, phase in enumerate(CHOLEC80)]
        (folder / f"{index}.csv").write_text("\n".join(["start,end,phase", *lines]))
    return folder


def _train(
    options: Options, files: list[Path], recipe: str, precision: str, workdir: Path
) -> float:
    shutil.rmtree(home := workdir.parent, ignore_errors=True)
    flags = {"source": files[0].parent, "test_videos": files[-1].stem, "fps": options.fps}
    flags |= {"data_dir": home / "data", "workdir": workdir}
    flags |= {"precision": precision, **recipe_flags(options, recipe, options.steps)}
    command = processes.SSST, "train", *(f"--{name}={value}" for name, value in flags.items())
    return processes.run(command, processes.on(options.device, home / "compiled"))[1]


def recipe_flags(options: Options, recipe: str, steps: int | None) -> dict[str, object]:
    """For a model that the baseline can match."""
    own = {"width": options.width} if recipe == "paper" else _AS_THE_BASELINE
    lengths = {f"{stage}_steps": steps for stage in RECIPES[recipe].stages if steps}
    return {"recipe": recipe, **own, **lengths}


def _baseline(
    options: Options, files: list[Path], precision: str, workdir: Path
) -> tuple[float, float]:
    """Its accuracy and seconds, with the phases and step counts that ours took."""
    record = find_checkpoint(epath.Path(workdir)).record
    with tempfile.TemporaryDirectory(dir=options.scratch) as work:
        folders = {file: Path(work, file.stem) for file in files}
        for folder in folders.values():
            folder.mkdir()
        commands = [decoding.ffmpeg(*pair, threads=0, fps=options.fps) for pair in folders.items()]
        sampling = processes.run_together(commands)
        runs = processes.baselines(
            "train.accuracy",
            options.baseline_huge_pages,
            options.device,
            videos=[(folder, file.with_suffix(".csv")) for file, folder in folders.items()],
            steps={stage.stage: stage.steps for stage in record.lineage},
            settings=settings_of(options, record, precision),
        )
        accuracy, seconds = min(runs, key=lambda run: run[1])
    return accuracy, sampling + seconds


def settings_of(options: Options, record: Record, precision: str) -> dict[str, object]:
    """What a baseline needs to build the same model as ours."""
    settings = {name: value for stage in record.lineage for name, value in stage.settings.items()}
    settings |= {"precision": precision, "fps": record.task.fps, "phases": record.task.phases}
    return settings | {"encoding_batch": options.baseline_batch}
