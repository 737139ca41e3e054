"""Frames per second of DINOv2-small at 224 px, from uint8 on the host to features on the host."""

import importlib.util
import itertools
from collections.abc import Iterator

import machine
import processes
import table
from options import PRECISIONS, Options

_TARGET = 1


def rows(options: Options) -> Iterator[table.Row]:
    for device, precision in itertools.product(options.devices.split(","), PRECISIONS):
        work = f"DINOv2-small features, {precision}, {device.upper()}"
        if not machine.has(device):
            yield table.unmeasured(work, "no GPU", _TARGET)
            continue
        arguments = {"precision": precision, "seconds": options.seconds}
        environment = processes.on(device) | processes.HUGE_PAGES
        ours, _ = processes.call("ours.rates.features", environment, **arguments)
        if not importlib.util.find_spec("transformers"):
            yield table.unmeasured(work, "no transformers", _TARGET, table.amount(ours, "frames/s"))
            continue
        runs = processes.baselines(
            "rates.features", options.baseline_huge_pages, device, **arguments
        )
        rate, batch = max(best for best, _ in runs)
        yield table.versus(work, "frames/s", ours, {f"transformers, batch {batch}": rate}, _TARGET)
