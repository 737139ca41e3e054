"""Times `ssst prepare` beside ffmpeg and OpenCV, each sampling H.264 at 1 fps to 256 px JPEGs.

Every time is a whole process's, start-up included. The baselines use every core: on one video
through the decoder's threads, and on several through one process per core.
"""

import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import table
import videos
from options import Options
from processes import SSST, Command, run, run_together

from ssst_jax.data.builds.prepared import find
from ssst_jax.data.config import DataConfig
from ssst_jax.runtime.threads import cores
from ssst_jax.video.decoding import Video, sample
from ssst_jax.video.preprocess import FramePreparer, Preprocessing

_TARGET = 2
CHECKED_SAMPLES = 40  # Past the first repeat of the footage.
# `grab` decodes a frame, and only `retrieve` pays for converting it.
OPENCV_LOOP = """
import sys, cv2
video, folder, threads = sys.argv[1:]
capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, int(threads)])
step, index = round(capture.get(cv2.CAP_PROP_FPS)), 0
while capture.grab():
    if index % step == 0:
        small = cv2.resize(capture.retrieve()[1], (256, 256), interpolation=cv2.INTER_AREA)
        cv2.imwrite(f"{folder}/{index}.jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 90])
    index += 1
"""


def ffmpeg(video: Path, folder: Path, threads: int, fps: float = 1) -> Command:
    sampling = ("-vf", f"fps={fps},scale=256:256", "-q:v", 3, folder / "%06d.jpg")
    return ("ffmpeg", "-nostdin", "-threads", threads, "-i", video, *sampling)


def opencv(video: Path, folder: Path, threads: int) -> Command:
    return (sys.executable, "-c", OPENCV_LOOP, video, folder, threads)


BASELINES = {"ffmpeg": ffmpeg, "OpenCV": opencv}


def rows(options: Options) -> Iterator[table.Row]:
    gops, counts = (videos.SHORT_GOP, videos.LONG_GOP), map(int, options.decoding_videos.split(","))
    for count, height, gop in itertools.product(counts, videos.MEGABITS, gops):
        minutes = options.decoding_minutes / count
        # Identical videos would be decoded only once.
        made = [
            videos.make(options.scratch, height, gop, minutes, options.footage, variant)
            for variant in range(count)
        ]
        with tempfile.TemporaryDirectory(dir=options.scratch) as work:
            (source := Path(work, "source")).mkdir()
            files = [Path(shutil.copy(video, source)) for video in made]
            ours = _prepare(files, Path(work, "data"))
            theirs = {name: _baseline(name, files, Path(work, name)) for name in BASELINES}
        case = f"`ssst prepare`, {height}p, GOP {gop}, {count} x {minutes:g} min"
        yield table.versus(case, "s", ours, theirs, _TARGET)


def _prepare(files: list[Path], data: Path) -> float:
    _, seconds = run((SSST, "prepare", "--source", files[0].parent, "--data_dir", data))
    prepared = {op.name: op for op in find(DataConfig(dataset="folder", data_dir=data)).operations}
    for file in files:
        prepare = FramePreparer(Preprocessing())
        full_decode = sample(Video(file, str(file)).displayed(), fps=1)
        pairs = zip(full_decode, prepared[file.stem].jpegs(), strict=True)
        if any(prepare(rgb) != jpeg for (_, rgb), jpeg in itertools.islice(pairs, CHECKED_SAMPLES)):
            raise RuntimeError(f"{file}: the prepared frames are not a full decode's.")
    return seconds


def _baseline(name: str, files: list[Path], out: Path) -> float:
    threads = 0 if len(files) == 1 else max(1, cores() // len(files))  # With 0, it chooses.
    for file in files:
        (out / file.stem).mkdir(parents=True)
    seconds = run_together([BASELINES[name](file, out / file.stem, threads) for file in files])
    if not all(any(folder.iterdir()) for folder in out.iterdir()):
        raise RuntimeError(f"{name} wrote no frames.")
    return seconds
