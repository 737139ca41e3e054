"""Times `ssst prepare` beside ffmpeg and OpenCV, each sampling H.264 at 1 fps to 256 px JPEGs.

Every time is a whole process's, start-up included. The baselines use every core: on one video
through the decoder's threads, and on several through one process per core.
"""

import itertools
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import table
import videos
from options import Options
from processes import SSST, Command, run, run_together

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
        video = videos.make(options.scratch, height, gop, minutes, options.footage)
        with tempfile.TemporaryDirectory(dir=options.scratch) as work:
            copies = _copies(video, Path(work, "source"), count)
            ours = _prepare(copies, Path(work, "data"))
            theirs = {name: _baseline(name, copies, Path(work, name)) for name in BASELINES}
        case = f"`ssst prepare`, {height}p, GOP {gop}, {count} x {minutes:g} min"
        yield table.versus(case, "s", ours, theirs, _TARGET)


def _copies(video: Path, folder: Path, count: int) -> list[Path]:
    folder.mkdir()
    return [shutil.copyfile(video, folder / f"{index}.mp4") for index in range(count)]


def _prepare(copies: list[Path], data: Path) -> float:
    _, seconds = run((SSST, "prepare", "--source", copies[0].parent, "--data_dir", data))
    prepare = FramePreparer(Preprocessing())
    full_decode = sample(Video(copies[0], str(copies[0])).displayed(), fps=1)
    expected = [prepare(rgb) for _, rgb in itertools.islice(full_decode, CHECKED_SAMPLES)]
    for copy, stored in zip(copies, data.glob("frame_cache/*.zip"), strict=True):
        with zipfile.ZipFile(stored) as archive:
            if expected != [archive.read(name) for name in archive.namelist()[:CHECKED_SAMPLES]]:
                raise RuntimeError(f"{copy}: the prepared frames are not a full decode's.")
    return seconds


def _baseline(name: str, copies: list[Path], out: Path) -> float:
    threads = 0 if len(copies) == 1 else max(1, cores() // len(copies))  # With 0, it chooses.
    for copy in copies:
        (out / copy.stem).mkdir(parents=True)
    seconds = run_together([BASELINES[name](copy, out / copy.stem, threads) for copy in copies])
    if not all(any(folder.iterdir()) for folder in out.iterdir()):
        raise RuntimeError(f"{name} wrote no frames.")
    return seconds
