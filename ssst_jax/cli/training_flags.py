"""The flags that `train` and `compare` share. Those of the recipes are made from their configs."""

import dataclasses
import typing
from collections.abc import Iterable
from typing import Any

from absl import flags

from ssst_jax.cli import cluster_flags, options
from ssst_jax.cli.help import section
from ssst_jax.recipes.config import TrainConfig
from ssst_jax.recipes.registry import DEFAULT, RECIPES


def define_run(group: flags.FlagValues) -> None:
    options.define_path(group, "workdir", "Where checkpoints, logs and results go.", bucket=True)
    text = "The method. Each one's own flags are listed below."
    flags.DEFINE_enum("recipe", DEFAULT, list(RECIPES), text, group)


def define_shared(values: flags.FlagValues) -> None:
    with section(values, "Data") as group:
        options.define_data(group)
        options.define_keyframes(group, "as any prepared data or --init_from model was")
        options.define_features(group)
        default = "the source's test split, or else a fifth of the labelled videos"
        options.define_test_videos(group, default)
        options.define_group_by(group)
    with section(values, "Every recipe") as group:
        _define_fields(group, dataclasses.fields(TrainConfig))
    for name, recipe in RECIPES.items():
        with section(values, f"--recipe={name}") as group:
            fields = dataclasses.fields(recipe.config)
            _define_fields(group, (f for f in fields if f.name not in TrainConfig.names()))
    with section(values, "Several hosts") as group:
        cluster_flags.define(group)


def given_settings(values: flags.FlagValues) -> dict[str, Any]:
    """The recipe and its settings, where flags gave them. The recipe has the defaults."""
    names = ["recipe", *(name for recipe in RECIPES.values() for name in recipe.config.names())]
    return {name: values[name].value for name in names if values[name].present}


def _define_fields(group: flags.FlagValues, fields: Iterable[dataclasses.Field[Any]]) -> None:
    for field in fields:
        name, text, choices = field.name, field.metadata["help"], field.metadata["choices"]
        default: Any = field.default
        types = field.type, *typing.get_args(field.type)
        if choices:
            flags.DEFINE_enum(name, default, choices, text, group)
        elif str in types:
            flags.DEFINE_string(name, default, text, group)
        elif bool in types:
            flags.DEFINE_bool(name, default, text, group)
        elif float in types:
            flags.DEFINE_float(name, default, text, flag_values=group)
        else:
            flags.DEFINE_integer(name, default, text, flag_values=group)
