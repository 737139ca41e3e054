"""Keeps unfamiliar samples from a recipe's predictor, and holds its last answer over them."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ssst_jax.recipes.registry import recipe_named
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.store.record import Record
from ssst_jax.temporal.familiarity import Limits, Reference, directions
from ssst_jax.temporal.remaining import RemainingTime
from ssst_jax.video.appearance import appearance, is_blank

type Sample = tuple[np.ndarray, bytes]  # Its features [D], and its prepared frame.
type Screened = Iterable[tuple[np.ndarray, bool]]  # Samples' features, and which are unfamiliar.

_FEWEST_FAMILIAR = 0.1  # Of a recording's samples. Fewer cannot carry a forced prediction.


class ScreenedPredictor:
    """Adds the outputs `unfamiliar` and `remaining`, if the model has the statistics for them.

    Time runs on over unfamiliar samples, so `remaining` is not held.
    """

    def __init__(self, record: Record, params: Params) -> None:
        params = dict(params)
        self._familiarity = params.pop("familiarity", None)
        histories = params.pop("remaining", None)
        self.remaining = RemainingTime(histories, record.task.fps) if histories else None
        self._predictor = recipe_named(record.recipe).predictor(record, params)
        known = np.array([phase not in record.absent_phases for phase in record.task.phases])
        self._no_evidence = (known / known.sum()).astype(np.float32)

    @property
    def screens(self) -> bool:
        return self._familiarity is not None

    def screened(self, samples: Iterable[Sample]) -> Iterator[tuple[np.ndarray, bool]]:
        """Yields each sample's features, and whether it is unfamiliar."""
        judge, inputs = self._judge(), self._predictor.inputs
        return ((inputs(features, jpeg), judge(features, jpeg)) for features, jpeg in samples)

    def predict(self, screened: Screened, offline: bool, force: bool = False) -> Outputs:
        """Outputs [T, ...]. With `force`, unfamiliar samples are used if few others are left."""
        return self.modes(screened, offline, force)[-1]

    def modes(self, screened: Screened, offline: bool, force: bool = False) -> list[Outputs]:
        """The online outputs, and then any offline ones. Both have the online remaining time."""
        whole = False
        if force:
            screened = list(screened)
            whole = sum(not mark for _, mark in screened) < _FEWEST_FAMILIAR * len(screened)
        marks: list[bool] = []

        def used() -> Iterator[np.ndarray]:
            for features, unfamiliar in screened:
                marks.append(unfamiliar)
                if whole or not unfamiliar:
                    yield features

        modes = self._predictor.modes(used(), offline)
        unfamiliar = np.array(marks, bool)
        if self.screens and not whole:
            latest = np.cumsum(~unfamiliar) - 1
            modes = [self._held(outputs, latest, bool(n)) for n, outputs in enumerate(modes)]
        shared = {"unfamiliar": unfamiliar} if self.screens else {}
        if self.remaining:
            shared["remaining"] = self.remaining(modes[0]["probabilities"], ~unfamiliar | whole)
        return [outputs | shared for outputs in modes]

    def stream(self) -> Callable[[np.ndarray, bytes], Outputs]:
        """A call that takes each sample in turn, and gives its online outputs."""
        push, judge = self._predictor.stream(), self._judge()
        count_down = self.remaining.stream() if self.remaining else None
        last = {"probabilities": self._no_evidence}

        def answer(features: np.ndarray, jpeg: bytes) -> Outputs:
            nonlocal last
            if not (unfamiliar := judge(features, jpeg)):
                last = push(self._predictor.inputs(features, jpeg))
            outputs = last | {"unfamiliar": unfamiliar}
            if count_down:
                outputs["remaining"] = count_down(last["probabilities"], not unfamiliar)
            return outputs

        return answer

    def _held(self, outputs: Outputs, latest: np.ndarray, offline: bool) -> Outputs:
        """`latest` [T] is each sample's row of `outputs`, or -1 before the first familiar one."""
        if offline and len(outputs["probabilities"]):
            latest = latest.clip(min=0)
        held = {}
        for name, rows in outputs.items():
            unknown = self._no_evidence if name == "probabilities" else np.nan
            held[name] = np.concatenate([rows, np.full((1, *rows.shape[1:]), unknown, np.float32)])[
                latest
            ]
        return held

    def _judge(self) -> Callable[[np.ndarray, bytes], bool]:
        if not (stored := self._familiarity):
            return lambda features, jpeg: False
        reference, judge = Reference(**stored["reference"]), Limits(**stored["limits"]).judge()

        def is_unfamiliar(features: np.ndarray, jpeg: bytes) -> bool:
            if not stored["blank_is_familiar"] and is_blank(jpeg):
                return judge(np.inf)
            if "columns" in stored:
                vector = directions(features[slice(*stored["columns"])])
            else:
                vector = appearance(jpeg)
            return judge(reference.distances(vector[None])[0])

        return is_unfamiliar
