"""Keeps what a stage fits before its first step, so that a resumed run need not fit it again."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from etils import epath
from flax import traverse_util

from ssst_jax.data.operation import Operation
from ssst_jax.runtime.files import replacing
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.types import Params
from ssst_jax.store import transfers

_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Fits:
    """A cache in the stage's folder, which lasts until its last step."""

    folder: epath.Path | None = None  # None for a stage that takes no steps.

    def tree(self, name: str, fit: Callable[[], Params]) -> Params:
        """What `fit` gives, or gave: nested dictionaries of arrays."""
        if self.folder is None:
            return fit()
        path = self.folder / f"{name}_v{_VERSION}.npz"
        if (fitted := _read(path)) is None:
            _write(path, fitted := fit())
        return fitted

    def relabelled(
        self, operations: Sequence[Operation], relabel: Callable[[], Sequence[Operation]]
    ) -> list[Operation]:
        """The same for a call that gives the operations back, some with new labels."""

        def changes() -> Params:
            pairs = enumerate(zip(operations, relabel(), strict=True))
            return {str(index): new.labels for index, (old, new) in pairs if new is not old}

        labels = {int(index): ids for index, ids in self.tree("labels", changes).items()}
        return [
            dataclasses.replace(op, labels=labels[index], points=()) if index in labels else op
            for index, op in enumerate(operations)
        ]

    @on_lead
    def remove(self) -> None:
        if self.folder and self.folder.exists():
            transfers.delete(self.folder)


@on_lead
def _read(path: epath.Path) -> Params | None:
    """None for a file that is absent or damaged. Zip's own checksum finds the damage."""
    with contextlib.suppress(Exception), path.open("rb") as file:
        return traverse_util.unflatten_dict(dict(np.load(file)), sep="/")
    return None


@on_lead
def _write(path: epath.Path, fitted: Params) -> None:
    if arrays := traverse_util.flatten_dict(fitted, sep="/"):
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            np.savez(file, **arrays)
