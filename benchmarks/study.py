"""A study on features, small and large, through the command and through Python.

The features are synthetic and of DINOv2-small's size, for operations of 40 minutes at 1 fps.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import processes
import scale_features
import table
from options import Options
from processes import SSST


def rows(options: Options) -> Iterator[table.Row]:
    for count in map(int, options.study_operations.split(",")):
        shutil.rmtree(home := options.scratch / f"study_{count}", ignore_errors=True)
        scale_features.write_operations(home / "features", range(count))
        environment = processes.on(options.device, home / "compiled")
        for name, command in _commands(home).items():
            seconds = processes.run(command, environment)[1]
            yield table.alone(f"{name}, {count} operations", "s", seconds)


def _commands(home: Path) -> dict[str, processes.Command]:
    """In order, since each needs the files of those before it."""
    features, model, online, offline = (home / n for n in ("features", "run", "online", "offline"))
    training = "--features", features, *scale_features.STEPS
    predict = SSST, "predict", "--model", model, "--out"

    def python(code: str) -> processes.Command:
        return sys.executable, "-c", f"import os, glob, ssst_jax; os.chdir({str(home)!r}); {code}"

    return {
        "`ssst train --features`": (SSST, "train", *training, "--workdir", model),
        "`ssst_jax.train`": python(
            "ssst_jax.train(features='features', workdir='python', "
            "sorter_steps=500, classifier_steps=50)"
        ),
        "`ssst predict`": (*predict, online, features),
        "`ssst predict --offline --elan`": (*predict, offline, "--offline", "--elan", features),
        "`ssst predict` on one more": (*predict, online, min(features.iterdir())),
        "`model.predict`": python(
            "model = ssst_jax.load('run'); [*map(model.predict, glob.glob('features/*'))]"
        ),
        "`ssst score`, two methods": (
            *(SSST, "score", "--truth", features),
            *("--pred", online, "--pred", offline),
        ),
        "`ssst_jax.score`": python("ssst_jax.score('features', 'online')"),
        "`read_labels` on ELAN files": python(
            "[ssst_jax.read_labels(file).intervals() for file in glob.glob('offline/*.eaf')]"
        ),
    }
