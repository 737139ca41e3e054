"""Fits the mixture and the calibration to the labelled videos' out-of-fold predictions."""

import dataclasses
import operator
from collections.abc import Sequence

import jax
import numpy as np

from ssst_jax.data import groups
from ssst_jax.data.operation import Operation
from ssst_jax.recipes.dinov2 import folds, predictor
from ssst_jax.recipes.dinov2.tcns import BACKWARD, FORWARD, Tcns
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.types import Outputs, Params
from ssst_jax.store.record import Record
from ssst_jax.temporal.calibration import Calibration
from ssst_jax.temporal.errors import out_of_fold_errors
from ssst_jax.temporal.mixture import Mixture
from ssst_jax.temporal.prior import Prior

_MODES = "online", "offline"
_MOST_VIDEOS = 48


@dataclasses.dataclass(frozen=True)
class OutOfFold:
    record: Record
    labelled: Sequence[Operation]
    given: Sequence[np.ndarray]  # Each video's labels before any were inferred, if they are whole.
    emissions: Sequence[np.ndarray]  # Each video's, from the head that held it out.
    tcn_inputs: Sequence[Outputs] = ()

    def neutral(self, names: Sequence[str] | None) -> Params:
        """What earlier checkpoints hold in place of these subtrees."""
        if not self.tcn_inputs:
            return {}
        mixture = Mixture.of([1] + [0] * len(names or ()))
        return {
            name: {mode: each._asdict() for mode in _MODES}
            for name, each in (("mixture", mixture), ("calibration", Calibration()))
        }

    def fit(self, params: Params) -> Params:
        return on_lead(self._fit)(params)  # Hosts might round differently.

    def _fit(self, params: Params) -> Params:
        if not self.record.constants.get("calibrated") or len(groups.members(self.labelled)) < 2:
            return {}
        chosen = slice(None, None, -(-len(self.labelled) // _MOST_VIDEOS))
        prior, labels = Prior(**params["prior"]), [op.labels for op in self.labelled[chosen]]
        fitted: Params = {"mixture": {}, "calibration": {}}
        said = {}
        for mode, videos in zip(_MODES, self._predictions(params, chosen), strict=True):
            offline, found = mode == "offline", [each[:, 0] for each in videos]
            if self.tcn_inputs:
                filtered = offline or self.record.settings["prior"]
                mixture = Mixture.fit(prior if filtered else None, videos, labels, offline)
                found = [mixture(prior, each, offline) for each in videos]
                fitted["mixture"][mode] = mixture._asdict()
            fitted["calibration"][mode] = Calibration.fit(found, labels, prior.start > 0)._asdict()
            said[mode] = [each.argmax(axis=1) for each in found]
        task = self.record.task
        fitted["errors"] = out_of_fold_errors(said, self.given[chosen], len(task.phases), task.fps)
        return {name: subtree for name, subtree in fitted.items() if subtree}

    def _predictions(self, params: Params, chosen: slice) -> tuple[list[np.ndarray], ...]:
        """For each mode, each video's probabilities [T, M, K]: the HMM's, and then the TCNs'."""
        decoder = predictor.decoder_of(
            self.record, params | {"calibration": None}, predictor.Grus()
        )
        numbers = folds.folds_of(self.labelled, folds.NETWORK_FOLDS)
        online, offline = [], []
        for index in range(len(self.labelled))[chosen]:
            emissions, fold = self.emissions[index], numbers[index]
            causal, whole = (
                [mode["probabilities"][:, None]] for mode in decoder.modes(emissions, offline=True)
            )
            if self.tcn_inputs:
                own = jax.tree.map(operator.itemgetter(slice(fold, fold + 1)), params["tcn"])
                forward, hidden = Tcns.of(params, FORWARD)(own, self.tcn_inputs[index])
                causal.append(forward)
                whole.append(Tcns.of(params, BACKWARD)(own, hidden)[0])
            online.append(np.hstack(causal))
            offline.append(np.hstack(whole))
        return online, offline
