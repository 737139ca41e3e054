"""`ssst compare` and `ssst_jax.compare`: checks the settings, opens the data, and compares."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from etils import epath

from ssst_jax.data.config import DataConfig
from ssst_jax.recipes import registry
from ssst_jax.recipes.config import TrainConfig
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.store.results_folder import COMPARISON
from ssst_jax.store.workdir import Workdir
from ssst_jax.workflows import keywords
from ssst_jax.workflows.compare import CompareConfig
from ssst_jax.workflows.compare import compare as compare_on_data
from ssst_jax.workflows.data_sets import open_data
from ssst_jax.workflows.keywords import PathLike
from ssst_jax.workflows.outcome import Outcome
from ssst_jax.workflows.own_methods import Method


def compare(
    source: PathLike | None = None,
    workdir: PathLike | None = None,
    *,
    methods: Mapping[str, Method] | None = None,
    models: str | Sequence[str] = (),
    folds: int | None = None,
    seeds: int | Iterable[int] = (),
    labelled: int | Iterable[int] = (),
    test_videos: str | Sequence[str] = (),
    group_by: PathLike | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """Does what `ssst compare` does, with its flags as keywords, and returns `comparison.json`.

    `methods` are your own, by name. Each is called for every fold, seed and count of labels, as
    `method(features, labels, phases, seed)`. It gets a list of the training videos' float32 [T, D],
    and one of their phase ids [T], with -1 for no label. It returns a function from one video's
    features to probabilities [T, K]. Beside `methods`, only the `models` that you name are trained.
    """
    folder, (data, settings) = keywords.workdir(workdir), keywords.divided(source, flags)
    if methods and not data.features:
        raise UserError("methods learn from features. Run `ssst features`, and give features=.")
    config = registry.configure(settings, bool(data.features))
    plan = CompareConfig(
        models=tuple(keywords.listed(models)),
        seeds=tuple(map(int, keywords.listed(seeds))) or (config.seed,),
        folds=folds,
        labelled=tuple(map(int, keywords.listed(labelled))),
        methods=methods or {},
    )
    grouping = None if group_by is None else os.fspath(group_by)
    note(str(compare_on_source(folder, data, config, plan, keywords.listed(test_videos), grouping)))
    return Workdir(folder).results().read(COMPARISON)


def compare_on_source(
    workdir: epath.Path,
    source: DataConfig,
    config: TrainConfig,
    plan: CompareConfig,
    test_videos: Sequence[str],
    group_by: str | None,
) -> Outcome:
    registry.recipe_named(config.recipe).chosen(config, plan.models)  # Before any decoding.
    return compare_on_data(Workdir(workdir), open_data(source), config, plan, test_videos, group_by)
