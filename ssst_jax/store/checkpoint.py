"""One orbax checkpoint. Reading its record does not import JAX, which takes a second."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any, Self

from etils import epath

from ssst_jax.runtime import buckets
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import read_bytes, resolved
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.types import Params
from ssst_jax.store import transfers
from ssst_jax.store.migrations import FORMAT_VERSION, migrated
from ssst_jax.store.record import Record

# As a mounted bucket or a network disk fails. TensorStore gives the system's errors as text alone.
_UNREADABLE = "Permission denied|Input/output error|Stale file handle|endpoint is not connected"


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """Its parts are named trees of arrays: `params`, and in a workdir `training`."""

    path: epath.Path
    step: int
    record: Record
    checksums: dict[str, int]  # Of each part. Orbax itself does not notice a changed array.
    scores: dict[str, Any] | None = None  # An export keeps its workdir's.
    format_version: int = FORMAT_VERSION  # As stored. `record` is always in today's format.

    @staticmethod
    def exists(path: epath.Path) -> bool:
        with buckets.reaching(path):
            return (path / transfers.METADATA).exists()

    @classmethod
    def read(cls, path: epath.Path) -> Self:
        with _reading(path):
            stored = json.loads(read_bytes(path / transfers.METADATA))
            metadata = migrated(stored["custom_metadata"], path)
            return cls(path, record=Record.from_json(metadata.pop("record")), **metadata)

    @staticmethod
    def write(
        path: epath.Path,
        step: int,
        record: Record,
        parts: dict[str, Any],
        scores: dict[str, Any] | None = None,
    ) -> None:
        """Saves whole or not at all."""
        from ssst_jax.store import arrays

        checkpoint = Checkpoint(path, step, record, arrays.checksums(parts), scores)
        metadata = dataclasses.asdict(checkpoint)
        del metadata["path"]
        try:
            with transfers.stored(resolved(path)) as local:
                arrays.save(local, parts, metadata)
        except UserError:
            raise
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise UserError(
                f"{path}: could not save the checkpoint ({_cause(error)}). Nothing else has "
                "changed. Check permissions and free space, and run the same command again."
            ) from error

    @property
    def stage_folder(self) -> epath.Path:
        return resolved(self.path / "../..")

    @property
    def exported(self) -> bool:
        return "training" not in self.checksums

    @on_lead
    def load(self, parts: dict[str, Any], checked: bool = True) -> dict[str, Any]:
        """Each named part as NumPy arrays, in the structure given for it, if that is not None."""
        from ssst_jax.store import arrays

        with transfers.fetched(resolved(self.path), parts) as local, _reading(self.path):
            loaded = arrays.load(local, parts)
            if checked and not self.holds(loaded):
                raise ValueError("its arrays have changed since it was saved")
        return loaded

    def holds(self, parts: dict[str, Any]) -> bool:
        """Whether these are the arrays that were saved."""
        from ssst_jax.store import arrays

        return arrays.checksums(parts).items() <= self.checksums.items()

    def params(self, checked: bool = True) -> Params:
        """The parameters. Unless `checked`, they may fail their checksum."""
        return self.load({"params": None}, checked)["params"]

    def whole_params(self) -> Params:
        """The parameters, with an encoder that is kept apart."""
        holder = self.encoder_holder()
        return self.params() | ({} if holder == self else {"encoder": holder.params()["encoder"]})

    @on_lead
    def encoder_holder(self) -> "Checkpoint":
        """The checkpoint whose parameters include the encoder: this one, or the one it names."""
        if not (source := self.record.encoder_source):
            return self
        path = resolved(self.stage_folder / ".." / source.checkpoint)
        holder = Checkpoint.read(path) if Checkpoint.exists(path) else None
        if not holder or holder.checksums["params"] != source.checksum:
            raise UserError(
                f"{self.path}: the encoder that it was trained with is not at {path}. Put that "
                "back. To move a model by itself, use `ssst export`."
            )
        return holder


@contextlib.contextmanager
def _reading(path: epath.Path) -> Iterator[None]:
    """Reports whatever goes wrong as damage to the checkpoint, unless it could not be read."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many kinds.
        if re.search(_UNREADABLE, str(error)):
            raise UserError(
                f"{path}: the checkpoint cannot be read ({_cause(error)}). Check its permissions, "
                "and the disk or mount that it is on."
            ) from error
        raise UserError(
            f"{path}: the checkpoint is damaged ({_cause(error)}). Restore it. In a workdir, you "
            "can instead delete that one folder and train again, from the checkpoint before it."
        ) from error


def _cause(error: Exception) -> str:
    """The gist of a message that may run to pages."""
    system = re.search(r"OS error \d+: ([^\]]+)|No space left on device", str(error))
    return (system[1] or system[0]) if system else str(error).partition("\n")[0][:200]
