"""How soon `ssst label` answers, with few videos and with many.

The videos are short and generated, and DINOv2 sees them at 28 px, so that the server's work counts.
"""

import json
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import table
import videos
from options import Options
from processes import SSST

_SECONDS, _PHASES = 20, ("first", "second")
_PATIENCE_SECONDS = 1800


def rows(options: Options) -> Iterator[table.Row]:
    for count in map(int, options.study_operations.split(",")):
        shutil.rmtree(home := options.scratch / f"labelling_{count}", ignore_errors=True)
        _write_videos(home / "videos", count)
        flags = [f"--{name}={home / name}" for name in ("workdir", "data_dir")]
        flags += f"--source={home / 'videos'}", "--image_size=28", f"--phases={','.join(_PHASES)}"
        command, began, timed = [SSST, "label", "--nobrowser", *flags], time.perf_counter(), []
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                address = server.stdout.readline().decode().strip()
                for name, step in _steps(address, count).items():
                    step()
                    seconds, began = time.perf_counter() - began, time.perf_counter()
                    timed.append(table.alone(f"`ssst label`, {count} videos: {name}", "s", seconds))
            finally:
                server.terminate()
        yield from timed  # Only now, or the server's work would count as another program's.


def _steps(address: str, count: int) -> dict[str, Callable[[], object]]:
    def fetch(path: str, body: object = None) -> bytes:
        sent = {"data": json.dumps(body).encode(), "method": "PUT"} if body else {}
        with urllib.request.urlopen(urllib.request.Request(address + path, **sent)) as response:
            return response.read()

    def wait(path: str, done: Callable[[Any], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done(answer := json.loads(fetch(path))):
            if answer["faults"] or time.monotonic() > deadline:
                raise RuntimeError(f"The server got no further: {answer['faults']}")
            time.sleep(0.2)

    def save(index: int) -> None:
        half, revision = _SECONDS / 2, json.loads(fetch(f"videos/{index}"))["revision"]
        segments = [
            {"start": phase * half, "end": (phase + 1) * half, "phase": phase, "accepted": False}
            for phase in range(len(_PHASES))
        ]
        body = {"labels": {"segments": segments, "points": []}, "phases": _PHASES}
        fetch(f"videos/{index}/labels", body | {"seconds": _SECONDS, "revision": revision})

    return {
        "from the start to the first page": lambda: fetch(""),
        "decoding and encoding all": lambda: wait("overview", lambda got: got["ready"] == count),
        "the editor's page": lambda: fetch("video0"),
        "a save": lambda: save(0),
        "the first proposal": lambda: wait("videos/1", lambda got: got["proposalNumber"]),
        "the first page again": lambda: fetch(""),
    }


def _write_videos(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    for seed in range(count):
        life = f"life=size=16x12:rate=5:seed={seed + 1}:death_color=gray,scale=320:240"
        output = "-t", _SECONDS, "-pix_fmt", "yuv420p", "-preset", "ultrafast"
        videos.ffmpeg("-f", "lavfi", "-i", life, *output, folder / f"case{seed}.mp4")
