"""Frames per second of DINOv2-small, from uint8 on the host to features on the host."""

import functools
import importlib.util
from collections.abc import Iterator

import machine
import processes
import table
from options import Options

_OWN_SIZE, _SMALLER_SIZES = 224, (168, 140)
_TARGET, _SMALLER_TARGET = 1, 2


def rows(options: Options) -> Iterator[table.Row]:
    for device in options.devices.split(","):
        if not machine.has(device):
            yield table.unmeasured(f"DINOv2-small features, {device.upper()}", "no GPU", _TARGET)
            continue
        peers = ["transformers", "torch.compile", *["OpenVINO"] * (device == "cpu")]
        fastest = machine.jax_on(device)["precision"]
        for precision in machine.precisions(device):
            for peer in peers:
                yield _row(options, device, (precision, _OWN_SIZE), (peer, precision), _TARGET)
        if device == "cpu":
            yield _row(options, device, (fastest, _OWN_SIZE), ("OpenVINO", "int8"), _TARGET)
            for size in _SMALLER_SIZES:  # The peer keeps its own size.
                yield _row(options, device, (fastest, size), ("OpenVINO", fastest), _SMALLER_TARGET)


def _row(
    options: Options, device: str, case: tuple[str, int], peer: tuple[str, str], target: float
) -> table.Row:
    work = f"DINOv2-small features, {case[0]}, {case[1]} px, {device.upper()}"
    ours, needed = _ours(options, device, *case), ["transformers"]
    needed += ["openvino"] * (peer[0] == "OpenVINO")
    missing = [name for name in needed if not importlib.util.find_spec(name)]
    if missing or not (theirs := _theirs(options, device, *peer)):
        reason = f"no {missing[0]}" if missing else f"{peer[0]} has no {peer[1]} on this CPU"
        return table.unmeasured(work, reason, target, table.amount(ours, "frames/s"))
    return table.versus(work, "frames/s", ours, {", ".join(peer): theirs}, target)


@functools.cache
def _ours(options: Options, device: str, precision: str, image_size: int) -> float:
    environment = processes.on(device) | processes.HUGE_PAGES
    arguments = {"precision": precision, "image_size": image_size, "seconds": options.seconds}
    return processes.call("ours.rates.features", environment, **arguments)[0]


@functools.cache
def _theirs(options: Options, device: str, peer: str, precision: str) -> float:
    function, arguments = "open_vino.features", {"precision": precision, "seconds": options.seconds}
    if peer != "OpenVINO":
        function, arguments = "rates.features", arguments | {"compiled": peer == "torch.compile"}
    runs = processes.baselines(function, options.baseline_huge_pages, device, **arguments)
    return max(rate or 0 for rate, _ in runs)
