"""`ssst train` and `ssst_jax.train`: checks the settings, prepares the data, and trains."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from etils import epath

from ssst_jax.data.config import DataConfig
from ssst_jax.recipes import registry
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import located
from ssst_jax.runtime.progress import note
from ssst_jax.workflows import keywords
from ssst_jax.workflows.keywords import PathLike

if TYPE_CHECKING:
    from ssst_jax.prediction.recognizer import Recognizer
    from ssst_jax.training.hosts import ClusterConfig
    from ssst_jax.workflows.outcome import Outcome


def train(
    source: PathLike | None = None,
    workdir: PathLike | None = None,
    *,
    test_videos: str | Sequence[str] = (),
    all_videos: bool = False,
    init_from: PathLike | None = None,
    group_by: PathLike | None = None,
    **flags: Any,
) -> "Recognizer":  # noqa: UP037  `inspect.signature` would not find the name.
    """Does what `ssst train` does, with its flags as keywords, and returns the model.

    In place of a `source` of videos, `features=` takes a folder of features.
    """
    from ssst_jax.prediction.recognizer import load

    folder, names = keywords.workdir(workdir), keywords.listed(test_videos)
    if all_videos and names:
        raise UserError("all_videos leaves no test videos. Give one keyword or the other.")
    outcome = train_on_source(
        folder,
        *keywords.divided(source, flags),
        None if all_videos else names,
        init_from=None if init_from is None else located(init_from),
        group_by=None if group_by is None else os.fspath(group_by),
    )
    if outcome:
        note(str(outcome))
    return load(folder)


def train_on_source(
    workdir: epath.Path,
    source: DataConfig,
    settings: Mapping[str, Any],
    test_videos: Sequence[str] | None,
    stage: str | None = None,
    init_from: epath.Path | None = None,
    group_by: str | None = None,
    cluster: ClusterConfig | None = None,
) -> Outcome | None:
    """`settings` are the recipe and those of its own that were given."""
    if init_from:
        from ssst_jax.workflows.adapt import adapted

        settings, source = adapted(init_from, settings, source)
    config = registry.configure(settings, bool(source.features))  # Before the slow imports.
    from ssst_jax.data.sources import label_folder
    from ssst_jax.store.workdir import Workdir
    from ssst_jax.training import hosts
    from ssst_jax.workflows.data_sets import open_data
    from ssst_jax.workflows.train import train

    if source.source and not source.labels:
        source = dataclasses.replace(source, labels=label_folder.saved_in(workdir))
    with hosts.joined(cluster):
        data = open_data(source)
        return train(Workdir(workdir), data, config, test_videos, stage, (), init_from, group_by)
