"""How many edited copies of some videos are recognised, and how many false alarms there are.

    python benchmarks/copies.py --fps 1 VIDEO...

The videos must be different recordings. Each is copied twice, with the edits taken in turn.
"""

import argparse
import dataclasses
import itertools
import tempfile
import time
from pathlib import Path

import videos

from ssst_jax.data.config import DataConfig
from ssst_jax.data.copies import fingerprints
from ssst_jax.data.operation import Operation
from ssst_jax.workflows.prepare import prepare

EDITS = {
    "small": "scale=160:120",
    "bright": "scale=320:240,eq=brightness=0.12:contrast=0.85:gamma=1.2,hue=h=20:s=0.7",
    "black_bars": "scale=320:240,pad=426:280:53:20",
    "grey_bars": "scale=320:240,pad=426:240:53:0:gray",
    "cropped": "crop=iw*0.9:ih*0.9,scale=320:240",
    "logo": "scale=320:240,drawbox=10:10:90:40:white:fill",
}


def write_copies(folder: Path, originals: list[Path], fps: float) -> None:
    """Links `N_original`, and writes `N_frame_EDIT` and `N_half_EDIT`, which start that late."""
    trims = {"frame": "start_frame=1", "half": f"start={0.5 / fps}"}
    edits = list(EDITS)
    for number, original in enumerate(originals):
        (folder / f"{number}_original{original.suffix}").symlink_to(original.resolve())
        outputs: list[object] = []
        for turn, (trim, start) in enumerate(trims.items()):
            edit = edits[(number + 3 * turn) % len(edits)]
            filters = f"trim={start},setpts=PTS-STARTPTS,fps={fps}:round=up,{EDITS[edit]}"
            outputs += ["-an", "-vf", filters, "-preset", "ultrafast", "-crf", 32]
            outputs.append(folder / f"{number}_{trim}_{edit}.mp4")
        videos.ffmpeg("-i", original, *outputs)


def excerpt(operation: Operation, samples: int) -> Operation:
    """The middle of an operation."""
    first = max(0, (len(operation.labels) - samples) // 2)
    jpegs = list(itertools.islice(operation.jpegs(), first, first + samples))
    cut = {"labels": operation.labels[:samples], "digest": f"{operation.digest}_{samples}"}
    return dataclasses.replace(operation, jpegs=lambda: jpegs, **cut)


def report(operations: list[Operation]) -> None:
    originals, frame, half = (
        [op for op in operations if op.name.split("_")[1] == kind]
        for kind in ("original", "frame", "half")
    )
    start = time.process_time()
    known = [fingerprints.of(operation) for operation in originals]
    each = (time.process_time() - start) / sum(len(op.labels) for op in originals)
    print(f"{1000 * each:.2f} ms of CPU per sample. The longest is {max(map(len, known))} bytes.")
    rows = {"unedited": originals, "a frame late": frame, "half a sample late": half}
    rows |= {f"{n} samples of that": [excerpt(op, n) for op in half] for n in (120, 60, 30)}
    for title, copies in rows.items():
        missed = [op.name for n, op in enumerate(copies) if not fingerprints.seen([op], [known[n]])]
        others = [known[:n] + known[n + 1 :] for n in range(len(known))]
        alarms = sum(len(fingerprints.seen([op], others[n])) for n, op in enumerate(copies))
        found = f"{len(copies) - len(missed)} of {len(copies)} found"
        print(f"{title}: {found}, {alarms} false alarms. Missed: {' '.join(missed) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--fps", type=float, default=1.0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "source")).mkdir()
        write_copies(source, options.videos, options.fps)
        config = DataConfig(source, data_dir=Path(scratch, "data"), fps=options.fps)
        report(prepare(config).operations)


if __name__ == "__main__":
    main()
