"""Times `prepare`, `features` or `predict` on one single-core process, and then on two.

    python benchmarks/division.py SCRATCH prepare [--clip VIDEO] [--minutes M]
    python benchmarks/division.py SCRATCH predict --model=MODEL

Other flags go to the command. It needs two idle cores. Each side starts with no frames, features
or compiled code, and both must write the same files.
"""

import argparse
import concurrent.futures
import json
import os
import shutil
import socket
import time
from pathlib import Path

import videos
from processes import SSST, on, run

_MINUTES = {"prepare": 15.0, "features": 2.0, "predict": 2.0}
_RESULTS = {"prepare": "data/folder/*/*/*", "features": "out/*.npz", "predict": "out/*.csv"}


def seconds(arguments: list[object], count: int, compiled: Path) -> float:
    """Of a whole job, with each process held to a core of its own."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    commands = []
    for index, core in enumerate((sorted(os.sched_getaffinity(0)) * count)[:count]):
        cluster = f"--coordinator=127.0.0.1:{port} --process_count={count} --process_id={index}"
        commands.append(["taskset", "-c", core, SSST, *arguments, *cluster.split() * (count > 1)])
    began = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        list(pool.map(run, commands, [on("cpu", compiled)] * count))
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("command", choices=_MINUTES)
    parser.add_argument("--clip", type=Path, help="Footage to repeat, in place of generated.")
    parser.add_argument("--minutes", type=float, help="Of each of four 480p videos.")
    given, flags = parser.parse_known_args()
    command, scratch = given.command, given.scratch.resolve()
    minutes = given.minutes or _MINUTES[command]
    source, folder = scratch / "division_source", scratch / "division"
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir(parents=True)
    for variant in range(4):
        video = videos.make(scratch, 480, videos.LONG_GOP, minutes, given.clip, variant)
        (source / f"case{variant}.mp4").symlink_to(video)
    arguments = [command, f"--data_dir={folder}/data", *flags]
    arguments += [] if command == "prepare" else [f"--out={folder}/out"]
    arguments += ["--force", source] if command == "predict" else [f"--source={source}"]
    times, outputs = [], []
    for count in (1, 2):
        shutil.rmtree(folder, ignore_errors=True)
        times.append(seconds(arguments, count, folder / "compiled"))
        outputs.append({path.name: path.read_bytes() for path in folder.glob(_RESULTS[command])})
    if not outputs[0] or outputs[0] != outputs[1]:
        raise RuntimeError("Two processes wrote other files than one.")
    figures = {"one_s": times[0], "two_s": times[1], "ratio": times[0] / times[1]}
    rounded = {name: round(value, 2) for name, value in figures.items()}
    print(json.dumps({"command": command, "video_minutes": 4 * minutes, **rounded}))


if __name__ == "__main__":
    main()
