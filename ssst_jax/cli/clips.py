"""Cuts one phase out of each video, for teaching and review.

Each video gives one MP4 with no sound, which joins all of that phase's segments. Example:

    ssst clips --pred=predictions/ --source=videos/ --phase=ClippingCutting --out=clips/
"""

from absl import flags

from ssst_jax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_path(values, "pred", "A folder of predictions, or of labels.")
    options.define_path(values, "source", "A video, or a folder or zip file of videos.")
    flags.DEFINE_string("phase", None, "The phase's name.", values)
    options.define_path(values, "out", "The folder that clips go into.")
    options.define_label_fps(values, "How fast the numbers of frames and images count.")


def run(values: flags.FlagValues) -> None:
    given = {name: options.required(values, name) for name in ("pred", "source", "phase", "out")}
    from ssst_jax.workflows.clips import clips

    for path in clips(**given, label_fps=values.label_fps):
        print(path, flush=True)
