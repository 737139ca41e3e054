"""Keeps a pre-trained encoder's features between runs, in a file per recording."""

import contextlib
import dataclasses
import hashlib
import json

import numpy as np
from etils import epath

from ssst_jax.data.operation import Operation
from ssst_jax.encoders import registry
from ssst_jax.encoders.frozen import FrozenEncoder
from ssst_jax.encoders.tuned import Trunk
from ssst_jax.runtime.files import replacing
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.store.migrations import V1_ENCODERS

FORMAT_VERSION = 1


def path_of(frozen: FrozenEncoder, operation: Operation) -> epath.Path | None:
    """Where the operation's features are kept, if anywhere."""
    if frozen.checksum is None or not operation.feature_cache:
        return None
    name = f"v{FORMAT_VERSION}_{frozen.checksum:08x}_{frozen.precision}"
    if (constants := registry.to_json(frozen.encoder)) not in V1_ENCODERS.values():
        name += "_" + hashlib.sha256(json.dumps(constants).encode()).hexdigest()[:8]
    return epath.Path(operation.feature_cache) / name / f"{operation.digest}.npz"


def keep(frozen: FrozenEncoder, operation: Operation, features: np.ndarray) -> None:
    """A trunk's features end with its encoder's own, which are kept by themselves too."""
    if path := path_of(frozen, operation):
        write(path, features)
    if isinstance(trunk := frozen.encoder, Trunk):
        base = dataclasses.replace(frozen, encoder=trunk.base)
        keep(base, operation, features[:, trunk.token_values :])


@on_lead
def read(path: epath.Path) -> np.ndarray | None:
    """None for a file that is absent or damaged. Zip's own checksum finds the damage."""
    with contextlib.suppress(Exception), path.open("rb") as file:
        return np.load(file)["features"]
    return None


@on_lead
def write(path: epath.Path, features: np.ndarray) -> None:
    try:
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            np.savez(file, features=features)
    except OSError as error:  # Data folders are often shared, and read-only.
        note(f"{path.parent}: features cannot be kept there ({error.strerror}).")
