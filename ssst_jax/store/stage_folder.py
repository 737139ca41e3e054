"""One stage's checkpoints and logs."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from etils import epath

from ssst_jax.runtime import leases
from ssst_jax.runtime.buckets import Unreachable
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import children, on_bucket, resolved
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.store import transfers
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import EncoderSource, Record

KEPT = 2  # Checkpoints per stage: the newest, and one to fall back on.

type LogRow = dict[str, float]


@dataclasses.dataclass(frozen=True)
class StageFolder:
    """A checkpoint is `checkpoints/<step>/`."""

    path: epath.Path

    @property
    def log(self) -> epath.Path:
        return self.path / "metrics.jsonl"

    @property
    def tensorboard(self) -> epath.Path:
        return self.path / "tensorboard"

    def saved(self) -> list[epath.Path]:
        """The finished checkpoints, oldest first."""
        paths = [path for path in children(self.path / "checkpoints") if path.name.isdecimal()]
        if on_bucket(self.path):  # There, an unfinished one has its final name.
            paths = list(filter(Checkpoint.exists, paths))
        return sorted(paths, key=lambda path: int(path.name))

    @on_lead
    def latest(self) -> Checkpoint | None:
        paths = self.saved()
        return Checkpoint.read(paths[-1]) if paths else None

    @on_lead
    def save(self, step: int, record: Record, parts: dict[str, Any]) -> None:
        """Writes a checkpoint, and only then prunes older ones."""
        leases.confirm()
        Checkpoint.write(self.path / "checkpoints" / str(step), step, record, parts)
        self._prune()

    @on_lead
    def source_of(self, holder: Checkpoint) -> EncoderSource:
        """How this stage's checkpoints name the one that holds their encoder."""
        relative = os.path.relpath(resolved(holder.path), resolved(self.path).parent)
        return EncoderSource(relative, holder.checksums["params"])

    def read_log(self, last_step: int) -> list[LogRow]:
        """The rows logged up to a step, less any that cannot be read."""
        rows = []
        for line in self.log.read_bytes().splitlines() if self.log.exists() else []:
            with contextlib.suppress(ValueError, KeyError, TypeError):
                if (row := json.loads(line))["step"] <= last_step:
                    rows.append(row)
        return rows

    @on_lead
    def set_aside(self) -> None:
        """Renames the folder of a stage whose parent has changed. Nothing is deleted."""
        leases.confirm()
        transfers.move(self.path, aside := superseded(self.path))
        note(f"{self.path} started from a stage that has since changed. It is now {aside.name}.")

    def _prune(self) -> None:
        """Keeps the newest checkpoints, and any that holds another stage's encoder."""
        saved = self.saved()
        needed = self._needed_encoders() if saved[:-KEPT] else set()
        kept = saved[-KEPT:] + [path for path in saved if resolved(path) in needed]
        for entry in children(self.path / "checkpoints"):  # With what any failed save left behind.
            if entry not in kept and re.fullmatch(r"\d+(\.orbax-checkpoint-tmp.*)?", entry.name):
                transfers.delete(entry)

    def _needed_encoders(self) -> set[epath.Path]:
        home = self.path.parent
        sources = (found.record.encoder_source for found in latest_in(children(home)))
        return {resolved(home / source.checkpoint) for source in sources if source}


def latest_in(folders: Iterable[epath.Path]) -> Iterator[Checkpoint]:
    """The newest checkpoint of each folder that has a readable one. The rest may be anyone's."""
    for folder in folders:
        try:
            found = StageFolder(folder).latest()
        except Unreachable:
            raise
        except (UserError, OSError):
            continue
        if found:
            yield found


def superseded(path: epath.Path) -> epath.Path:
    """The first free name of the form `<path>.superseded1`."""
    names = (path.with_name(f"{path.name}.superseded{count}") for count in itertools.count(1))
    return next(name for name in names if not name.exists())
