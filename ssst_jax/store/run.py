"""What a workdir knows beside its checkpoints."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Self

from etils import epath

from ssst_jax.data.operation import Operation
from ssst_jax.data.splits import Split
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import read_bytes

FORMAT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Run:
    """The prepared data that a workdir trains and tests on. Saved as `run.json`."""

    data_folder: str
    train: list[str]
    test: list[str]
    validation: list[str]
    notices: list[str]
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, data_folder: epath.Path, split: Split, notices: Sequence[str] = ()) -> Self:
        train, test, validation = (
            [op.name for op in part] for part in (split.train, split.test, split.validation)
        )
        return cls(str(data_folder), train, test, validation, list(notices))

    @classmethod
    def read(cls, path: epath.Path) -> Self:
        if not path.exists():
            raise UserError(f"{path} is missing. Run the training command again.")
        try:
            fields = json.loads(read_bytes(path))
            if fields["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path}: saved by a newer ssst-jax. Upgrade to open it.")
            return cls(**fields)
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(
                f"{path}: it is damaged, or is not ssst's. Move it away, and train again."
            ) from error

    @property
    def kept_groups_apart(self) -> bool:
        """Version 1 has the same fields, but its splits knew nothing of groups."""
        return self.format_version > 1

    def split(self, operations: Sequence[Operation]) -> Split:
        by_name = {operation.name: operation for operation in operations}
        parts = (self.train, self.test, self.validation)
        if gone := some(name for part in parts for name in part if name not in by_name):
            raise UserError(f"{self.data_folder} no longer holds {gone}. Put them back.")
        return Split(*(tuple(by_name[name] for name in part) for part in parts))
