"""Makes an archive of what the installed release stores, from synthetic video.

    python tests/released/make.py tests/released/COMMIT.tar.xz

It uses the documented interface alone, so any release can run it. An archive is never made again.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import av
import numpy as np
import safetensors.numpy

import ssst_jax

PHASES = ("open", "cut", "close")
COLOURS = np.array([(150, 90, 80), (110, 125, 85), (110, 90, 130)])
# Each video's (phase, seconds). The test video is longer than a chunk, in an order of its own.
SCRIPTS = {
    "a": [(0, 8), (1, 14), (2, 6)],
    "b": [(0, 5), (2, 7), (1, 9), (2, 4)],
    "unlabelled": [(0, 7), (1, 6), (2, 9)],
    "c": [(0, 21), (1, 24), (0, 9), (2, 18)],
}
COMMON = "--source=source --data_dir=data --test_videos=c --batch_size=8 --precision=float32"
COMMON += " --sorter_steps=10 --classifier_steps=40 --checkpoint_every=20"
PAPER = "--width=1 --lstm_size=4 --context=4 --context_seconds=9 --gan_steps=4 --prior"
DINOV2 = "--recipe=dinov2 --encoder=encoder"
COMMANDS = {
    "paper": f"train {COMMON} {PAPER}",
    "dinov2": f"train {COMMON} {DINOV2}",
    "tuned": f"train {COMMON} {DINOV2} --trainable=all --tuned_blocks=1 --encoder_steps=4",
    "comparison": f"compare {COMMON} {DINOV2} --models=no_memory",
}
MODELS = {
    "paper": "paper",
    "paper_export": "paper_export",
    "dinov2": "dinov2",
    "dinov2_export": "dinov2_export",
    "tuned": "tuned",
    "comparison": "comparison/fold1/seed0/labelled_all/no_memory",
}


def write_video(path, script, rng):
    """Blocks whose colour hints at the phase, inside a black border, at 2 fps."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=2, width=80, height=48)
        for phase in np.repeat(*np.transpose(script)):
            blocks = COLOURS[phase] + rng.normal(0, 14, 3) + rng.normal(0, 14, (2, 2, 3))
            rgb = blocks.clip(0, 255).astype(np.uint8).repeat(24, 0).repeat(32, 1)
            rgb = np.pad(rgb, ((0, 0), (8, 8), (0, 0)))
            for _ in range(2):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())


def write_labels(path, script):
    ends = np.cumsum([seconds for _, seconds in script])
    rows = [f"{end - n},{end},{PHASES[k]}\n" for (k, n), end in zip(script, ends, strict=True)]
    path.write_text("".join(["start,end,phase\n", *rows]))


def write_encoder(folder, rng, size=8, depth=6, patch=14):
    """A random DINOv2 in Hugging Face's format."""
    vectors = {"cls_token": (1, 1, size), "position_embeddings": (1, 1 + 7 * 7, size)}
    weights = {f"embeddings.{name}": rng.normal(0, 0.1, shape) for name, shape in vectors.items()}
    layers = {"embeddings.patch_embeddings.projection": (size, 3, patch, patch)}
    layers["layernorm"] = (size,)
    for block in (f"encoder.layer.{index}" for index in range(depth)):
        parts = "attention.query", "attention.key", "attention.value", "output.dense"
        layers |= {f"{block}.attention.{part}": (size, size) for part in parts}
        layers |= {f"{block}.mlp.fc1": (2 * size, size), f"{block}.mlp.fc2": (size, 2 * size)}
        layers |= {f"{block}.norm{n}": (size,) for n in (1, 2)}
        weights |= {f"{block}.layer_scale{n}.lambda1": np.full(size, 0.5) for n in (1, 2)}
    for name, shape in layers.items():
        weights[f"{name}.weight"] = rng.normal(len(shape) == 1, np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[:1])
    folder.mkdir()
    arrays = {name: np.float32(array) for name, array in weights.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    config = {"model_type": "dinov2", "num_hidden_layers": depth, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))


def ssst(command):
    subprocess.run([sys.executable, "-m", "ssst_jax", *command.split()], check=True)


def make():
    """Fills the current folder."""
    rng = np.random.default_rng(0)
    Path("source").mkdir()
    for name, script in SCRIPTS.items():
        write_video(Path(f"source/{name}.mp4"), script, rng)
        if name != "unlabelled":
            write_labels(Path(f"source/{name}.csv"), script)
    write_encoder(Path("encoder"), rng)
    for workdir, command in COMMANDS.items():
        ssst(f"{command} --workdir={workdir}")
    for recipe in ("paper", "dinov2"):
        ssst(f"export --model={recipe} --out={recipe}_export")
    probabilities = {}
    for name, path in MODELS.items():
        for mode in ("online", "offline"):
            timeline = ssst_jax.load(path).predict("source/c.mp4", offline=mode == "offline")
            probabilities[f"{name} {mode}"] = timeline.probabilities
    np.savez("probabilities.npz", **probabilities)
    Path("about.json").write_text(json.dumps({"commands": COMMANDS, "models": MODELS}, indent=1))
    # Nothing may name the machine: TensorBoard's file names do, and so do absolute paths.
    for folder in list(Path().glob("**/tensorboard")):
        shutil.rmtree(folder)
    for file in (*Path().glob("**/run.json"), *Path().glob("**/commit_success.txt")):
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))


def main(archive):
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "x:xz") as tar:
        os.chdir(folder)
        make()
        tar.add(".", filter=lambda entry: entry.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
