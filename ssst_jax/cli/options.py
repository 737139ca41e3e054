"""Flags that several commands share, and the configs that they become."""

from pathlib import Path
from typing import Any

from absl import flags

from ssst_datasets.registry import BUILDERS
from ssst_jax.data.config import DataConfig
from ssst_jax.encoders import hub
from ssst_jax.labels.phases import Phases, parse_phases
from ssst_jax.runtime.limits import FRAME_RATES


class _PathParser(flags.ArgumentParser):
    def parse(self, argument: Any) -> Any:
        if not str(argument) or "://" in str(argument):
            raise ValueError("give a local path")
        return Path(argument).expanduser()  # Shells leave the ~ in --flag=~/x alone.


class _BucketParser(flags.ArgumentParser):
    def parse(self, argument: Any) -> Any:
        from ssst_jax.runtime.files import located  # Slow to import, and --help starts at once.

        on_bucket = str(argument).startswith("gs://")
        return located(argument if on_bucket else _PathParser().parse(argument))


def any_path(name: str) -> Any:
    """A local or `gs://` path that was given without a flag."""
    try:
        return _BucketParser().parse(name)
    except ValueError as error:
        raise flags.Error(f"{name!r}: {error}") from error


def define_path(values: flags.FlagValues, name: str, text: str, bucket: bool = False) -> None:
    """A flag for a local path or, if `bucket`, for a `gs://` one too."""
    parser = _BucketParser() if bucket else _PathParser()
    flags.DEFINE(parser, name, None, text, values, flags.ArgumentSerializer())


def define_paths(values: flags.FlagValues, name: str, text: str) -> None:
    """A flag for a local path that may be given several times."""
    flags.DEFINE_multi(_PathParser(), flags.ArgumentSerializer(), name, None, text, values)


def define_model(values: flags.FlagValues) -> None:
    text = "A workdir, an exported model, or one classifier checkpoint."
    define_path(values, "model", text, bucket=True)


def define_encoder(values: flags.FlagValues) -> None:
    """For the commands that have no recipe."""
    text = "The pre-trained encoder: a Hugging Face name, or a folder."
    flags.DEFINE_string("encoder", hub.DEFAULT, text, values)
    text = "The side of what the encoder sees, in pixels. Smaller is faster. By default, its own."
    flags.DEFINE_integer("image_size", None, text, *hub.IMAGE_SIZES, values)


def required(values: flags.FlagValues, name: str) -> Any:
    if getattr(values, name) is None:
        raise flags.Error(f"--{name} is required: {values[name].help}")
    return getattr(values, name)


def integers(values: flags.FlagValues, name: str) -> tuple[int, ...]:
    """A list flag's whole numbers, each once."""
    items = getattr(values, name)
    if not all(item.isdecimal() for item in items):
        raise flags.Error(f"--{name}={','.join(items)}: give whole numbers, separated by commas")
    return tuple(dict.fromkeys(map(int, items)))


def define_labels(values: flags.FlagValues) -> None:
    text = "m2cai16, cholec80, or names in order: a,b,c. By default, what the labels use."
    flags.DEFINE_string("phases", None, text, values)
    define_label_fps(values, "How fast frame numbers count. By default, at the video's own rate.")
    text = "Which tier, track, rater, level or column to read, where label files hold several."
    flags.DEFINE_string("tier", None, text, values)


def define_label_fps(values: flags.FlagValues, text: str) -> None:
    define_rate(values, "label_fps", text)


def define_rate(values: flags.FlagValues, name: str, text: str) -> None:
    flags.DEFINE_float(name, None, text, flag_values=values)
    flags.register_validator(
        name,
        lambda rate: rate is None or FRAME_RATES[0] <= rate <= FRAME_RATES[1],
        "give {} to {}".format(*FRAME_RATES),
        values,
    )


def phases(values: flags.FlagValues) -> Phases | None:
    return parse_phases(values.phases) if values.phases else None


def define_data(values: flags.FlagValues, fps: bool = True) -> None:
    define_path(values, "source", "A folder, zip or tar archive of videos and labels.")
    text = "The source's layout. By default, told from its file names."
    flags.DEFINE_enum("dataset", None, list(BUILDERS), text, values)
    text = "Where prepared data goes. By default, $TFDS_DATA_DIR or ~/tensorflow_datasets."
    define_path(values, "data_dir", text, bucket=True)
    if fps:
        text = "Samples per second. By default 1, or 2 for JIGSAWS."
        flags.DEFINE_float("fps", None, text, flag_values=values)
    define_labels(values)
    text = "How fast the numbers of images count. By default, as the labels' frame numbers do."
    define_rate(values, "image_fps", text)
    text = "A folder of label files, named after recordings, to read in place of the source's."
    define_path(values, "labels", text)


def define_keyframes(values: flags.FlagValues, default: str = "not") -> None:
    text = (
        "Takes the latest keyframe as each sample, and decodes nothing else. It is many times "
        f"faster, and suits phases that last minutes. By default, {default}."
    )
    flags.DEFINE_bool("keyframes", None, text, values)


def define_features(values: flags.FlagValues) -> None:
    text = "A folder of features, <name>.npz, in place of --source. See `ssst features`."
    define_path(values, "features", text)


def data_config(values: flags.FlagValues) -> DataConfig:
    fps = getattr(values, "fps", None)
    labels = phases(values), values.label_fps, values.image_fps, values.tier, values.labels
    others = getattr(values, "features", None), getattr(values, "keyframes", None)
    return DataConfig(values.source, values.dataset, values.data_dir, fps, *labels, *others)


def define_test_videos(values: flags.FlagValues, default: str) -> None:
    flags.DEFINE_list("test_videos", [], f"Names to test on. By default, {default}.", values)


def define_group_by(values: flags.FlagValues) -> None:
    text = (
        "Keeps groups of videos, such as each surgeon's, together in splits, folds and "
        "intervals. A regular expression whose first group is found in each name, or a table "
        "with the columns video,group. A table video,operation corrects the groups that paths "
        "suggest."
    )
    flags.DEFINE_string("group_by", None, text, values)
