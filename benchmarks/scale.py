"""Times `ssst prepare` and `ssst train`, with peak memory, at m2cai16's size and ten times that.

    python benchmarks/scale.py SCRATCH_FOLDER    # Needs 30 GB of disk.

The videos are synthetic: a drifting texture at 1 fps, whose JPEGs are as large as real ones.
Each set is prepared three times: afresh, unchanged, and with one label corrected.
The larger set links to each training video ten times, so it decodes nothing again.
The model is narrow and its GAN short, so that the work that grows with the data is what counts.
"""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ssst_jax.data.synthetic import download
from ssst_jax.labels.phases import M2CAI16
from ssst_jax.runtime.threads import cores

VIDEOS = {"train": (27, 2504), "test": (14, 1929)}  # 67,608 and 27,006 frames.
MODEL = ("--width=4", "--lstm_size=16", "--gan_steps=100")
SIZE = 256


def write_video(path: Path, seconds: int, seed: int) -> None:
    coarse = np.random.default_rng(seed).integers(40, 200, (SIZE // 3, SIZE // 6, 3), np.uint8)
    texture = np.asarray(Image.fromarray(coarse).resize((SIZE, 2 * SIZE)))
    download.write_video(path, (texture[2 * s % SIZE :][:SIZE] for s in range(seconds)), fps=1)


def write_source(scratch: Path, copies: int) -> Path:
    source = scratch / f"source_{copies}x"
    for split, (count, seconds) in VIDEOS.items():
        (source / split).mkdir(parents=True)
        rows = [f"{index * seconds // 8},{name}" for index, name in enumerate(M2CAI16)]
        for number in range(count):
            video = scratch / f"{split}{number}.mp4"
            if not video.exists():
                write_video(video, seconds, seed=seconds + number)
            for copy in range(copies if split == "train" else 1):
                link = source / split / f"{video.stem}_{copy}.mp4"
                link.symlink_to(video)
                link.with_suffix(".csv").write_text("\n".join(["start,phase", *rows]))
    return source


def correct_a_label(source: Path) -> None:
    """Makes one video's first phase start five seconds later."""
    table = source / "train/train0_0.csv"
    table.write_text(table.read_text().replace("\n0,", "\n5,"))


def disk_use(folder: Path) -> int:
    """In bytes. Hard links to one file count once."""
    return sum({(s := path.stat()).st_ino: s.st_size for path in folder.rglob("*")}.values())


def measure(*arguments: str) -> str:
    """Runs `ssst`, and gives its time and peak resident memory."""
    started = time.monotonic()
    command = [sys.executable, "-m", "ssst_jax", *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return f"{time.monotonic() - started:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def main(scratch: Path) -> None:
    print(f"{cores()} cores, Python {platform.python_version()}")
    data = f"--data_dir={scratch / 'data'}"
    for copies in (1, 10):
        source = write_source(scratch, copies)
        preparing, again = (measure("prepare", f"--source={source}", data) for _ in range(2))
        build = max(scratch.glob("data/folder/*/1.0.0"), key=lambda path: path.stat().st_mtime)
        stored = sum(path.stat().st_size for path in build.glob("*-train.*")) / 1e9
        before = disk_use(scratch / "data")
        correct_a_label(source)
        correcting = measure("prepare", f"--source={source}", data)
        added = (disk_use(scratch / "data") - before) / 1e6
        training = measure("train", f"--workdir={scratch / f'run_{copies}x'}", data, *MODEL)
        frames = copies * VIDEOS["train"][0] * VIDEOS["train"][1]
        print(
            f"{frames} frames, {stored:.1f} GB: prepare {preparing}; again {again}; "
            f"one label corrected {correcting}, {added:.0f} MB more on disk; train {training}",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
