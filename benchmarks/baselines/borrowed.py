"""Our closed-form head and our prior, which no framework trains, run on NumPy without JAX."""

import importlib.util
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np


def _scan(step: Callable[[Any, Any], Any], state: Any, rows: np.ndarray) -> Any:
    outputs = []
    with np.errstate(divide="ignore"):
        for row in rows:
            state, output = step(state, row)
            outputs.append(output)
    return state, tuple(map(np.stack, zip(*outputs, strict=True)))


def _softmax(logits: np.ndarray, axis: Any) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _on_numpy(name: str) -> Any:
    lax, nn = SimpleNamespace(scan=_scan), SimpleNamespace(softmax=_softmax)
    stand_ins = {
        "jax": SimpleNamespace(Array=np.ndarray, numpy=np, lax=lax, nn=nn),
        "jax.numpy": np,
    }
    spec: Any = importlib.util.find_spec(name)
    with mock.patch.dict(sys.modules, stand_ins):
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


discriminant = _on_numpy("ssst_jax.recipes.discriminant")
prior = _on_numpy("ssst_jax.models.prior")
