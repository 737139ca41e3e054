"""A run's folder: its paths, its lock, and what the lead process writes there.

    run.json  metrics.json  report.html  figures/  evaluations/  <stage>/

A comparison has a workdir inside it for each fold and seed, and one inside that for each model:

    fold1/seed0/labelled_all/<model>/
"""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any, Self

from etils import epath

from ssst_jax.runtime import leases, locks
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import children, resolved, write_json
from ssst_jax.runtime.processes import on_lead
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.results_folder import METRICS, ResultsFolder
from ssst_jax.store.run import Run
from ssst_jax.store.stage_folder import StageFolder, latest_in

CLASSIFIER = "classifier"  # Every recipe's last stage, whose checkpoints are models.


@dataclasses.dataclass(frozen=True)
class Workdir:
    path: epath.Path

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls(resolved(checkpoint.stage_folder / ".."))

    def __str__(self) -> str:
        return str(self.path)

    def stage(self, name: str) -> StageFolder:
        return StageFolder(self.path / name)

    def fold(self, number: int, seed: int) -> "Workdir":
        return Workdir(self.path / f"fold{number}" / f"seed{seed}")

    def model(self, labelled: int | None, name: str) -> "Workdir":
        return Workdir(self.path / f"labelled_{labelled or 'all'}" / name)

    def results(self, evaluation: str = "") -> ResultsFolder:
        """The run's own results, or those of a named evaluation."""
        return ResultsFolder(self.path / "evaluations" / evaluation if evaluation else self.path)

    @property
    def is_comparison(self) -> bool:
        return (self.path / "fold1").exists()

    @contextlib.contextmanager
    def claimed(self, recipe: str, comparison: bool = False) -> Iterator[None]:
        """Locks other runs out. Refuses a folder that holds another recipe or kind of run."""
        with contextlib.ExitStack() as held:

            @on_lead
            def claim() -> None:
                self._check_holds(recipe, comparison)
                held.enter_context(locks.exclusive(self.path))

            claim()
            yield

    @on_lead
    def save_run(self, run: Run) -> None:
        leases.confirm()
        write_json(self.path / "run.json", dataclasses.asdict(run))

    def read_run(self) -> Run:
        """The models of a comparison share their fold's."""
        own, in_fold = self.path / "run.json", self.path.parent.name.startswith("labelled_")
        shared = resolved(self.path / "../.." / own.name)
        return Run.read(shared if in_fold and not own.exists() else own)

    def _check_holds(self, recipe: str, comparison: bool) -> None:
        if not comparison and self.is_comparison:
            raise UserError(f"{self} holds a comparison. Choose another --workdir.")
        if has_run := (self.path / "run.json").exists():
            self.read_run()  # Someone's own file of that name must not be replaced.
        records = [found.record for found in latest_in(children(self.path))]
        if comparison and (has_run or any(record.train for record in records)):
            raise UserError(f"{self} holds a training run. Choose another --workdir.")
        for pattern in ("fold1/*/*", "fold1/*/*/*/*") if self.is_comparison else ():
            records += [found.record for found in latest_in(self.path.glob(pattern))]
        if others := {record.recipe for record in records} - {recipe}:
            raise UserError(
                f"{self} holds another recipe's run. Give --recipe={min(others)}, "
                "or a new --workdir."
            )


@on_lead
def find_checkpoint(path: epath.Path, stage: str = CLASSIFIER) -> Checkpoint:
    """`stage`'s checkpoint, given a workdir, a stage's folder, an export or the checkpoint."""
    found = checkpoint_at(path, stage)
    if not found or found.record.stage != stage:
        raise UserError(
            f"{path}: it holds no {stage} checkpoint. "
            "Give the workdir of an `ssst train` that ran that stage, or a folder under "
            "fold1/seed0/ of an `ssst compare`."
        )
    return found


def checkpoint_at(path: epath.Path, *stages: str) -> Checkpoint | None:
    """What a path stands for. In a workdir, that is the first of `stages` that has a checkpoint."""
    if not path.exists():
        steps = StageFolder(path.parent.parent).saved() if path.parent.name == "checkpoints" else []
        kept = f"The steps kept are {some(step.name for step in steps)}." if steps else ""
        raise UserError(f"{path}: no such folder. {kept or 'Check the path.'}")
    if Checkpoint.exists(path):
        return Checkpoint.read(path)
    folders = *map(Workdir(path).stage, stages), StageFolder(path)
    return next(filter(None, (folder.latest() for folder in folders)), None)


def scores_of(checkpoint: Checkpoint) -> dict[str, Any] | None:
    """The means and deviations that an export carries, or that its workdir has for a checkpoint."""
    if checkpoint.exported:
        return checkpoint.scores
    metrics = Workdir.of(checkpoint).results().read(METRICS)
    if metrics.get("checksum") != checkpoint.checksums["params"]:
        return None
    protocols = {name: metrics[name] for name in metrics if name.startswith(("strict", "relaxed"))}
    protocols |= {"offline": metrics["offline"]["strict"]} if "offline" in metrics else {}
    return {
        name: {metric: {"mean": s["mean"], "std": s["std"]} for metric, s in scores.items()}
        for name, scores in protocols.items()
    }
