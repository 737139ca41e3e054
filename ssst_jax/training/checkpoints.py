"""Every orbax call. A checkpoint is `<stage folder>/checkpoints/<step>/`."""

import dataclasses
import os
import re
import zlib
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as v0
from etils import epath
from orbax.checkpoint import v1 as ocp

from ssst_jax import stored
from ssst_jax.models import Params
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import children, on_bucket
from ssst_jax.stages.base import State
from ssst_jax.stored import Record
from ssst_jax.training import hosts

KEPT = 2  # Checkpoints per stage: the newest, and one to fall back on.


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    path: epath.Path
    step: int
    record: Record
    checksums: dict[str, int]  # Of each part. Orbax itself does not notice a changed array.
    scores: dict[str, Any] | None = None  # An export keeps its workdir's.

    @property
    def folder(self) -> epath.Path:
        """The stage's folder."""
        whole = self.path if on_bucket(self.path) else os.path.abspath(self.path)  # noqa: PTH100
        return epath.Path(whole).parent.parent

    @property
    def exported(self) -> bool:
        return "training" not in self.checksums

    def params(self, checked: bool = True) -> Params:
        """The parameters, as NumPy arrays. Unless `checked`, they may fail their checksum."""
        return self._load({"params": None}, checked)["params"]

    def holds(self, parts: dict[str, Any]) -> bool:
        """Whether these are the arrays that were saved."""
        return _checksums(parts).items() <= self.checksums.items()

    def whole_params(self) -> Params:
        """The parameters, with an encoder that is kept apart."""
        holder = self.encoder_holder()
        return self.params() | ({} if holder == self else {"encoder": holder.params()["encoder"]})

    @hosts.on_lead
    def encoder_holder(self) -> "Checkpoint":
        """This checkpoint, or else the encoder stage's in the same workdir."""
        if self.record.encoder_checksum is None:
            return self
        for folder in self.path.resolve().parents:
            for found in map(at, stored.saved(folder / "encoder")):
                if found.checksums["params"] == self.record.encoder_checksum:
                    return found
        raise UserError(
            f"{self.path}: the encoder that it was trained with is not in its workdir's encoder/ "
            "folder. Put that back. To move a model by itself, use `ssst export`."
        )

    def state(self, like: State) -> State:
        """The whole state as NumPy arrays, in the structure of `like`."""
        loaded = self._load(_parts(like))
        return State(params=loaded["params"], **loaded["training"])

    @hosts.on_lead
    def _load(self, parts: dict[str, Any], checked: bool = True) -> dict[str, Any]:
        with stored.reading(self.path), _alone():
            loaded = {
                name: ocp.load(self.path.resolve(), like, checkpointable_name=name)
                for name, like in parts.items()
            }
            if checked and not self.holds(loaded):
                raise ValueError("its arrays have changed since it was saved")
        return loaded


@hosts.on_lead
def latest(folder: epath.Path) -> Checkpoint | None:
    """A stage's newest checkpoint."""
    paths = stored.saved(folder)
    return at(paths[-1]) if paths else None


@hosts.on_lead
def find(path: epath.Path, stage: str) -> Checkpoint:
    """`stage`'s checkpoint, given a workdir, a stage's folder, an export or the checkpoint."""
    return at(stored.locate(path, stage))


def at(path: epath.Path) -> Checkpoint:
    return Checkpoint(path, **stored.read_metadata(path))


@hosts.on_lead
def save(folder: epath.Path, step: int, state: State, record: Record) -> None:
    """Writes a checkpoint whole or not at all, and only then prunes older ones."""
    write(Checkpoint(folder / "checkpoints" / str(step), step, record, {}), _parts(state))
    _prune(folder)


def write(checkpoint: Checkpoint, parts: dict[str, Any]) -> None:
    """Saves named trees of arrays, with `checkpoint`'s fields and their checksums as metadata."""
    metadata = dataclasses.asdict(checkpoint) | {"checksums": _checksums(parts)}
    path = checkpoint.path
    del metadata["path"]
    try:
        _write(path.resolve(), parts, {"format_version": stored.FORMAT_VERSION, **metadata})
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        raise UserError(
            f"{path}: could not save the checkpoint ({stored.cause(error)}). Nothing else has "
            "changed. Check permissions and free space, and run the same command again."
        ) from error


def _prune(folder: epath.Path) -> None:
    """Keeps the newest whole checkpoints, and any encoder that a later stage was trained with."""
    kept = stored.saved(folder)[-KEPT:]
    if folder.name == "encoder":
        later = (at(path) for stage in children(folder.parent) for path in stored.saved(stage))
        needed = {checkpoint.record.encoder_checksum for checkpoint in later}
        kept += [path for path in stored.saved(folder) if at(path).checksums["params"] in needed]
    for entry in children(folder / "checkpoints"):  # With what any failed save left behind.
        if entry not in kept and re.fullmatch(r"\d+(\.orbax-checkpoint-tmp.*)?", entry.name):
            entry.rmtree()


def _write(path: epath.Path, parts: dict[str, Any], metadata: dict[str, Any]) -> None:
    """Through the v0 interface: v1's `save` needs every process, whatever it is told."""
    alone = _alone().multiprocessing.v0()
    handlers = {name: v0.PyTreeCheckpointHandler(multiprocessing_options=alone) for name in parts}
    options = v0.CompositeOptions(multiprocessing_options=alone)
    composite = v0.CompositeCheckpointHandler(composite_options=options, **handlers)
    arguments = v0.args.Composite(**{name: v0.args.PyTreeSave(parts[name]) for name in parts})
    with v0.Checkpointer(composite, multiprocessing_options=alone) as checkpointer:
        checkpointer.save(path, arguments, force=True, custom_metadata=metadata)


def _parts(state: State) -> dict[str, Any]:
    """NumPy arrays open on any devices. Parameters stand apart from the optimiser's state."""
    training = jax.device_get(state)._asdict()
    return {"params": training.pop("params"), "training": training}


def _checksums(parts: dict[str, Any]) -> dict[str, int]:
    checksums = dict.fromkeys(parts, 0)
    for name, tree in parts.items():
        for leaf in jax.tree.leaves(tree):
            checksums[name] = zlib.crc32(np.ascontiguousarray(leaf).data, checksums[name])
    return checksums


def _alone() -> ocp.Context:
    """Tells orbax not to wait for other processes."""
    context = ocp.Context()
    context.multiprocessing.primary_host = jax.process_index()
    context.multiprocessing.active_processes = {jax.process_index()}
    return context
