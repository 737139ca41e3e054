"""What a workdir knows beside its checkpoints."""

import dataclasses
import json
from collections.abc import Sequence

from etils import epath

from ssst_jax.data.prepared import PreparedData
from ssst_jax.data.splits import Split
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import write_json
from ssst_jax.training import hosts

FORMAT_VERSION = 1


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
    def of(cls, data: PreparedData, split: Split, notices: Sequence[str]) -> "Run":
        train, test, validation = (
            [op.name for op in part] for part in (split.train, split.test, split.validation)
        )
        return cls(str(data.folder), train, test, validation, list(notices))

    @classmethod
    def load(cls, folder: epath.Path) -> "Run":
        """The run that a folder in a workdir, or in a comparison's fold, belongs to."""
        places = [folder.resolve(), *folder.resolve().parents][:3]
        path = next((p / "run.json" for p in places if (p / "run.json").exists()), None)
        if path is None:
            raise UserError(f"{folder}: its run.json is missing. Run the training command again.")
        try:
            run = cls(**json.loads(path.read_text()))
        except (ValueError, TypeError) as error:
            raise UserError(f"{path}: it is damaged. Run the training command again.") from error
        if run.format_version != FORMAT_VERSION:
            raise UserError(f"{path}: saved by a newer ssst-jax. Upgrade to open it.")
        return run

    @hosts.on_lead
    def save(self, folder: epath.Path) -> None:
        write_json(folder / "run.json", dataclasses.asdict(self))

    def split(self, data: PreparedData) -> Split:
        by_name = {operation.name: operation for operation in data.operations}
        parts = (self.train, self.test, self.validation)
        return Split(*(tuple(by_name[name] for name in part) for part in parts))
