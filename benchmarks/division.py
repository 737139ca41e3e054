"""Times `prepare`, `features` and `predict` on one single-core process, then on two.

    python benchmarks/division.py SCRATCH [--clip VIDEO] [--minutes M] [--model MODEL]

It needs two idle cores. Every run starts with empty frame and feature caches, and both must write
the same files. `predict` is timed only with a --model.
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


def seconds(arguments: list[object], count: int, scratch: Path) -> float:
    """Of a whole job, with each process held to a core of its own."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        cluster = [
            f"--coordinator=127.0.0.1:{listener.getsockname()[1]}",
            f"--process_count={count}",
        ]
    commands = [
        [
            "taskset",
            "-c",
            core,
            SSST,
            *arguments,
            *([*cluster, f"--process_id={index}"] * (count > 1)),
        ]
        for index, core in enumerate((sorted(os.sched_getaffinity(0)) * count)[:count])
    ]
    began = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        list(pool.map(run, commands, [on("cpu", scratch / "compiled")] * count))
    return time.perf_counter() - began


def compare(command: str, flags: list[object], scratch: Path) -> dict[str, object]:
    folder, times, outputs = scratch / "division", [], []
    places = [f"--data_dir={folder}/data"] + [f"--out={folder}/out"] * (command != "prepare")
    results = "data/folder/*/*/*.array_record*" if command == "prepare" else "out/*.[cn][sp][vz]"
    for count in (1, 2):
        shutil.rmtree(folder, ignore_errors=True)
        times.append(seconds([command, *places, *flags], count, scratch))
        outputs.append({path.name: path.read_bytes() for path in folder.glob(results)})
    if not outputs[0] or outputs[0] != outputs[1]:
        raise RuntimeError(f"{command}: two processes wrote other files than one.")
    one, two = (round(each, 1) for each in times)
    return {"command": command, "one_s": one, "two_s": two, "ratio": round(one / two, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--clip", type=Path, help="Footage to repeat, in place of generated.")
    parser.add_argument("--minutes", type=float, default=20, help="Of each of four videos.")
    parser.add_argument("--commands", default="prepare,features,predict")
    parser.add_argument("--encoder", default="facebook/dinov2-small", help="For features.")
    parser.add_argument("--model", help="For predict.")
    given = parser.parse_args()
    scratch = given.scratch.resolve()
    shutil.rmtree(source := scratch / "division_source", ignore_errors=True)
    source.mkdir(parents=True)
    for variant in range(4):
        video = videos.make(scratch, 480, videos.LONG_GOP, given.minutes, given.clip, variant)
        (source / f"case{variant}.mp4").hardlink_to(video)
    flags: dict[str, list[object]] = {
        "prepare": [f"--source={source}"],
        "features": [f"--source={source}", f"--encoder={given.encoder}"],
        "predict": [f"--model={given.model}", "--force", source],
    }
    for command in given.commands.split(","):
        if command != "predict" or given.model:
            print(json.dumps(compare(command, flags[command], scratch)), flush=True)


if __name__ == "__main__":
    main()
