"""Steps per second of the paper's three stages, with their input pipelines."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import machine
import processes
import table
from options import PRECISIONS, Options

# Only the GAN has a bfloat16 form.
_CASES = (*(("gan", each) for each in PRECISIONS), ("sorter", "float32"), ("classifier", "float32"))
_TARGETS = {"cpu": {"eager": 1}, "gpu": {"eager": 3, "compiled": 1.2}}


def rows(options: Options) -> Iterator[table.Row]:
    for device in options.devices.split(","):
        for (mode, target), case in itertools.product(_TARGETS[device].items(), _CASES):
            work = f"Training the {case[0]}, {case[1]}, {device.upper()}, against {mode}"
            if not machine.has(device):
                yield table.unmeasured(work, "no GPU", target)
                continue
            if case[1] not in machine.precisions(device):
                yield table.unmeasured(work, f"this {device.upper()} has no {case[1]}", target)
                continue
            ours = _ours(options, device, case)
            arguments = _arguments(options, case) | {"compiled": mode == "compiled"}
            runs = processes.baselines(
                "rates.steps", options.baseline_huge_pages, device, **arguments
            )
            theirs = {"PyTorch": max(rate for rate, _ in runs)}
            yield table.versus(work, "steps/s", ours, theirs, target)


@functools.cache
def _ours(options: Options, device: str, case: tuple[str, str]) -> float:
    environment = processes.on(device) | processes.HUGE_PAGES
    return processes.call("ours.rates.steps", environment, **_arguments(options, case))[0]


def _arguments(options: Options, case: tuple[str, str]) -> dict[str, Any]:
    sizes = {"width": options.width, "frames": options.frames, "seconds": options.seconds}
    return {"name": case[0], "precision": case[1], **sizes}
