"""Writes made-up operations as video and label files, laid out like m2cai16's download."""

import concurrent.futures
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from ssst_jax.data.synthetic import scene, script
from ssst_jax.labels.phases import M2CAI16
from ssst_jax.runtime.files import write_text
from ssst_jax.runtime.progress import progress
from ssst_jax.runtime.threads import cores

FPS = 4


def write_operations(folder: Path, train: int, test: int, mean_seconds: float) -> None:
    """Renders the operations that `folder` lacks. The same arguments give the same files."""
    stems = [f"train_dataset/workflow_video_{n:02}" for n in range(1, train + 1)]
    stems += [f"test_dataset/test_workflow_video_{n:02}" for n in range(1, test + 1)]
    if not (folder / "README.txt").exists():
        write_text(
            folder / "README.txt", "Synthetic operations in m2cai16's layout. No real data.\n"
        )
    with concurrent.futures.ThreadPoolExecutor(cores()) as pool:
        jobs = [
            pool.submit(_write_operation, folder / stem, seed, mean_seconds)
            for seed, stem in enumerate(stems)
            if not (folder / f"{stem}.txt").exists()
        ]
        for job in progress("render", "video", iterable=jobs, disable=not jobs):
            job.result()


def _write_operation(stem: Path, seed: int, mean_seconds: float) -> None:
    """The labels come last, so that they show the video to be whole."""
    rng = np.random.default_rng(seed)
    phases = script.phase_per_frame(rng, mean_seconds * FPS)
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_video(stem.with_suffix(".mp4"), scene.Scene(rng).frames(phases, FPS), FPS)
    write_table(stem.with_suffix(".txt"), phases)


def write_table(path: Path, phases: Iterable[int]) -> None:
    rows = "".join(f"{frame}\t{M2CAI16[phase]}\n" for frame, phase in enumerate(phases))
    write_text(path, "Frame\tPhase\n" + rows)


def write_video(path: Path, frames: Iterable[np.ndarray], fps: int) -> None:
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast"})
        encoder = stream.codec_context
        for rgb in frames:
            if not encoder.is_open:
                encoder.height, encoder.width, encoder.thread_count = *rgb.shape[:2], 1
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())
