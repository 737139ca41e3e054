"""A user's own methods as rows of a comparison. They are given arrays, and never a test label."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import numpy.typing as npt

from ssst_jax.data.operation import Operation, Task
from ssst_jax.data.splits import Split
from ssst_jax.labels.phases import Phases
from ssst_jax.prediction.results import Results
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.runtime.errors import UserError

type Predict = Callable[[np.ndarray], npt.ArrayLike]  # Features [T, D] -> probabilities [T, K].
# Each training video's features [T, D] and labels [T], the K phases and a seed -> a trained model.
type Method = Callable[[list[np.ndarray], list[np.ndarray], Phases, int], Predict]


def described(methods: Mapping[str, Method], taken: Collection[str]) -> dict[str, str]:
    """Each one's line in the report. Its name is also that of its predictions' folder."""
    if not isinstance(methods, Mapping) or not all(map(callable, methods.values())):
        raise UserError('methods: give functions by name, as methods={"mine": fit}.')
    for name in methods:
        if name in taken or not re.fullmatch(r"\w[\w .+-]{0,99}", name):
            raise UserError(
                f"methods: {name!r} is not a plain name, or is one of {', '.join(taken)}. Give "
                "another, of letters, digits and underscores."
            )
    texts = {name: inspect.isroutine(each) and each.__doc__ for name, each in methods.items()}
    return {name: (text or "Your own.").strip().split("\n")[0] for name, text in texts.items()}


def run(name: str, method: Method, task: Task, split: Split, seed: int) -> tuple[Results, bool]:
    """Trains and tests it. Also says whether its answers depend on later samples."""
    features, labels = list(map(_features, split.train)), [op.annotations for op in split.train]
    predict = method(features, labels, task.phases, seed)
    if not callable(predict):
        raise UserError(f"{name} must return a function from features to probabilities.")
    timelines = {
        op: Timeline(task.phases, task.fps, _probabilities(name, predict, _features(op), task))
        for op in split.test
    }
    # Both what follows the first half and how long it lasts are changed.
    rows = _features(first := split.test[0])
    half = len(rows) // 2
    changed = np.concatenate([rows[:half], rows[:1].repeat(len(rows), axis=0)])
    earlier = _probabilities(name, predict, changed, task)[:half]
    looks_ahead = not np.allclose(earlier, timelines[first].probabilities[:half], atol=1e-3)
    return Results(task, timelines), looks_ahead


def look_ahead_notice(names: Sequence[str]) -> list[str]:
    return [
        f"The answers of {name} changed when only later samples, and the video's length, did. So "
        "all its figures are offline ones: compare them with the others' offline figures."
        for name in dict.fromkeys(names)
    ]


def _features(operation: Operation) -> np.ndarray:
    assert operation.features
    return operation.features()


def _probabilities(name: str, predict: Predict, features: np.ndarray, task: Task) -> np.ndarray:
    shape = [len(features), len(task.phases)]
    found = np.array(predict(features), np.float32)
    if list(found.shape) != shape:
        raise UserError(f"{name} gave {list(found.shape)}. Give probabilities [T, K]: {shape}.")
    if not ((found >= 0).all() and np.allclose(found.sum(axis=1), 1, atol=0.02)):
        raise UserError(f"{name} gave NaN, or rows that are not probabilities. Apply a softmax.")
    return found
