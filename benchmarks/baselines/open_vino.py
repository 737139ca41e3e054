"""DINOv2's features per second through OpenVINO, converted from the `transformers` model."""

import sys

import generated
import numpy as np
import torch
from processes import rate

from baselines import vit

# Merely importing OpenVINO reports to Intel, through this package. Without it, it takes a stub.
sys.modules["openvino_telemetry"] = None

import openvino  # noqa: E402

_CAPABILITIES = {"float32": "FP32", "bfloat16": "BF16", "int8": "INT8"}


def features(device: str, precision: str, seconds: float) -> float | None:
    """None if the CPU lacks this precision. Each core takes a frame at a time."""
    core, frame = openvino.Core(), generated.frames(1, vit.IMAGE_SIZE)
    if _CAPABILITIES[precision] not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return None
    network = vit.Encoder(None, "float32", torch.device(device)).network
    with torch.no_grad():
        if precision == "int8":
            _quantise(network, torch.from_numpy(frame))
        exported = torch.export.export(network, (torch.from_numpy(frame),))
        model = openvino.convert_model(exported, input=[frame.shape])
    settings = {"PERFORMANCE_HINT": "THROUGHPUT"}
    if precision != "int8":  # Between int8 products, it takes the fastest that it has.
        settings["INFERENCE_PRECISION_HINT"] = "f32" if precision == "float32" else "bf16"
    compiled = core.compile_model(model, "CPU", settings)
    ran = {op.rt_info["runtimePrecision"].astype(str) for op in _products(compiled)}
    assert ran & {"float32": {"f32"}, "bfloat16": {"bf16"}, "int8": {"u8", "i8"}}[precision], ran
    queue = openvino.AsyncInferQueue(compiled)

    def call() -> int:
        for _ in range(count := 8 * len(queue)):
            queue.start_async([frame])
        queue.wait_all()
        assert np.isfinite(queue[0].get_output_tensor().data).all()
        return count

    return rate(call, seconds)


def _products(compiled: openvino.CompiledModel) -> list[openvino.Node]:
    ops = compiled.get_runtime_model().get_ops()
    return [op for op in ops if op.rt_info["layerType"].astype(str) == "FullyConnected"]


class _Quantised(torch.nn.Module):
    """A linear layer with the marks that OpenVINO turns into an int8 product."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.linear, self.step, self.zero = linear, 0.0, 0
        self.weight_step = linear.weight.abs().max().item() / 127

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.step:  # The first call calibrates it.
            least, most = x.min().item(), x.max().item()
            self.step = (most - least) / 255
            self.zero = round(-least / self.step)
        x = torch.fake_quantize_per_tensor_affine(x, self.step, self.zero, 0, 255)
        weight = self.linear.weight
        weight = torch.fake_quantize_per_tensor_affine(weight, self.weight_step, 0, -127, 127)
        return torch.nn.functional.linear(x, weight, self.linear.bias)


def _quantise(network: torch.nn.Module, frame: torch.Tensor) -> None:
    """For timing alone: nothing here guards the accuracy."""
    for name, module in list(network.named_modules()):
        if isinstance(module, torch.nn.Linear):
            network.set_submodule(name, _Quantised(module))
    network(frame)
