"""What a workdir knows beside its checkpoints, and what a command that scores has to show."""

import dataclasses
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from etils import epath

from ssst_jax.data.splits import Split
from ssst_jax.errors import UserError
from ssst_jax.evaluation.layout import Table
from ssst_jax.files import write_json
from ssst_jax.training import hosts
from ssst_jax.training.checkpoints import Checkpoint

if TYPE_CHECKING:  # It imports TFDS, which opening a model must not need.
    from ssst_jax.data.prepared import PreparedData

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
    def of(cls, data: "PreparedData", split: Split, notices: Sequence[str]) -> "Run":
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

    def split(self, data: "PreparedData") -> Split:
        by_name = {operation.name: operation for operation in data.operations}
        parts = (self.train, self.test, self.validation)
        return Split(*(tuple(by_name[name] for name in part) for part in parts))


def scores_of(checkpoint: Checkpoint) -> dict[str, Any] | None:
    """The means and deviations in the workdir's `metrics.json`, if it scored this checkpoint."""
    if checkpoint.exported:
        return checkpoint.scores
    path = checkpoint.folder.parent / "metrics.json"
    try:
        metrics = json.loads(path.read_text())
        if metrics["checksum"] != checkpoint.checksums["params"]:
            return None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    protocols = {name: metrics[name] for name in metrics if name.startswith(("strict", "relaxed"))}
    protocols |= {"offline": metrics["offline"]["strict"]} if "offline" in metrics else {}
    return {
        name: {metric: {"mean": s["mean"], "std": s["std"]} for metric, s in scores.items()}
        for name, scores in protocols.items()
    }


@dataclasses.dataclass(frozen=True)
class Outcome:
    notices: Sequence[str]
    tables: list[Table]
    report: epath.Path

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.tables), *self.notices, f"Report: {self.report}"])
