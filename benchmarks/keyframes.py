"""`--keyframes` on 1080p. It samples other frames than OpenCV does, so this is not like for like.

`ssst predict` stands beside the OpenCV loop and PyTorch, and `ssst prepare` beside ffmpeg's own
keyframe modes. Every time is a whole process's, start-up included.
"""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import end_to_end
import predict
import processes
import table
import videos
from options import Options
from processes import SSST

from ssst_jax.recipes.registry import RECIPES

_TARGET = 10
_PHASE_SECONDS = 240
# The first decodes only keyframes. The second does not even read the others, nor check them.
_FFMPEG_MODES = "-skip_frame", "-discard"


def rows(options: Options) -> Iterator[table.Row]:
    minutes, models = options.keyframes_minutes, {name: _model(options, name) for name in RECIPES}
    for gop in map(int, options.keyframes_gops.split(",")):
        video = videos.make(options.scratch, 1080, gop, minutes, options.footage)
        case = f"{minutes:g} min of 1080p, GOP {gop}"
        yield _prepare(options, video, f"`ssst prepare --keyframes`, {case}")
        for model in models.values():
            yield from predict.beside_baseline(options, model, video, minutes, case, _TARGET)


def _prepare(options: Options, video: Path, work: str) -> table.Row:
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        (source := Path(scratch, "source")).mkdir()
        (source / video.name).symlink_to(video)
        flags = "--keyframes", "--source", source, "--data_dir", Path(scratch, "data")
        _, ours = processes.run((SSST, "prepare", *flags))
        theirs = {}
        for mode in _FFMPEG_MODES:
            (out := Path(scratch, mode)).mkdir()
            sampling = "-vf", "scale=256:256,fps=1", "-q:v", 3, out / "%06d.jpg"
            command = "ffmpeg", "-nostdin", mode, "nokey", "-i", video, *sampling
            theirs[f"ffmpeg {mode} nokey"] = processes.run(command)[1]
    return table.versus(work, "s", ours, theirs, 1)


def _model(options: Options, recipe: str) -> Path:
    """Barely trained, on two made-up phases that are long enough for any of the GOPs."""
    shutil.rmtree(home := options.scratch / "models" / f"{recipe}_keyframes", ignore_errors=True)
    (source := home / "source").mkdir(parents=True)
    video = videos.make(
        options.scratch, 1080, videos.LONG_GOP, _PHASE_SECONDS / 30, options.footage
    )
    (source / "video.mp4").symlink_to(video)
    middle, end = _PHASE_SECONDS, 2 * _PHASE_SECONDS
    (source / "video.csv").write_text(f"start,end,phase\n0,{middle},first\n{middle},{end},second")
    flags = {"source": source, "data_dir": home / "data", "workdir": home / "workdir"}
    flags |= end_to_end.recipe_flags(options, recipe, steps=2)
    given = (f"--{name}={value}" for name, value in flags.items())
    processes.run(
        (SSST, "train", "--keyframes", "--all_videos", *given), processes.on(options.device)
    )
    return home / "workdir"
