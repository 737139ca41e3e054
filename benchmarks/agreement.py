"""Checks that a GPU gives the CPU's losses, gradients and features, on the same inputs."""

from collections.abc import Iterator
from pathlib import Path

import machine
import numpy as np
import processes
import table
from options import Options

# Of the difference's norm over the CPU's. Gradients get more, since rounding can flip a ReLU.
_TOLERANCES = {
    "float32": {"loss": 1e-4, "features": 1e-4, "gradient": 1e-2},
    "bfloat16": {"loss": 3e-2, "features": 3e-2, "gradient": 0.2},
}


def rows(options: Options) -> Iterator[table.Row]:
    if options.device != "gpu":
        reason = "not asked for" if machine.has("gpu") else "no GPU"
        yield table.unmeasured("The GPU's agreement with the CPU", reason)
        return
    files = {device: options.scratch / f"outputs_{device}.npz" for device in ("cpu", "gpu")}
    for device, file in files.items():
        processes.call("ours.outputs.save", processes.on(device), file=file, width=options.width)
    yield from _differences(*files.values())


def _differences(cpu: Path, gpu: Path) -> Iterator[table.Row]:
    with np.load(cpu) as expected, np.load(gpu) as found:
        for key in expected:
            name, precision, kind = key.split()
            error = np.linalg.norm(found[key] - expected[key]) / np.linalg.norm(expected[key])
            work = f"GPU against CPU: relative error of the {name} {kind}, {precision}"
            yield table.alone(work, "", float(error), _TOLERANCES[precision][kind])
