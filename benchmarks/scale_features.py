"""Times `ssst train --recipe=dinov2`, with peak memory, on 100 operations and on 1,000.

    python benchmarks/scale_features.py SCRATCH_FOLDER    # Needs 8 GB there, and 25 GB in TMPDIR.

Each is 40 minutes at 1 fps, and every other one has labels. They are synthetic features of
DINOv2-small's size, since encoding 2.4 million frames takes a CPU days. The stages' lengths are
fixed, so that the work that grows with the data is what counts.
"""

import sys
from pathlib import Path

import numpy as np
from scale import measure

from ssst_jax.labels.phases import M2CAI16, UNLABELLED

SAMPLES, SIZE = 2400, 1536
STEPS = "--sorter_steps=500", "--classifier_steps=50"


def _write_operation(path: Path, number: int, means: np.ndarray, noise: np.ndarray) -> None:
    rng = np.random.default_rng(number)
    edges = np.cumsum(rng.dirichlet(np.full(len(means), 4)))[:-1] * SAMPLES
    ids = np.searchsorted(edges, np.arange(SAMPLES))
    features = means[ids] + noise[rng.integers(len(noise), size=SAMPLES)] + 0.3 * rng.choice(noise)
    labels = ids if number % 2 == 0 else np.full_like(ids, UNLABELLED)
    seconds = np.arange(SAMPLES)
    np.savez(path, features=np.float16(features), seconds=seconds, labels=labels, phases=M2CAI16)


def write_operations(folder: Path, numbers: range) -> None:
    rng = np.random.default_rng(0)
    means, noise = (rng.standard_normal((n, SIZE), np.float32) for n in (len(M2CAI16), 20_000))
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        _write_operation(folder / f"operation{number:04}.npz", number, 0.1 * means, noise)


def main(scratch: Path) -> None:
    folder = scratch / "features"
    for first, count in ((0, 100), (100, 1000)):
        write_operations(folder, range(first, count))
        flags = f"--features={folder}", f"--workdir={scratch / f'run_{count}'}", "--all_videos"
        print(f"{count} operations: {measure('train', *flags, *STEPS)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
