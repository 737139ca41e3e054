"""Writes a model as one orbax checkpoint, with its encoder and without the optimiser's state."""

import dataclasses

from etils import epath

from ssst_jax.encoders import hub
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import children, resolved
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.store.workdir import find_checkpoint, scores_of


def export(model: epath.Path, out: epath.Path) -> None:
    checkpoint = find_checkpoint(model)
    if checkpoint.step < checkpoint.record.steps and checkpoint.path != model:
        raise UserError(
            f"{model}: its classifier stopped at step {checkpoint.step} of "
            f"{checkpoint.record.steps}. Finish it, or give --model={checkpoint.path}."
        )
    out = resolved(out)  # First, so that the folder that is checked is the one that is written.
    if children(out) or (out.exists() and not out.is_dir()):
        raise UserError(f"{out} exists, and is left as it is. Give a new folder as --out.")
    if out == epath.Path().resolve() or (out.parent.name == "checkpoints" and out.name.isdecimal()):
        raise UserError(f"{out} is in use. Give a new folder, such as --out=model.")
    out.parent.mkdir(parents=True, exist_ok=True)
    record, scores = _anonymous(checkpoint.record), scores_of(checkpoint)
    Checkpoint.write(out, checkpoint.step, record, {"params": checkpoint.whole_params()}, scores)


def _anonymous(record: Record) -> Record:
    """Videos' names and folders may identify people. Fingerprints stay, to tell unseen videos."""
    settings = dict(record.settings)
    if "encoder" in settings:
        settings["encoder"] = hub.public_name(settings["encoder"])
    return dataclasses.replace(
        record,
        settings=settings,
        train={f"#{n}": digest for n, digest in enumerate(record.train.values(), start=1)},
        parent=record.parent and _anonymous(record.parent),
        origin=record.origin and _anonymous(record.origin),
        encoder_source=None,
    )
