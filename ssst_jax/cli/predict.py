"""Labels videos, or a live stream, with a trained model.

For each recording it writes <name>_pred.csv (start, end and phase, in seconds), the probabilities,
a timeline picture, WebVTT captions, and <name>_review.html to open in a browser. Over all the
recordings in --out, it writes phase_durations.csv and index.html.

A model that was trained with --features takes .npz files, or folders of them.
"""

import os
import sys
from pathlib import Path
from typing import Any

from absl import flags

from ssst_jax.cli import cluster_flags, options

INPUTS = "VIDEO_OR_FOLDER..."
_SWITCHES = {
    "offline": "Lets each prediction use the whole recording, later samples included.",
    "challenge": "Also writes m2cai16's <name>_pred.txt, with the label file's rows.",
    "overlay": "Also writes <name>_pred.mp4: the video with a probability bar per phase.",
    "elan": "Also writes <name>_pred.eaf, to correct in ELAN.",
    "label_studio": "Also writes <name>_pred.json and label_studio.xml, for Label Studio.",
    "force": "Gives phases even to a recording that is mostly unfamiliar to the model.",
}


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_path(values, "out", "The folder that predictions go into.")
    text = (
        "Keeps frames and features here, as `train` does, so that no later run computes them "
        "again. Without it, none are stored, and only those that `train` left in its default "
        "folder are used."
    )
    options.define_path(values, "data_dir", text, bucket=True)
    options.define_keyframes(values, "as the model was trained")
    for name, text in _SWITCHES.items():
        flags.DEFINE_bool(name, False, text, values)
    options.define_label_fps(values, "How fast images' numbers count, and Label Studio's frames.")
    text = (
        "Follows one source, and prints a line of JSON per sample. The source is - for standard "
        "input, a named pipe, or a capture device such as /dev/video0."
    )
    flags.DEFINE_bool("live", False, text, values)
    cluster_flags.define(values)


def run(values: flags.FlagValues, *inputs: str) -> None:
    model = options.required(values, "model")
    if values.live:
        for_files = (
            "out",
            "data_dir",
            "label_fps",
            "keyframes",
            "distributed",
            "coordinator",
            *_SWITCHES,
        )
        if given := [name for name in for_files if values[name].value]:
            raise flags.Error(f"--{given[0]} is for files, and does not go with --live")
        if len(inputs) != 1:
            raise flags.Error("--live takes one source: - for standard input, a pipe or a device")
        _print_live(model, Path(inputs[0]))
        return
    out = options.required(values, "out")
    if not inputs:
        raise flags.Error("give at least one video")
    from ssst_jax.workflows.predict import PredictConfig, predict

    switches = {name: getattr(values, name) for name in (*_SWITCHES, "keyframes")}
    config = PredictConfig(
        model, out, label_fps=values.label_fps, data_dir=values.data_dir, **switches
    )
    with cluster_flags.joined(values) as prints:
        for path in predict(config, [Path(name) for name in inputs]):
            if prints:
                print(path, flush=True)


def _print_live(model: Any, source: Path) -> None:
    """Ctrl-C and a reader that leaves are both usual ways to stop, so neither is an error."""
    from ssst_jax.workflows.live import follow

    try:
        for line in follow(model, source):
            print(line, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
    except KeyboardInterrupt:
        pass
