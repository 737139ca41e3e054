"""Small made-up inputs."""

import io
import json
from fractions import Fraction
from pathlib import Path

import av
import jax
import numpy as np
import safetensors.numpy
from etils import epath
from PIL import Image

from ssst_jax.data.operation import Operation, Task
from ssst_jax.recipes.paper.config import FRAME_SIZE, PaperConfig
from ssst_jax.recipes.registry import RECIPES
from ssst_jax.store.stage_folder import StageFolder
from ssst_jax.store.workdir import find_checkpoint

PHASES = ("open", "cut", "close")
TASK = Task(PHASES, fps=1.0)
SETTINGS = {
    "width": 4,
    "lstm_size": 8,
    "batch_size": 8,
    "context": 4,
    "context_seconds": 6.0,
    "gan_steps": 6,
    "sorter_steps": 6,
    "classifier_steps": 60,
}
SMALL = [f"--{name}={value}" for name, value in SETTINGS.items()]
CONFIG = PaperConfig(**SETTINGS)
LAUNCH = Path(__file__).parents[1] / "launch"
NTSC = Fraction(30000, 1001)
PAPER, DINOV2 = RECIPES["paper"], RECIPES["dinov2"]
# Each standard video's (phase, seconds). Lengths and orders differ, so that a clock cannot tell the
# phase, and the test video, c, is longer than a chunk.
SCRIPTS = {
    "a": [(0, 14), (1, 9), (2, 17)],
    "b": [(0, 6), (2, 12), (1, 20), (2, 7)],
    "c": [(1, 22), (0, 25), (2, 11), (1, 14)],
    "unlabelled": [(0, 9), (1, 16), (0, 5), (2, 8)],
}
EVEN = [(0, 10), (1, 10), (2, 10)]
_COLOURS = np.array([(190, 60, 60), (60, 170, 70), (70, 70, 200)])


def write_video(path, frames, rate=25, codec="libx264", stamps=None, tick=None, **options):
    """Encodes uint8 frames, at a steady `rate` or at the given `stamps` of `tick` seconds."""
    frames = list(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options.pop("container", {})) as container:
        rotation, pix_fmt = options.pop("rotation", 0), options.pop("pix_fmt", "yuv420p")
        if codec == "libx265":
            options["x265-params"] = "log-level=none"
        stream = container.add_stream(codec, rate=rate, options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pix_fmt
        encoder.time_base = tick = tick or 1 / Fraction(rate)
        if rotation:
            stream.set_display_rotation(rotation)
        for rgb, stamp in zip(frames, stamps or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered_frames(count, first=0, size=(48, 96)):
    """Frames that show their own number as 12 bars, which survive any codec."""
    for number in range(first, first + count):
        bars = 60 + 160 * ((number >> np.arange(12)) & 1).astype(np.uint8)
        yield np.broadcast_to(np.repeat(bars, size[1] // 12)[:, None], (*size, 3))


def frame_number(rgb):
    columns = ((np.arange(12) + 0.5) * rgb.shape[1] / 12).astype(int)
    return int((rgb[len(rgb) // 2, columns, 0] > 140) @ (1 << np.arange(12)))


def coloured_frames(labels, seed, size=FRAME_SIZE):
    """Noisy frames whose colour tells the phase."""
    noise = np.random.default_rng(seed).integers(-30, 30, (len(labels), size // 8, size // 8, 3))
    return (_COLOURS[labels][:, None, None] + noise).repeat(8, 1).repeat(8, 2).astype(np.uint8)


def phase_ids(script):
    """The phase of each second."""
    return np.repeat(*np.transpose(script))


def operation(name, seed, script=None):
    """By default, the seed chooses the order of the three phases and their lengths."""
    rng = np.random.default_rng(seed)
    labels = phase_ids(script or [(phase, rng.integers(8, 16)) for phase in rng.permutation(3)])
    frames = lossless(coloured_frames(labels, seed))
    return Operation(name, labels, f"digest{seed}", lambda: frames)


def lossless(frames):
    """Stands in for prepared JPEGs."""
    files = [io.BytesIO() for _ in frames]
    for rgb, file in zip(frames, files, strict=True):
        Image.fromarray(rgb).save(file, "PNG")
    return [file.getvalue() for file in files]


def write_dinov2(folder, size=16, depth=4, **config):
    """A tiny random model in Hugging Face's format."""
    shapes = {
        "embeddings.cls_token": (1, 1, size),
        "embeddings.mask_token": (1, size),
        "embeddings.position_embeddings": (1, 1 + 7 * 7, size),
    }
    layers = {"embeddings.patch_embeddings.projection": (size, 3, 56, 56), "layernorm": (size,)}
    for block in (f"encoder.layer.{index}" for index in range(depth)):
        parts = "attention.query", "attention.key", "attention.value", "output.dense"
        layers |= {f"{block}.attention.{part}": (size, size) for part in parts}
        layers |= {f"{block}.mlp.fc1": (4 * size, size), f"{block}.mlp.fc2": (size, 4 * size)}
        layers |= {f"{block}.norm{n}": (size,) for n in (1, 2)}
        shapes |= {f"{block}.layer_scale{n}.lambda1": (size,) for n in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    weights = {}
    for index, (name, shape) in enumerate(shapes.items()):
        values = np.sin((np.arange(np.prod(shape)) + index) ** 2.0 % 1009).reshape(shape)
        weights[name] = np.float32(values / np.prod(shape[1:] if "weight" in name else 1) ** 0.5)
    folder.mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    sizes = {"hidden_size": size, "num_hidden_layers": depth, "num_attention_heads": 2}
    usual = {"model_type": "dinov2", "patch_size": 56, "image_size": 7 * 56}
    (folder / "config.json").write_text(json.dumps(usual | sizes | config))
    return folder


def write_operation(path, seed, labelled=True, phases=PHASES, script=EVEN):
    """A video at 2 fps, and its table of labels."""
    frames = coloured_frames(phase_ids(script).repeat(2), seed, size=48)
    write_video(path, frames, 2, preset="ultrafast")
    if labelled:
        ends = np.cumsum([seconds for _, seconds in script])
        rows = [f"{end - n},{end},{phases[k]}" for (k, n), end in zip(script, ends, strict=True)]
        path.with_suffix(".csv").write_text("\n".join(["start,end,phase", *rows]))


def write_features(path, seed, labelled=True):
    """A minute of noisy features that tell the phase, in an order that the seed chooses."""
    rng = np.random.default_rng(seed)
    ids = rng.permutation(3).repeat(rng.multinomial(30, [1 / 3] * 3) + 10)
    arrays = {"features": 4 * np.eye(8)[ids] + rng.normal(size=(60, 8)), "seconds": np.arange(60)}
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays, **({"labels": ids, "phases": PHASES} if labelled else {}))


def same(first, second):
    """Whether two trees hold the same bits."""
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))


def params(path, stage="classifier"):
    return checkpoint(path, stage).whole_params()


def checkpoint(path, stage="classifier"):
    return find_checkpoint(epath.Path(path), stage)


def stage_folder(path):
    return StageFolder(epath.Path(path))
