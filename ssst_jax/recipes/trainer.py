"""Runs stages on one split: resumes each, hands parameters on, and starts its loop."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import jax
from etils import epath

from ssst_jax.config import STAGES, TrainConfig
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation, Task
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.models.precision import resolve
from ssst_jax.recipes.base import Outline, Recipe
from ssst_jax.recipes.dinov2 import Dinov2Recipe
from ssst_jax.recipes.paper import PaperRecipe
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.stages.base import State
from ssst_jax.stored import Record
from ssst_jax.training import checkpoints, hosts, loop, mesh, provenance
from ssst_jax.training.checkpoints import Checkpoint
from ssst_jax.training.feed import Feed
from ssst_jax.training.steps import initial_state


@dataclasses.dataclass
class Trainer:
    """Trains on these operations. It is never given the test videos."""

    task: Task
    operations: Sequence[Operation]
    origin: Checkpoint | None = None  # A model to adapt.

    def __post_init__(self) -> None:
        if not self.operations:
            raise UserError("No recording is left to train on. Add one, or give --all_videos.")
        self._corpus = Corpus(self.operations)
        self._recipes: dict[str, Recipe] = {
            "paper": PaperRecipe(self._corpus, self.origin),
            "dinov2": Dinov2Recipe(self._corpus, self.origin),
        }

    def check_labelled(self) -> None:
        """Refuses early what the classifier stage would refuse after the other two."""
        if len(set(self._corpus.labels.tolist()) - {UNLABELLED}) < 2:
            raise UserError(
                "The training videos need labels for at least two phases. Label at least two "
                "recordings: one to train on, and one to test on. With only one, give --all_videos."
            )

    def run(
        self,
        name: str,
        config: TrainConfig,
        folder: epath.Path,
        parent: Checkpoint | None = None,
        temporal: bool = True,
    ) -> Checkpoint:
        """Brings a stage to its last step, and returns that checkpoint.

        Args:
            name: One of the recipe's `STAGES`.
            config: The settings.
            folder: Where the stage's checkpoints and logs go.
            parent: The stage to build on. Whatever it lacks starts afresh.
            temporal: False gives the paper's classifier no LSTM and no context.
        """
        mesh.check_batch_size(config.batch_size)
        recipe, precision = self._recipes[config.recipe], resolve(config.precision)
        values = config.values() | ({} if temporal else {"lstm_size": None, "context": 1})
        outline = recipe.outline(name, values)
        if outline.supervised:
            self.check_labelled()
        saved = checkpoints.latest(folder)
        steps = config.given_steps(name) or (saved.record.steps if saved else None)
        record = self._record(name, outline, values, steps, parent)
        record.versions["precision"] = precision
        provenance.check_hosts_agree(record)
        if parent:
            provenance.check_parent(parent, record)
        if saved:
            provenance.check_resumable(saved, record)
            if _ancestry(saved.record) != _ancestry(record):
                _set_aside(folder)
                saved = None
            elif saved.step == record.steps:
                note(f"{name}: already trained for {saved.step} steps")
                kept: Any = {"versions": saved.record.versions, "precision": saved.record.precision}
                return dataclasses.replace(saved, record=dataclasses.replace(record, **kept))

        started, number = time.monotonic(), STAGES[config.recipe].index(name)
        key = jax.random.fold_in(jax.random.PRNGKey(config.seed), number)
        inherited, stage, table, sampler = recipe.plan(record, parent, precision)
        if stage is None or table is None or sampler is None:
            checkpoints.save(folder, 0, State(jax.numpy.zeros((), int), key, inherited, ()), record)
        else:
            state = initial_state(stage, key, inherited)
            if saved:
                note(f"{name}: resuming from step {saved.step}")
                state = saved.state(like=state)
            feed = Feed(table, sampler, config.batch_size, (config.seed, number))
            loop.train(stage, state, feed, folder, record, config.checkpoint_every)
        note(f"{name}: reached step {record.steps} in {time.monotonic() - started:.0f} s")
        return checkpoints.find(folder, name)

    def _record(
        self,
        name: str,
        outline: Outline,
        values: dict[str, Any],
        steps: int | None,
        parent: Checkpoint | None,
    ) -> Record:
        corpus, default = self._corpus, outline.steps(values["batch_size"])
        flags = "recipe", *(("seed", "batch_size") if outline.reads_data else ()), *outline.flags
        origin = f"model {self.origin.checksums['params']:08x}" if self.origin else None
        return Record(
            stage=name,
            steps=default and (steps or default),
            settings={flag: values[flag] for flag in flags} | {"init_from": origin},
            task=self.task,
            frames_digest=corpus.frames_digest if outline.reads_data else "",
            labels_digest=corpus.labels_digest if outline.supervised else None,
            train={op.name: op.digest for op in self.operations if outline.reads_data},
            parent=parent.record if parent else None,
            versions=provenance.versions(),
            precision=values["precision"],
            origin=self.origin.record if self.origin else None,
            encoder_checksum=self._recipes[values["recipe"]].encoder_checksum(parent),
        )


def _ancestry(record: Record) -> tuple[Any, ...]:
    stages = [(earlier.stage, earlier.steps, earlier.settings) for earlier in record.lineage[:-1]]
    return record.encoder_checksum, stages


@hosts.on_lead
def _set_aside(folder: epath.Path) -> None:
    """Moves a stage whose parent has changed out of the way. Nothing is deleted."""
    count = 1
    while (aside := folder.with_name(f"{folder.name}.superseded{count}")).exists():
        count += 1
    folder.rename(aside)
    note(f"{folder} started from a stage that has since changed. It is now {aside.name}.")
