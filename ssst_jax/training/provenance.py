"""Keeps runs from mixing: checks a checkpoint's record against the run that wants to use it."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterable

from ssst_jax.runtime import processes
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record


def versions() -> dict[str, str]:
    """Of Python and the libraries that shape a result, where they are installed."""
    found = {"python": platform.python_version()}
    for name in ("ssst-jax", "jax", "flax", "optax", "orbax-checkpoint", "numpy", "av"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def check_hosts_agree(record: Record) -> None:
    """Refuses processes that were given different flags or data."""
    lead, *others = processes.gather(record)
    for number, other in enumerate(others, start=1):
        differences = _differences(lead, other, lead.settings)
        if differences or (lead.steps, lead.labels_digest) != (other.steps, other.labels_digest):
            cause = "; ".join(differences) or "in its step count or labels"
            raise UserError(
                f"Process {number} differs from process 0: {cause}. "
                "Give every process the same flags and data."
            )


def check_resumable(saved: Checkpoint, wanted: Record) -> None:
    """Refuses to continue a stage with other settings or data."""
    differences = _differences(saved.record, wanted, wanted.settings)
    if bool(saved.record.train) != bool(wanted.train):
        differences = ["--trainable was " + ("all" if saved.record.train else "not all")]
    if saved.record.labels_digest != wanted.labels_digest and not differences:
        differences.append("the labels have changed")
    if wanted.steps < saved.step:
        differences.append(
            f"it is at step {saved.step}, past --{wanted.stage}_steps={wanted.steps}"
        )
    if differences:
        raise UserError(
            f"{saved.stage_folder} holds another run: {'; '.join(differences)}. Repeat that run's "
            "flags and --source, choose another --workdir, or delete that folder to train it anew."
        )


def check_parent(parent: Checkpoint, child: Record, architecture: Iterable[str]) -> None:
    """Refuses to build on a stage that is unfinished, of another shape, or from other videos."""
    stage = parent.record.stage
    if parent.step != parent.record.steps:
        raise UserError(
            f"{parent.path}: the {stage} stage stopped at step {parent.step} of "
            f"{parent.record.steps}. Finish it with --stage={stage}, or add "
            f"--{stage}_steps={parent.step} to build on it as it is."
        )
    shared = [name for name in architecture if child.settings.get(name)] + ["init_from"]
    if differences := _differences(parent.record, child, shared):
        raise UserError(
            f"{parent.path} does not suit this {child.stage} stage: {'; '.join(differences)}. "
            f"Repeat the {stage} stage's flags, or choose another --workdir."
        )


def _differences(saved: Record, wanted: Record, names: Iterable[str]) -> list[str]:
    found = [
        f"--{name} was {saved.settings[name]}, and is now {wanted.settings[name]}"
        for name in names
        if name in saved.settings and saved.settings[name] != wanted.settings[name]
    ]
    if not (saved.train and wanted.train):  # An encoder as it was published suits any data.
        return found
    if saved.task.fps != wanted.task.fps:
        found.append(f"--fps was {saved.task.fps:g}, and is now {wanted.task.fps:g}")
    elif (keyframes := saved.task.preprocessing.keyframes) != wanted.task.preprocessing.keyframes:
        found.append(f"it was trained {'with' if keyframes else 'without'} --keyframes")
    elif saved.frames_digest != wanted.frames_digest:
        changed = sorted({name for name, _ in saved.train.items() ^ wanted.train.items()})
        found.append(f"the training videos differ in {some(changed) or 'order'}")
    elif wanted.groups and any(r.groups not in ([], wanted.groups) for r in saved.lineage):
        found.append("the videos were grouped in another way")
    if saved.labels_digest and saved.task.phases != wanted.task.phases:
        found.append(f"the phases were {', '.join(saved.task.phases)}")
    return found
